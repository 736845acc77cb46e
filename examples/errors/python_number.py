# run: compiler, fails with: must be a string or a real number
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def mean_kernel(x_ptr, out_ptr, n):
    offs = tl.arange(0, 4)
    total = tl.sum(tl.load(x_ptr + offs, mask=offs < n, other=0.0), axis=0)
    tl.store(out_ptr, total / float(n))  # wrong
    # fix: tl.store(out_ptr, total / tl.cast(n, tl.float32))


x = torch.tensor([1.0, 2.0, 6.0], device="cuda")
out = x.new_empty(1)
mean_kernel[(1,)](x, out, len(x))
print(out.item())
