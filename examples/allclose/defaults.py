# run: cpu
import torch

torch.manual_seed(0)
a, b = torch.randn(128, 128), torch.randn(128, 128)
got = a @ b
exact = (a.double() @ b.double()).float()

bad = ~torch.isclose(got, exact)
print("allclose:", torch.allclose(got, exact))
print(f"{bad.sum()} of {bad.numel()} elements fail")
for name, where in [("passing", ~bad), ("failing", bad)]:
    size, error = exact[where].abs().median(), (got - exact)[where].abs().median()
    print(f"{name}: median size {size:5.2f}, median error {error:.1e}")
