# run: compiler, fails with: module 'triton.language' has no attribute 'tanh'
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl
# fix: from triton.language.extra import libdevice


@triton.jit
def tanh_kernel(x_ptr):
    offs = tl.arange(0, 2)
    x = tl.load(x_ptr + offs)
    tl.store(x_ptr + offs, tl.tanh(x))  # wrong
    # fix: tl.store(x_ptr + offs, libdevice.tanh(x))


x = torch.tensor([0.0, 20.0], device="cuda")
tanh_kernel[(1,)](x)
print(x.tolist())
