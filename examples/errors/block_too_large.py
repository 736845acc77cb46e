# run: compiler, fails with: exceeds triton maximum tensor numel
# run fixed: compiler
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, offs)


out = torch.empty(2**21, device="cuda")
count_kernel[(1,)](out, BLOCK=len(out))  # wrong
# fix: count_kernel[(len(out) // 4096,)](out, BLOCK=4096)
print(out[-2:].tolist())
