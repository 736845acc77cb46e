# run: cpu, fails with: 0 active drivers
# run: interpreter
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr):
    offs = tl.arange(0, 4)
    tl.store(out_ptr + offs, offs)


out = torch.empty(4)
count_kernel[(1,)](out)
print(out.tolist())
