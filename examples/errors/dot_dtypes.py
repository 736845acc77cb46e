# run: compiler, fails with: Both operands must be same dtype
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def cube_kernel(x_ptr):
    offs = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    x = tl.load(x_ptr + offs)
    square = tl.dot(x, x)  # wrong
    # fix: square = tl.dot(x, x).to(x.dtype)
    tl.store(x_ptr + offs, tl.dot(square, x))


x = torch.ones(16, 16, dtype=torch.float16, device="cuda")
cube_kernel[(1,)](x)
print(x[0, 0].item())
