"""What the products of a mixture of experts share: reference, cases and benchmark."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from triton_katas.families import matmul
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
)
from triton_katas.spec.inputs import Layout


def reference(mat_a: Array, mat_b: Array, offs: Array) -> Expect:
    """Return each expert's expected rows, and zeros after the last expert's."""
    value, slack = np.zeros((2, len(mat_a), mat_b.shape[2]))
    for weight, (start, stop) in zip(mat_b, pairwise([0, *offs]), strict=True):
        product = matmul.product(mat_a[start:stop], weight)
        value[start:stop], slack[start:stop] = product.value, product.slack
    return Expect(value, slack)


def corners(mat_a: Big, mat_b: Big, offs: Big) -> Iterator[tuple[Any, Expect]]:
    """Yield the expected ends of each expert's rows, for an output too large to compare whole."""
    for e, (start, stop) in enumerate(pairwise([0, *offs[:]])):
        for part in ends(stop - start) if stop > start else ():
            rows = slice(start + part.start, start + part.stop)
            yield rows, matmul.product(mat_a[rows], mat_b[e])


def stays_inside(launcher: Any, **_: Any) -> str | None:
    """Verify a call with senseless offsets, whose output need only be written."""
    return "some of the output is not finite." if not np.isfinite(launcher()).all() else None


def operands(
    counts: Sequence[int],
    N: int,
    K: int,
    dtype: str = "float32",
    layouts: tuple[Layout, Layout] = ("contiguous", "contiguous"),
    spare: int = 0,
) -> dict[str, Any]:
    """Return arguments for experts with these row counts, and `spare` rows that none takes."""
    offs = np.cumsum(counts, dtype=int)
    return {
        "mat_a": Tensor((sum(counts) + spare, K), dtype, layouts[0]),
        "mat_b": Tensor((len(counts), K, N), dtype, layouts[1]),
        "offs": Tensor(offs.shape, "int32", fill=lambda rng, shape: np.resize(offs, shape)),
    }


def case(counts: Sequence[int], *sizes: Any, spare: int = 0, **options: Any) -> Case:
    """Return the case for these row counts. `sizes` go to `operands`, and `options` to `Case`."""
    args = operands(counts, *sizes, spare=spare)  # type: ignore[misc]
    a, b = args["mat_a"], args["mat_b"]
    experts = f"row counts {list(counts)}" if len(counts) < 9 else f"{len(counts)} experts"
    views = [f"{name} {x.layout}" for name, x in (("A", a), ("B", b)) if x.layout != "contiguous"]
    name = ", ".join([experts, f"M={a.shape[0]}, N={b.shape[2]}, K={b.shape[1]}", a.dtype, *views])
    return Case(name, args, **options)


def uneven(rows: int, experts: int = 64) -> list[int]:
    """Share out rows as a router might: a few popular experts, a long tail, and some with none."""
    rng = np.random.default_rng(0)
    shares = rng.exponential(size=experts) * (np.arange(experts) % 16 != 5)
    return rng.multinomial(rows, shares / shares.sum()).tolist()  # type: ignore[no-any-return]


# The experts' weights stacked as (E, N, K).
LINEAR: tuple[Layout, Layout] = ("contiguous", "transposed")
GOOD = operands([2, 3], 3, 4)


def on_the_host(mat_a: Any, mat_b: Any, offs: Any) -> dict[str, Any]:
    """Return the arguments of `loop`, with the offsets as a list."""
    return {"mat_a": mat_a, "mat_b": mat_b, "offs": offs.tolist()}


def loop(mat_a: Any, mat_b: Any, offs: list[int]) -> Any:
    """Multiply one expert at a time."""
    import torch

    out = mat_a.new_empty((len(mat_a), mat_b.shape[2]))
    for e, (start, stop) in enumerate(pairwise([0, *offs])):
        if stop > start:
            torch.mm(mat_a[start:stop], mat_b[e], out=out[start:stop])
    return out


def grouped_mm(mat_a: Any, mat_b: Any, offs: Any) -> Any:
    """Multiply by torch's own grouped kernel."""
    import torch

    return torch.nn.functional.grouped_mm(mat_a, mat_b, offs=offs)


def workload(M: int, N: int, K: int, experts: int = 64) -> Workload:
    """Return the timed call for M rows, shared out unevenly."""
    counts = uneven(M, experts)
    moved = 2 * (M * K + M * N + int(np.count_nonzero(counts)) * K * N)
    args = operands(counts, N, K, "bfloat16", LINEAR)
    return Workload(f"{experts} experts, {M}×{N}×{K} bfloat16", args, moved, 2 * M * N * K)


BENCH = Bench(
    workloads=[
        workload(32768, 1024, 2048),
        workload(24576, 2048, 1408),
        workload(512, 1024, 2048),
        workload(8192, 14336, 4096, experts=8),
    ],
    peers=[Peer("a loop of torch.mm", loop, setup=on_the_host), Peer("grouped_mm", grouped_mm)],
)
