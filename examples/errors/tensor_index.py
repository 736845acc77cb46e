# run: compiler, fails with: unsupported tensor index
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def subtract_first_kernel(x_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs)
    first = x[0]  # wrong
    # fix: first = tl.sum(tl.where(offs == 0, x, 0), axis=0)
    tl.store(x_ptr + offs, x - first)


x = torch.tensor([5, 6, 8, 9], device="cuda")
subtract_first_kernel[(1,)](x)
print(x.tolist())
