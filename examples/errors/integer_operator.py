# run: compiler, fails with: unexpected type fp32
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def bucket_kernel(x_ptr):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs)
    tl.store(x_ptr + offs, x // 0.5)  # wrong
    # fix: tl.store(x_ptr + offs, tl.floor(x / 0.5))


x = torch.tensor([-0.2, 0.2, 0.7, 1.2], device="cuda")
bucket_kernel[(1,)](x)
print(x.tolist())
