# run: gpu
import torch
from gemv import gemv

a, x = torch.randn(512, 300, device="cuda"), torch.randn(300, device="cuda")
gemv(a, x)  # compile, and autotune if the kernel does, before the capture

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = gemv(a, x)

x.copy_(torch.randn_like(x))  # new values, at the address that the graph recorded
graph.replay()
torch.testing.assert_close(y, a @ x, atol=1e-4, rtol=1e-5)
print("the replay used the new x")
