# run: compiler, fails with: error encountered during parsing
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x_ptr, D: tl.constexpr):
    offs = tl.arange(0, D)
    x = tl.load(x_ptr + offs)
    tl.store(x_ptr + offs, x / tl.sqrt(D))  # wrong
    # fix: tl.store(x_ptr + offs, x / D**0.5)


x = torch.ones(4, device="cuda")
scale_kernel[(1,)](x, D=4)
print(x.tolist())
