# run: interpreter
# run fixed: interpreter
import torch
import triton
import triton.language as tl


@triton.jit
def center_kernel(x_ptr, n, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * n + cols, mask=cols < n, other=0.0)
    mean = tl.sum(x, axis=0) / BLOCK  # wrong
    # fix: mean = tl.sum(x, axis=0) / n
    if row == 0:
        print("x", x, "mean", mean)
    tl.store(x_ptr + row * n + cols, x - mean, mask=cols < n)


x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 6.0, 8.0]])
center_kernel[(2,)](x, 3, BLOCK=4)
print(x.tolist())
