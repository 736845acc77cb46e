# run: compiler, fails with: Unsupported function referenced
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


# fix: @triton.jit
def square(x):
    return x * x


@triton.jit
def squares_kernel(out_ptr):
    offs = tl.arange(0, 4)
    tl.store(out_ptr + offs, square(offs))


out = torch.empty(4, device="cuda")
squares_kernel[(1,)](out)
print(out.tolist())
