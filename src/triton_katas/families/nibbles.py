"""What the products with 4-bit weights share: reference, cases and benchmark."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, matmul
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Peer,
    Tensor,
    Workload,
    ends,
    integers,
    uniform,
)
from triton_katas.spec.inputs import Layout

SHIFTS = (0, 16, 4, 20, 8, 24, 12, 28)


def reference(a: Array, packed: Array, scales: Array) -> Expect:
    """Return the expected product of `a` and the unpacked weights."""
    levels = ((packed.T[:, :, None] >> np.array(SHIFTS)) & 15) - 8
    group = a.shape[1] // max(len(scales), 1)
    return matmul.product(a, levels.reshape(len(levels), a.shape[1]).T * scales.repeat(group, 0))


def corners(a: Big, packed: Big, scales: Big) -> Iterator[tuple[Any, Expect]]:
    """Yield the expected corners of an output that is too large to compare whole."""
    for rows in ends(a.shape[0]):
        for cols in ends(packed.shape[1]):
            yield (rows, cols), reference(a[rows], packed[:, cols], scales[:, cols])


def operands(
    M: int, N: int, K: int, group: int = 128, dtype: str = "float32", layout: Layout = "contiguous"
) -> dict[str, Any]:
    """Return the launcher's arguments for one product."""
    return {
        "a": Tensor((M, K), dtype, layout),
        "packed": Tensor((K // 8, N), "int32", layout, integers(-(2**31), 2**31)),
        "scales": Tensor((K // group, N), dtype, layout, uniform(0.01, 0.1)),
    }


def case(
    M: int,
    N: int,
    K: int,
    group: int = 128,
    dtype: str = "float32",
    layout: Layout = "contiguous",
    **options: Any,
) -> Case:
    """Return the case for one product, named for its sizes. `options` go to `Case`."""
    name = f"M={M}, N={N}, K={K}, groups of {group}, {dtype}"
    name += "" if layout == "contiguous" else f", {layout}"
    return Case(name, operands(M, N, K, group, dtype, layout), **options)


GOOD = operands(2, 3, 128)
HUGE = {"slices": corners, "gpu_only": True, "advisory": True}


def levels(packed: Any) -> Any:
    """Return the (N, K) stored levels, each from 0 to 15."""
    import torch

    return torch.stack([(packed.T >> shift) & 15 for shift in SHIFTS], dim=2).flatten(1)


def dequantized(a: Any, packed: Any, scales: Any) -> dict[str, Any]:
    """Return the arguments of `linear`, with the weights unpacked."""
    groups = (levels(packed) - 8).unflatten(1, (len(scales), -1))
    return {"a": a, "weight": (groups * scales.T[:, :, None]).flatten(1)}


def linear(a: Any, weight: Any) -> Any:
    """Multiply by unpacked weights."""
    return a @ weight.T


def repacked(a: Any, packed: Any, scales: Any) -> dict[str, Any]:
    """Return the arguments of `int4pack`, with the weights in torch's own format."""
    import torch

    nibbles = levels(packed)
    pairs = (nibbles[:, ::2] << 4 | nibbles[:, 1::2]).to(torch.uint8)
    scales_and_zeros = torch.stack([scales, torch.zeros_like(scales)], dim=2)
    return {"a": a, "b": torch._convert_weight_to_int4pack(pairs, 8), "scales": scales_and_zeros}


def int4pack(a: Any, b: Any, scales: Any) -> Any:
    """Multiply by torch's own 4-bit kernel."""
    import torch

    return torch._weight_int4pack_mm(a, b, a.shape[1] // len(scales), scales)


def workload(M: int, N: int, K: int) -> Workload:
    """Return the timed call for one product."""
    args = operands(M, N, K, dtype="bfloat16")
    moved = common.nbytes(*args.values()) + 2 * M * N
    return Workload(f"{M}×{N}×{K} bfloat16", args, moved, 2 * M * N * K)


BENCH = Bench(
    workloads=[
        workload(16, 8192, 8192),
        workload(1, 8192, 8192),
        workload(16, 28672, 8192),
        workload(1024, 8192, 8192),
    ],
    peers=[
        Peer("bfloat16 cuBLAS", linear, setup=dequantized),
        Peer("torch._weight_int4pack_mm", int4pack, setup=repacked),
    ],
)
