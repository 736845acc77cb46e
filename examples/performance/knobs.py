# run: gpu-alone
import functools

import torch
import triton
from matmul import matmul_kernel

from triton_katas.bench.timing import race

n = 4096
a, b, c = torch.randn(3, n, n, device="cuda", dtype=torch.bfloat16)
expected = a @ b


def launch(m=128, cols=128, warps=8, stages=3):
    return matmul_kernel[n // m, n // cols](
        a, b, c, n, n, n, *a.stride(), *b.stride(), *c.stride(),
        BLOCK_M=m, BLOCK_N=cols, BLOCK_K=64, num_warps=warps, num_stages=stages,
    )  # fmt: skip


def sweep(title, options):
    calls, kernels = {}, {}
    for name, option in options.items():
        c.fill_(torch.nan)
        try:
            kernels[name] = launch(**option)
        except triton.OutOfResources:
            continue
        torch.testing.assert_close(c, expected, atol=0.5, rtol=2**-7)
        calls[name] = functools.partial(launch, **option)
    timings = race(calls)
    print(f"{title:10}  TFLOP/s  registers  spills  shared KB")
    for name in options:
        if kernel := kernels.get(name):
            speed = 2 * n**3 / timings[name].median_us / 1e6
            used = f"{kernel.n_regs:9}  {kernel.n_spills:6}  {kernel.metadata.shared // 1024:9}"
            print(f"{name:>10}  {speed:7.0f}  {used}")
        else:
            print(f"{name:>10}  does not fit in shared memory")
    print()


tiles = [(32, 32), (64, 64), (128, 64), (128, 128), (128, 256)]
sweep("tile", {f"{m}×{cols}": {"m": m, "cols": cols} for m, cols in tiles})
sweep("num_warps", {str(warps): {"cols": 256, "warps": warps} for warps in (4, 8, 16)})
sweep("num_stages", {str(stages): {"cols": 256, "stages": stages} for stages in range(1, 6)})
