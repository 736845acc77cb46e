# run: gpu, fails with: out of resource: shared memory
# run fixed: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def gram_kernel(x_ptr, out_ptr, K, BLOCK_K: tl.constexpr):
    rows, ks = tl.arange(0, 64), tl.arange(0, BLOCK_K)
    acc = tl.zeros((64, 64), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        a = tl.load(x_ptr + rows[:, None] * K + (k + ks)[None, :])
        b = tl.load(x_ptr + rows[None, :] * K + (k + ks)[:, None])
        acc = tl.dot(a, b, acc)
    tl.store(out_ptr + rows[:, None] * 64 + rows[None, :], acc)


x = torch.ones(64, 4096, dtype=torch.float16, device="cuda")
out = torch.empty(64, 64, device="cuda")
gram_kernel[(1,)](x, out, 4096, BLOCK_K=512, num_stages=4)  # wrong
# fix: gram_kernel[(1,)](x, out, 4096, BLOCK_K=64, num_stages=3)
print(out[0, 0].item())
