# run: interpreter
# run: gpu
import torch
import triton
import triton.language as tl


@triton.jit
def matmul_kernel(a_ptr, b_ptr, c_ptr, N: tl.constexpr, PRECISION: tl.constexpr):
    offs = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    a, b = tl.load(a_ptr + offs), tl.load(b_ptr + offs)
    tl.store(c_ptr + offs, tl.dot(a, b, input_precision=PRECISION))


device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
a, b = torch.randn(64, 64).to(device), torch.randn(64, 64).to(device)
c = torch.empty_like(a)
exact = a.double() @ b.double()

print(f"largest error of a @ b   {(a @ b - exact).abs().max():.1e}")
for precision in (None, "tf32x3", "ieee"):
    matmul_kernel[(1,)](a, b, c, N=64, PRECISION=precision)
    print(f"input_precision={precision!r:8} {(c - exact).abs().max():.1e}")
