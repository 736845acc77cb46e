# run: checked
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def max_kernel(x_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0)  # wrong
    # fix: x = tl.load(x_ptr + offs, mask=offs < n, other=float("-inf"))
    print("block", x, "max", tl.max(x, axis=0))


max_kernel[(1,)](torch.tensor([-5.0, -2.0, -7.0], device="cuda"), 3, BLOCK=4)
