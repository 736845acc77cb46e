# run: compiler, fails with: Expected dtype ['fp32', 'fp64'] but got fp16
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def exp_kernel(x_ptr):
    offs = tl.arange(0, 2)
    x = tl.load(x_ptr + offs)  # wrong
    # fix: x = tl.load(x_ptr + offs).to(tl.float32)
    tl.store(x_ptr + offs, tl.exp(x))


x = torch.tensor([0.0, 1.0], dtype=torch.float16, device="cuda")
exp_kernel[(1,)](x)
print(x.tolist())
