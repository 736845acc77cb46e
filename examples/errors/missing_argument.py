# run: compiler, fails with: missing 1 required positional argument
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, offs, mask=offs < n)


out = torch.empty(3, device="cuda")
count_kernel[(1,)](out, BLOCK=4)  # wrong
# fix: count_kernel[(1,)](out, len(out), BLOCK=4)
print(out.tolist())
