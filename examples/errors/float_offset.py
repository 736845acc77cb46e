# run: compiler, fails with: invalid operands of type pointer
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def repeat_kernel(x_ptr, out_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs / 2)  # wrong
    # fix: x = tl.load(x_ptr + offs // 2)
    tl.store(out_ptr + offs, x)


x = torch.tensor([7.0, 9.0], device="cuda")
out = torch.empty(4, device="cuda")
repeat_kernel[(1,)](x, out)
print(out.tolist())
