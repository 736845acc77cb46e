# run: gpu-alone
import time

import torch
from gemv import gemv

from triton_katas.bench.timing import race

a, x = torch.randn(2048, 2048, device="cuda"), torch.randn(2048, device="cuda")


def stopwatch(work, calls=1, wait=True):
    torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    if wait:
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / calls * 1e6


def hundred():
    for _ in range(100):
        gemv(a, x)


print(f"the first call          {stopwatch(lambda: gemv(a, x)):9.1f} µs")
print(f"a loop, not waited for  {stopwatch(hundred, 100, wait=False):9.1f} µs")
print(f"a loop, waited for      {stopwatch(hundred, 100):9.1f} µs")

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    hundred()
graph.replay()
print(f"the loop as a graph     {stopwatch(graph.replay, 100):9.1f} µs")

timing = race({"gemv": lambda: gemv(a, x)})["gemv"]
print(f"events, cache flushed   {timing.median_us:9.1f} µs")
print(f"the host's part         {timing.host_us:9.1f} µs")
