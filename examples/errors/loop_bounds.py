# run: compiler, fails with: For loop bounds and step must all be ints
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, n):
    steps = n / 4  # wrong
    # fix: steps = tl.cdiv(n, 4)
    for step in range(steps):
        offs = step * 4 + tl.arange(0, 4)
        tl.store(out_ptr + offs, offs, mask=offs < n)


out = torch.empty(6, device="cuda")
count_kernel[(1,)](out, len(out))
print(out.tolist())
