# run: compiler, fails with: num_warps must be a power of 2
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, offs, mask=offs < n)


n = 768
out = torch.empty(n, device="cuda")
block = triton.next_power_of_2(n)
count_kernel[(1,)](out, n, BLOCK=block, num_warps=n // 256)  # wrong
# fix: count_kernel[(1,)](out, n, BLOCK=block, num_warps=block // 256)
print(out[-1].item())
