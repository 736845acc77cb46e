# run: compiler, fails with: arange's range must be a power of 2
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, offs, mask=offs < n)


n = 6
out = torch.empty(n, device="cuda")
count_kernel[(1,)](out, n, BLOCK=n)  # wrong
# fix: count_kernel[(1,)](out, n, BLOCK=triton.next_power_of_2(n))
print(out.tolist())
