# run: gpu
import torch
from fast_rms_norm import fast_rms_norm

x, weight = torch.randn(8, 300, device="cuda"), torch.randn(300, device="cuda")
fast_rms_norm(x, (300,), weight)  # compile before the capture

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = fast_rms_norm(x, (300,), weight)

x.copy_(torch.randn_like(x))  # new values, at the address that the graph recorded
graph.replay()
torch.testing.assert_close(y, torch.nn.functional.rms_norm(x, (300,), weight))
print("the replay used the new x")
