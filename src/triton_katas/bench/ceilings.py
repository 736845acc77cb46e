"""Measures the best that the current GPU does: copy bandwidth, and cuBLAS's matrix rate."""

import functools

import torch

from triton_katas.bench.timing import race

_COPY_BYTES = 2**30
_SECONDS = 0.03


@functools.cache
def copy_bandwidth() -> float:
    """Return the bytes a second that a large copy moves, counting those read and those written."""
    size = min(_COPY_BYTES, torch.cuda.mem_get_info()[1] // 16)
    source = torch.rand(size // 4, device="cuda")
    target = torch.empty_like(source)
    timing = race({"copy": lambda: target.copy_(source)}, _SECONDS)["copy"]
    return 2 * source.nbytes / (timing.median_us * 1e-6)


@functools.cache
def matrix_rate(dtype: str) -> float:
    """Return cuBLAS's best operations a second on large square products, with TF32 off."""
    sizes = (4096,) if dtype == "float32" else (4096, 8192)
    multiply = torch._int_mm if dtype == "int8" else torch.mm
    rates = []
    for size in sizes:
        a, b = _square(size, dtype), _square(size, dtype)
        calls = {"columns": functools.partial(multiply, a, b.t())}
        if dtype != "int8":  # cuBLAS's fast int8 kernels need B stored by columns
            calls["rows"] = functools.partial(multiply, a, b)
        timings = race(calls, _SECONDS).values()
        rates += [2 * size**3 / (timing.median_us * 1e-6) for timing in timings]
    return max(rates)


@functools.cache
def float8_rate() -> float:
    """Return the same for `float8_e4m3fn`, with one scale a matrix and a bfloat16 result."""
    one, rates = torch.ones((), device="cuda"), []
    for size in (4096, 8192):
        a, b = (_square(size, "bfloat16").to(torch.float8_e4m3fn) for _ in range(2))
        call = functools.partial(torch._scaled_mm, a, b.t(), one, one, out_dtype=torch.bfloat16)
        rates.append(2 * size**3 / (race({"columns": call}, _SECONDS)["columns"].median_us * 1e-6))
    return max(rates)


def _square(size: int, dtype: str) -> torch.Tensor:
    if dtype == "int8":
        return torch.randint(-128, 128, (size, size), dtype=torch.int8, device="cuda")
    return torch.randn(size, size, dtype=getattr(torch, dtype), device="cuda")
