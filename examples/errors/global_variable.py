# run: compiler, fails with: Cannot access global variable
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl

SCALE = 10  # wrong
# fix: SCALE = tl.constexpr(10)


@triton.jit
def count_kernel(out_ptr):
    offs = tl.arange(0, 4)
    tl.store(out_ptr + offs, offs * SCALE)


out = torch.empty(4, device="cuda")
count_kernel[(1,)](out)
print(out.tolist())
