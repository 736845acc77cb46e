# run: gpu-alone
import functools

import torch
from matmul import matmul

from triton_katas.bench.timing import race

calls = {}
for n in (4096, 4095):
    a, b = (torch.randn(n, n, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    calls[f"matmul, n = {n}"] = functools.partial(matmul, a, b)
    calls[f"torch,  n = {n}"] = functools.partial(torch.mm, a, b)

for name, timing in race(calls).items():
    print(f"{name}: {timing.median_us:6.0f} µs")
