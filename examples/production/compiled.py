# run: gpu
import torch
from fast_rms_norm import fast_rms_norm
from rms_norm import rms_norm

x = torch.randn(37, 300, device="cuda", requires_grad=True)
weight = torch.randn(300, device="cuda", requires_grad=True)
expected = torch.nn.functional.rms_norm(x, (300,), weight, 1e-6)

for norm in (rms_norm, fast_rms_norm):
    try:
        y = torch.compile(norm, fullgraph=True)(x, (300,), weight, 1e-6)
    except RuntimeError as error:
        print(f"{norm.__name__}: {type(error).__name__}: {str(error).splitlines()[0]}")
    else:
        torch.testing.assert_close(y, expected)
        print(f"{norm.__name__}: one graph, with PyTorch's result")
