# run: compiler, fails with: `other` cannot be provided without `mask`
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def max_kernel(x_ptr, out_ptr, n):
    offs = tl.arange(0, 4)
    x = tl.load(x_ptr + offs, other=float("-inf"))  # wrong
    # fix: x = tl.load(x_ptr + offs, mask=offs < n, other=float("-inf"))
    tl.store(out_ptr, tl.max(x, axis=0))


x = torch.tensor([-3.0, -1.0, -2.0], device="cuda")
out = x.new_empty(1)
max_kernel[(1,)](x, out, len(x))
print(out.item())
