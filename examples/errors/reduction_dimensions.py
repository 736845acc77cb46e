# run: compiler, fails with: must have equal reduction dimensions
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def scores_kernel(q_ptr, k_ptr, out_ptr):
    rows, dims = tl.arange(0, 16), tl.arange(0, 32)
    q = tl.load(q_ptr + rows[:, None] * 32 + dims[None, :])
    k = tl.load(k_ptr + rows[:, None] * 32 + dims[None, :])
    scores = tl.dot(q, k)  # wrong
    # fix: scores = tl.dot(q, tl.trans(k))
    tl.store(out_ptr + rows[:, None] * 16 + rows[None, :], scores)


q = k = torch.ones(16, 32, dtype=torch.float16, device="cuda")
out = torch.empty(16, 16, device="cuda")
scores_kernel[(1,)](q, k, out)
print(out[0, 0].item())
