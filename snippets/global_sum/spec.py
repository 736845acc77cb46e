"""How `global_sum` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, pointwise, rows
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    normal,
    planted,
    uniform,
)


def reference(input: Array, atomic: bool = False) -> Expect:
    return Expect(np.asarray(input.sum()), rows.slack(input, abs(input).sum(), input.size))


def total(input: Big, atomic: bool) -> Iterator[tuple[Any, Expect]]:
    yield (), Expect(rows.pattern_sum(input), exact=True)


def cancelling(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return halves whose sums overflow float16, though the whole sum is small."""
    return np.where(np.arange(shape[0]) < shape[0] // 2, 99.0, -99.0)


def both_ways(tensor: Tensor, **options: Any) -> list[Case]:
    return [common.case({"input": tensor, "atomic": way}, **options) for way in (False, True)]


def workload(n: int, dtype: str, atomic: bool) -> Workload:
    args = {"input": Tensor((n,), dtype, fill=uniform(0, 1)), "atomic": atomic}
    name = f"n=2^{n.bit_length() - 1} {dtype}, {'atomics' if atomic else 'two passes'}"
    return Workload(name, args, common.nbytes(args["input"]))


def eager(input: Any, atomic: bool) -> Any:
    return input.sum()


SPEC = Spec(
    reference=reference,
    tolerance=rows.SUM_TOLERANCE,
    cases=[
        *(case for tensor in pointwise.inputs() for case in both_ways(tensor)),
        *both_ways(Tensor((37,), fill=planted(normal(), (5, np.nan))), note="a NaN"),
        *both_ways(Tensor((70_001,), fill=rows.SMALL_INTEGERS)),
        *both_ways(Tensor((70_001,), "float16", fill=cancelling), note="large partial sums"),
        *pointwise.edges(lambda tensor: {"input": tensor}),
        *both_ways(
            Tensor((pointwise.HUGE,), fill=rows.SMALL_INTEGERS),
            gpu_only=True,
            advisory=True,
            slices=total,
        ),
    ],
    trace=common.case({"input": Tensor((29,)), "atomic": True}),
    trace_constants={"BLOCK": 8},
    rules=Rules(
        grid_rank=1,
        atomics=lambda input, atomic=False: "required" if atomic else "banned",
        parallel=True,
    ),
)

MISTAKES = [
    Mistake(
        "A load and a store in the place of the atomic",
        {"atomic_add(out_ptr, ": "store(out_ptr, tl.load(out_ptr) + ", ', sem="relaxed"': ""},
        "race",
        "Programs that load the same old total overwrite each other's sums. Triton's interpreter "
        "runs them one at a time, so there the answer comes out right.",
    ),
    Mistake(
        "Every program storing to the same place",
        {"tl.store(out_ptr + pid, partial)": "tl.store(out_ptr, partial)"},
        "race",
        "One partial sum survives, and the next pass adds it to whatever `new_empty` left in the "
        "other elements.",
    ),
    Mistake(
        "Partial sums in the input's dtype",
        {"dtype=torch.float32 if programs > 1 else input.dtype": "dtype=input.dtype"},
        "wrong-values",
        "float16 ends at 65,504. A block of numbers that average 4 is past that, even if the "
        "whole tensor sums to nothing.",
    ),
]

BUGS = [
    Bug(
        "Partial sums in the input's dtype",
        "A sum of zero comes out NaN",
        "Our float16 tensor holds 32,768 fives and then as many minus fives. torch says that the "
        "sum is 0, and so does `atomic=True`. The default way says NaN.",
        "The two ways share the kernel. Follow one block's sum from the kernel to the next pass.",
    ),
]

BENCH = Bench(
    workloads=[
        workload(2**27, "float32", False),
        workload(2**27, "float32", True),
        workload(2**27, "bfloat16", False),
        workload(2**22, "float32", False),
    ],
    peers=common.torch_peers(eager),
)
