# run: interpreter
# run fixed: interpreter
import torch
import triton
import triton.language as tl


@triton.jit
def copy_kernel(x_ptr, out_ptr, M, N, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    mask = (rows < M) & (cols < N)
    x = tl.load(x_ptr + rows * M + cols, mask=mask)  # wrong
    # fix: x = tl.load(x_ptr + rows * N + cols, mask=mask)
    tl.store(out_ptr + rows * N + cols, x, mask=mask)


M, N = 5, 10
x = torch.arange(float(M * N)).view(M, N)
out = torch.full_like(x, float("nan"))
copy_kernel[(triton.cdiv(M, 4), N // 4)](x, out, M, N, BLOCK=4)  # wrong
# fix: copy_kernel[(triton.cdiv(M, 4), triton.cdiv(N, 4))](x, out, M, N, BLOCK=4)
for got, expected in zip(out, x, strict=True):
    print(
        *("?" if g.isnan() else "." if g == e else "X" for g, e in zip(got, expected, strict=True))
    )
