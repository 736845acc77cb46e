# run: cpu
import torch


def allowed_error(a, b):
    """For each element of a @ b: summed in float32, then stored in a's dtype."""
    exact = a.double() @ b.double()
    magnitudes = a.double().abs() @ b.double().abs()
    slack = 2**-24 * (8 + a.shape[1] ** 0.5) * magnitudes
    info = torch.finfo(a.dtype)
    return slack + info.eps / 2 * (exact.abs() + slack) + info.smallest_normal * info.eps


def tf32(x):
    """Clear the 13 low bits of each float32, which TF32 does not read."""
    return (x.view(torch.int32) & -(2**13)).view(torch.float32)


torch.manual_seed(0)
print("largest error / allowed error; above 1 fails")
print(f"{'K':>5} {'right':>6} {'reversed':>9} {'TF32':>6} {'term lost':>10}")
for K in (16, 128, 4096):
    a, b = torch.randn(64, K), torch.randn(K, 64)
    results = [a @ b, a.flip(1) @ b.flip(0), tf32(a) @ tf32(b), a[:, :-1] @ b[:-1]]
    exact = a.double() @ b.double()
    right, flipped, cut, lost = (((c - exact).abs() / allowed_error(a, b)).max() for c in results)
    print(f"{K:5} {right:6.2f} {flipped:9.2f} {cut:6.0f} {lost:10.0f}")
