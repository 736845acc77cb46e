# run: compiler, fails with: outside of the scope of a kernel
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr):
    pid = tl.program_id(0)
    tl.store(out_ptr + pid, pid)


out = torch.empty(4, device="cuda")
count_kernel(out)  # wrong
# fix: count_kernel[(4,)](out)
print(out.tolist())
