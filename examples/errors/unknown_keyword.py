# run: compiler, fails with: was specified but unrecognised
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr):
    offs = tl.arange(0, 4)
    tl.store(out_ptr + offs, offs)


out = torch.empty(4, device="cuda")
count_kernel[(1,)](out, num_warp=2)  # wrong
# fix: count_kernel[(1,)](out, num_warps=2)
print(out.tolist())
