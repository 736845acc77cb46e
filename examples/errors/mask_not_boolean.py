# run: compiler, fails with: Mask must have boolean scalar type
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def clear_kernel(x_ptr, flags_ptr):
    offs = tl.arange(0, 4)
    flags = tl.load(flags_ptr + offs)
    tl.store(x_ptr + offs, 0, mask=flags)  # wrong
    # fix: tl.store(x_ptr + offs, 0, mask=flags != 0)


x = torch.tensor([5, 6, 7, 8], device="cuda")
clear_kernel[(1,)](x, torch.tensor([0, 1, 1, 0], device="cuda"))
print(x.tolist())
