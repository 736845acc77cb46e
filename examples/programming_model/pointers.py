# run: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def gather_kernel(x_ptr, out_ptr):
    i = tl.arange(0, 4)
    tl.store(out_ptr + i, tl.load(x_ptr + i))  # x[:4]
    tl.store(out_ptr + 4 + i, tl.load(x_ptr + 2 * i))  # x[::2]
    tl.store(out_ptr + 8 + i, tl.load(x_ptr + 7 - i))  # x.flip(0)[:4]


x = torch.arange(10, 18, device="cuda")
out = torch.empty(3, 4, dtype=x.dtype, device="cuda")
gather_kernel[(1,)](x, out)
print(*out.tolist(), sep="\n")
