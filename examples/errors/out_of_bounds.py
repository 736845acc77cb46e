# run: checked, fails with: there is no mask
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, n):
    offs = tl.program_id(0) * 4 + tl.arange(0, 4)
    tl.store(out_ptr + offs, offs)  # wrong
    # fix: tl.store(out_ptr + offs, offs, mask=offs < n)


out = torch.empty(6, device="cuda")
count_kernel[(2,)](out, len(out))
print(out.tolist())
