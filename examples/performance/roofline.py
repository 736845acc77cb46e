# run: gpu-alone
import torch

from triton_katas.bench.ceilings import copy_bandwidth, matrix_rate
from triton_katas.bench.timing import race

bandwidth, rate = copy_bandwidth(), matrix_rate("bfloat16")
print(f"copy: {bandwidth / 1e12:.2f} TB/s   cuBLAS bfloat16: {rate / 1e12:.0f} TFLOP/s")
print(f"they balance at {rate / bandwidth:.0f} FLOP a byte\n")

N = K = 8192
b = torch.randn(K, N, device="cuda", dtype=torch.bfloat16)
print("    M  FLOP/byte  memory µs  arithmetic µs  a @ b µs")
for M in (1, 16, 64, 256, 1024, 4096):
    a = torch.randn(M, K, device="cuda", dtype=torch.bfloat16)
    flops = 2 * M * N * K
    moved = 2 * (M * K + K * N + M * N)  # each input and output once, two bytes an element
    took = race({"torch": lambda a=a: a @ b}, seconds=0.05)["torch"].median_us
    floors = f"{moved / bandwidth * 1e6:9.1f}  {flops / rate * 1e6:13.1f}"
    print(f"{M:5}  {flops / moved:9.0f}  {floors}  {took:8.1f}")
