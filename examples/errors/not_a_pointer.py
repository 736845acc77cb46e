# run: compiler, fails with: Unsupported ptr type
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(x_ptr):
    offs = tl.arange(0, 4)
    tl.store(x_ptr + offs, 2 * tl.load(x_ptr + offs))


x = torch.tensor([5, 6, 7, 8], device="cuda")
double_kernel[(1,)](x.data_ptr())  # wrong
# fix: double_kernel[(1,)](x)
print(x.tolist())
