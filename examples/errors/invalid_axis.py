# run: compiler, fails with: invalid axis 1
# run fixed: compiler
# run fixed: checked
import torch
import triton
import triton.language as tl


@triton.jit
def row_sum_kernel(x_ptr, out_ptr):
    row = tl.program_id(0)
    x = tl.load(x_ptr + row * 4 + tl.arange(0, 4))
    tl.store(out_ptr + row, tl.sum(x, axis=1))  # wrong
    # fix: tl.store(out_ptr + row, tl.sum(x, axis=0))


x = torch.ones(3, 4, device="cuda")
out = x.new_empty(3)
row_sum_kernel[(3,)](x, out)
print(out.tolist())
