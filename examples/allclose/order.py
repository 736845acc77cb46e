# run: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def sum_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    acc = tl.zeros((BLOCK,), dtype=tl.float32)
    for start in range(0, n, BLOCK):
        acc += tl.load(x_ptr + start + tl.arange(0, BLOCK))
    tl.store(out_ptr, tl.sum(acc, axis=0))


x = torch.tensor([1e8, 1.0, -1e8, 1.0], device="cuda")
out = torch.empty((), device="cuda")
for block in (1, 2):
    sum_kernel[(1,)](x, out, len(x), BLOCK=block)
    print(f"BLOCK={block}: {out.item()}")
