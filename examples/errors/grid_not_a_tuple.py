# run: compiler, fails with: object of type 'int' has no len()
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
grid = len(out)  # wrong
# fix: grid = (len(out),)
count_kernel[grid](out)
print(out.tolist())
