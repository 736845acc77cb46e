# run: gpu
import torch
from gemv import gemv

a = torch.randn(2**19 + 3, 4096, device="cuda", dtype=torch.bfloat16)
x = torch.randn(4096, device="cuda", dtype=torch.bfloat16)
print(f"{a.numel():,} elements, {a.nbytes / 1e9:.1f} GB")

y = gemv(a, x)
for name, rows in {"first": slice(8), "last": slice(-8, None)}.items():
    exact = a[rows].double() @ x.double()
    torch.testing.assert_close(y[rows].double(), exact, atol=1e-3, rtol=2**-8)
    print(f"the {name} rows are right")
