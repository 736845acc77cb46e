# run: compiler, fails with: not supported in this architecture
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def round_kernel(x_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs)
    small = x.to(tl.float8e4b8)  # wrong
    # fix: small = x.to(tl.float8e5)
    tl.store(x_ptr + offs, small.to(tl.float32))


x = torch.tensor([1.0, 1.1, 1.2, 1.3], device="cuda")
round_kernel[(1,)](x)
print(x.tolist())
