# run: compiler, fails with: Loop-carried variable
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def column_sum_kernel(x_ptr, out_ptr, rows):
    cols = tl.arange(0, 4)
    acc = 0.0  # wrong
    # fix: acc = tl.zeros((4,), dtype=tl.float32)
    for row in range(rows):
        acc += tl.load(x_ptr + row * 4 + cols)
    tl.store(out_ptr + cols, acc)


x = torch.ones(3, 4, device="cuda")
out = torch.empty(4, device="cuda")
column_sum_kernel[(1,)](x, out, len(x))
print(out.tolist())
