# run: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def sum_kernel(x_ptr, out_ptr, n, ACC: tl.constexpr):
    acc = tl.zeros((), dtype=ACC)
    for i in range(n):
        acc += tl.load(x_ptr + i).to(ACC)
    tl.store(out_ptr, acc)


x = torch.tensor([2048] + [1] * 100, dtype=torch.float16, device="cuda")
out = torch.empty((), dtype=torch.float16, device="cuda")
for dtype in (tl.float16, tl.float32):
    sum_kernel[(1,)](x, out, len(x), ACC=dtype)
    print(f"accumulated in {dtype}: {out.item()}")
