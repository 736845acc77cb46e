# run: cpu
import torch

torch.manual_seed(0)
expected = torch.randn(50_000).softmax(0)
zeros = torch.zeros_like(expected)
print("zeros pass for a softmax:", torch.allclose(zeros, expected, atol=1e-2))

print("a wrong shape passes:    ", torch.allclose(torch.ones(4, 1), torch.ones(4)))

nans = torch.full_like(expected, float("nan"))
print("NaN passes a home-made test:", not (nans - expected).abs().max() > 1e-6)
