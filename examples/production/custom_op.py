# run: gpu
import torch
from matmul import matmul


@torch.library.custom_op("my_kernels::matmul", mutates_args=())
def matmul_op(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return matmul(a, b)


@matmul_op.register_fake
def _(a, b):
    return a.new_empty((a.shape[0], b.shape[1]))  # the real output's shape, dtype and strides


def save(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def backward(ctx, grad):
    a, b = ctx.saved_tensors
    return matmul_op(grad, b.T), matmul_op(a.T, grad)


matmul_op.register_autograd(backward, setup_context=save)

x = torch.randn(37, 45, device="cuda", requires_grad=True)
weight = torch.randn(45, 70, device="cuda", requires_grad=True)
for test, verdict in torch.library.opcheck(matmul_op, (x, weight)).items():
    print(f"{test}: {verdict}")


@torch.compile(fullgraph=True)  # a graph break would be an error
def loss(x, weight):
    return matmul_op(x, weight).square().mean()


ours = torch.autograd.grad(loss(x, weight), (x, weight))
theirs = torch.autograd.grad((x @ weight).square().mean(), (x, weight))
torch.testing.assert_close(ours, theirs)
print("compiled as one graph, and the gradients match PyTorch's")
