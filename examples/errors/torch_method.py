# run: compiler, fails with: 'tensor'
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def square_kernel(x_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs)
    tl.store(x_ptr + offs, x**2)  # wrong
    # fix: tl.store(x_ptr + offs, x * x)


x = torch.tensor([1.0, 2.0, 3.0, 4.0], device="cuda")
square_kernel[(1,)](x)
print(x.tolist())
