# run: gpu, fails with: cannot be accessed from Triton
# run fixed: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def copy_kernel(x_ptr, out_ptr):
    offs = tl.arange(0, 4)
    tl.store(out_ptr + offs, tl.load(x_ptr + offs))


x = torch.arange(4.0, device="cuda")
out = torch.empty(4)  # wrong
# fix: out = torch.empty(4, device=x.device)
copy_kernel[(1,)](x, out)
print(out.tolist())
