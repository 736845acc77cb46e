"""How `compaction` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, pointwise
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    normal,
    planted,
)
from triton_katas.spec.inputs import Fill


def share(kept: float) -> Fill:
    """Fill a mask of which about this share is true."""
    return lambda rng, shape: rng.uniform(0, 1, shape) < kept


HALF = share(0.5)
SPECIAL = planted(normal(), (np.s_[::3], 0.0), (np.s_[1::5], np.nan), (np.s_[2::7], -np.inf))


def reference(input: Array, mask: Array) -> Expect:
    return Expect(input[mask != 0], exact=True)


def slices(input: Big, mask: Big) -> Iterator[tuple[slice, Expect]]:
    head, tail = (reference(input[part], mask[part]) for part in (np.s_[:8192], np.s_[-8192:]))
    yield slice(len(head.value)), head
    yield slice(-len(tail.value), None), tail


def arguments(input: Tensor, fill: Fill = HALF) -> dict[str, Tensor]:
    return {"input": input, "mask": Tensor(input.shape, "bool", input.layout, fill)}


def case(input: Tensor, fill: Fill = HALF, note: str = "", **options: Any) -> Case:
    return common.case(arguments(input, fill), note, **options)


def workload(n: int, kept: float) -> Workload:
    name = f"n=2^{n.bit_length() - 1} float32, {kept:.0%} kept"
    return Workload(name, arguments(Tensor((n,)), share(kept)), n + 8 * round(n * kept))


def eager(input: Any, mask: Any) -> Any:
    return input.masked_select(mask)


SPEC = Spec(
    reference=reference,
    tolerance="Every element must be exact, and so must the length.",
    cases=[
        case(Tensor((1,)), share(1)),
        case(Tensor((9,))),
        case(Tensor((37,)), share(0), "none kept"),
        case(Tensor((37,), fill=SPECIAL), HALF, "zeros, NaN and infinities"),
        case(Tensor((3, 5, 7))),
        case(Tensor((5, 9), layout="transposed")),
        case(Tensor((301,), "float16", "sliced")),
        case(Tensor((301,), "bfloat16")),
        case(Tensor((4099,)), share(1), "all kept"),
        case(Tensor((8209,)), planted(HALF, (np.s_[2000:6200], False)), "a long gap"),
        case(Tensor((8209,))),
        case(Tensor((0,)), advisory=True),
        *common.refusals(arguments(Tensor((9,))), "mask"),
        case(Tensor((2**22 + 77,)), share(0.1), gpu_only=True),
        case(
            Tensor((pointwise.HUGE + 2**22,), "bfloat16"),
            share(0.999),
            gpu_only=True,
            advisory=True,
            slices=slices,
        ),
    ],
    trace=case(Tensor((21,))),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, parallel=True, atomics="banned"),
)

MISTAKES = [
    Mistake(
        "Counting a lane's own flag",
        {"tl.cumsum(keep, axis=0) - keep": "tl.cumsum(keep, axis=0)"},
        "out-of-bounds",
        "`tl.cumsum` includes the lane itself, so the first survivor gets place 1 and the last "
        "one lands past the end.",
    ),
    Mistake(
        "Storing every lane",
        {"mask=keep != 0": "mask=offs < n"},
        "out-of-bounds",
        "A dropped lane has the same place as the next survivor, so the two fight over it. After "
        "the last survivor, that place is outside the output.",
    ),
    Mistake(
        "Claiming places with an atomic",
        {
            "tl.load(starts_ptr + pid)": "tl.atomic_add(starts_ptr, tl.sum(keep, axis=0))",
        },
        "constraint",
        "One shared counter gives each block a stretch of its own, in the order in which the "
        "programs get there. The interpreter runs them in order, and a GPU need not.",
    ),
    Mistake(
        "Marking the dropped elements with zero",
        {"x, mask=keep != 0": "x, mask=x * keep != 0"},
        "out-of-bounds",
        "A 0 that should be kept is lost, and a NaN that should be dropped is stored: in the next "
        "survivor's place, or past the end. Random test data has neither.",
    ),
]

BENCH = Bench(
    workloads=[workload(2**26, 0.5), workload(2**26, 0.01), workload(2**20, 0.5)],
    peers=common.torch_peers(eager),
)
