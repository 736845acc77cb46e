# run: compiler, fails with: 'NoneType' object has no attribute
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def bias_kernel(x_ptr, bias_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs)
    x += tl.load(bias_ptr + offs)  # wrong
    # fix: if bias_ptr is not None:
    # fix:     x += tl.load(bias_ptr + offs)
    tl.store(x_ptr + offs, x)


x = torch.tensor([5, 6, 7, 8], device="cuda")
bias_kernel[(1,)](x, None)
print(x.tolist())
