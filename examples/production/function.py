# run: anywhere
import torch
from matmul import matmul


class Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return matmul(a, b)

    @staticmethod
    def backward(ctx, grad):
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("Matmul has no second derivative")
        a, b = ctx.saved_tensors
        need_a, need_b = ctx.needs_input_grad
        print("strides of the incoming gradient:", grad.stride())
        return matmul(grad, b.T) if need_a else None, matmul(a.T, grad) if need_b else None


a = torch.randn(37, 45, device="cuda", requires_grad=True)
b = torch.randn(45, 70, device="cuda", requires_grad=True)
for loss in (torch.sum, lambda c: c.square().sum()):
    ours = torch.autograd.grad(loss(Matmul.apply(a, b)), (a, b))
    exact = torch.autograd.grad(loss(a.double() @ b.double()), (a, b))
    errors = [(got - want).norm() / want.norm() for got, want in zip(ours, exact, strict=True)]
    print(f"  relative errors against float64: {errors[0]:.1e}, {errors[1]:.1e}")
    assert max(errors) < 1e-5
