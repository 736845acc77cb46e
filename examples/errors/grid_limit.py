# run: gpu, fails with: invalid argument
# run fixed: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr):
    row = tl.program_id(1)  # wrong
    # fix: row = tl.program_id(0)
    tl.store(out_ptr + row, row)


out = torch.empty(70_000, device="cuda")
count_kernel[(1, len(out))](out)  # wrong
# fix: count_kernel[(len(out),)](out)
print(out[-1].item())
