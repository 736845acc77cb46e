# run: compiler, fails with: Boolean value of Tensor with more than one value
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def relu_kernel(x_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs)
    if x < 0:  # wrong
        x = 0  # wrong
    # fix: x = tl.where(x < 0, 0, x)
    tl.store(x_ptr + offs, x)


x = torch.tensor([3, -1, 4, -1], device="cuda")
relu_kernel[(1,)](x)
print(x.tolist())
