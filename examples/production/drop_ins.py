# run: anywhere
import torch
import torch.nn.functional as F
from fast_cross_entropy import fast_cross_entropy
from fast_glu import fast_glu
from fast_rms_norm import fast_rms_norm


def before(x, scale, w_in, w_out, labels):
    gate, up = F.linear(F.rms_norm(x, scale.shape, scale, 1e-6), w_in).chunk(2, dim=-1)
    return F.cross_entropy(F.linear(F.silu(gate) * up, w_out), labels)


def after(x, scale, w_in, w_out, labels):
    gate, up = F.linear(fast_rms_norm(x, scale.shape, scale, 1e-6), w_in).chunk(2, dim=-1)
    return fast_cross_entropy(F.linear(fast_glu(gate, up), w_out), labels)


shapes = {"x": (19, 40), "scale": (40,), "w_in": (2 * 88, 40), "w_out": (101, 88)}
tensors = [(torch.randn(shape, device="cuda") / 4).requires_grad_() for shape in shapes.values()]
labels = torch.randint(101, (19,), device="cuda")


def gradients(model, dtype):
    return torch.autograd.grad(model(*(t.to(dtype) for t in tensors), labels), tensors)


exact = gradients(before, torch.float64)
print("relative error of the gradient for", ", ".join(shapes))
for model in (before, after):
    pairs = zip(gradients(model, torch.float32), exact, strict=True)
    errors = [(got - want).norm() / want.norm() for got, want in pairs]
    print(f"{model.__name__:7}", *(f"{error:.1e}" for error in errors))
    assert max(errors) < 1e-5
