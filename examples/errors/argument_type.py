# run: compiler, fails with: failed to specialize argument of type
# run fixed: compiler
# run fixed: checked
import numpy as np
import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(out_ptr, n):
    offs = tl.arange(0, 8)
    tl.store(out_ptr + offs, offs, mask=offs < n)


out = torch.empty(2, 3, device="cuda")
count_kernel[(1,)](out, np.prod(out.shape))  # wrong
# fix: count_kernel[(1,)](out, out.numel())
print(out.tolist())
