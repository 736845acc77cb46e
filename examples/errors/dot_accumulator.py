# run: compiler, fails with: accumulator shape is incompatible
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def product_kernel(out_ptr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    a, b = tl.full((M, K), 1, tl.float16), tl.full((K, N), 1, tl.float16)
    acc = tl.zeros((M, K), dtype=tl.float32)  # wrong
    # fix: acc = tl.zeros((M, N), dtype=tl.float32)
    acc = tl.dot(a, b, acc)
    tl.store(out_ptr, tl.max(acc))


out = torch.empty(1, device="cuda")
product_kernel[(1,)](out, M=16, N=16, K=32)
print(out.item())
