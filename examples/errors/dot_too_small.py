# run: compiler, fails with: Input shapes should have
# run fixed: compiler
# run fixed: anywhere
import torch
import triton
import triton.language as tl


@triton.jit
def square_kernel(x_ptr, n, BLOCK: tl.constexpr):
    rows, cols = tl.arange(0, BLOCK)[:, None], tl.arange(0, BLOCK)[None, :]
    mask = (rows < n) & (cols < n)
    x = tl.load(x_ptr + rows * n + cols, mask=mask, other=0.0)
    tl.store(x_ptr + rows * n + cols, tl.dot(x, x), mask=mask)


x = torch.tensor([[1, 2], [3, 4]], dtype=torch.float16, device="cuda")
square_kernel[(1,)](x, 2, BLOCK=2)  # wrong
# fix: square_kernel[(1,)](x, 2, BLOCK=16)
print(x.tolist())
