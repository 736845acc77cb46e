# run: compiler, fails with: Cannot make_shape_compatible
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def number_kernel(out_ptr):
    rows = tl.arange(0, 2)
    cols = tl.arange(0, 4)
    offs = rows * 4 + cols  # wrong
    # fix: offs = rows[:, None] * 4 + cols[None, :]
    tl.store(out_ptr + offs, offs)


out = torch.empty(2, 4, device="cuda")
number_kernel[(1,)](out)
print(out.tolist())
