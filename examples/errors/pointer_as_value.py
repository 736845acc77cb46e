# run: compiler, fails with: cannot add pointers together
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(x_ptr, y_ptr):
    offs = tl.arange(0, 4)
    x, y = x_ptr + offs, y_ptr + offs  # wrong
    # fix: x, y = tl.load(x_ptr + offs), tl.load(y_ptr + offs)
    tl.store(x_ptr + offs, x + y)


x = torch.tensor([5, 6, 7, 8], device="cuda")
add_kernel[(1,)](x, torch.ones_like(x))
print(x.tolist())
