# run: compiler, fails with: sign is not defined
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def sign_kernel(out_ptr):
    pid = tl.program_id(0)
    # fix: sign = 1
    if pid % 2 == 1:
        sign = -1
    tl.store(out_ptr + pid, sign * pid)


out = torch.empty(4, device="cuda")
sign_kernel[(4,)](out)
print(out.tolist())
