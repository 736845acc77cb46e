# run: compiler, fails with: cannot change total number of elements
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def pair_sum_kernel(out_ptr, BLOCK: tl.constexpr):
    x = tl.arange(0, BLOCK)
    pairs = tl.reshape(x, (BLOCK, 2))  # wrong
    # fix: pairs = tl.reshape(x, (BLOCK // 2, 2))
    tl.store(out_ptr + tl.arange(0, BLOCK // 2), tl.sum(pairs, axis=1))


out = torch.empty(4, device="cuda")
pair_sum_kernel[(1,)](out, BLOCK=8)
print(out.tolist())
