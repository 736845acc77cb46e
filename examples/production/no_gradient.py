# run: anywhere
import torch
from matmul import matmul

x = torch.randn(5, 7, device="cuda")
weight = torch.randn(7, 3, device="cuda", requires_grad=True)
bias = torch.randn(3, device="cuda", requires_grad=True)

(matmul(x, weight) + bias).sum().backward()  # no error, because the bias keeps a graph alive
print("bias has a gradient:  ", bias.grad is not None)
print("weight has a gradient:", weight.grad is not None)
