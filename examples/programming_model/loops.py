# run: checked
# run: picture
import torch
import triton
import triton.language as tl


@triton.jit
def sum_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    acc = tl.zeros((BLOCK,), dtype=tl.float32)
    for start in range(0, n, BLOCK):
        offs = start + tl.arange(0, BLOCK)
        acc += tl.load(x_ptr + offs, mask=offs < n, other=0.0)
        print("start", start, "acc", acc)
    tl.store(out_ptr, tl.sum(acc, axis=0))


x = torch.arange(1.0, 11.0, device="cuda")
out = torch.empty((), device="cuda")
sum_kernel[(1,)](x, out, len(x), BLOCK=4)
print("sum", out.item())
