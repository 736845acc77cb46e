# run: compiler, fails with: arange's arguments must be of type tl.constexpr
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    offs = tl.arange(start, start + BLOCK)  # wrong
    # fix: offs = start + tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, offs)


out = torch.empty(8, device="cuda")
count_kernel[(2,)](out, BLOCK=4)
print(out.tolist())
