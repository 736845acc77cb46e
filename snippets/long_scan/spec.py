"""How `long_scan` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, constants, pointwise, rows
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Spec,
    Tensor,
    Workload,
    ends,
    normal,
    planted,
    uniform,
)
from triton_katas.spec.demands import RulesWithWaits

SMALL_BLOCKS = constants.lowered(BLOCK=128, WINDOW=4)
# Whole blocks of zeros, and later of NaN: neither may be taken for a sum that has yet to come.
AWKWARD = planted(normal(), (np.s_[:8200], 0.0), (12_000, np.inf), (12_500, np.nan))


def reference(input: Array) -> Expect:
    return Expect(np.cumsum(input), rows.slack(input, np.cumsum(abs(input)), len(input)))


def slices(input: Big) -> Iterator[tuple[slice, Expect]]:
    totals = np.cumsum(input.pattern)
    for part in ends(input.shape[0], 8192):
        repeats, rest = np.divmod(np.arange(part.start, part.stop), len(totals))
        yield part, Expect(repeats * totals[-1] + totals[rest])


def case(input: Tensor, note: str = "", **options: Any) -> Case:
    return common.case({"input": input}, note, **options)


def workload(n: int) -> Workload:
    input = Tensor((n,), fill=uniform(0, 1))
    return Workload(f"n=2^{n.bit_length() - 1} float32", {"input": input}, 2 * common.nbytes(input))


def eager(input: Any) -> Any:
    return input.cumsum(0)


SPEC = Spec(
    reference=reference,
    tolerance=rows.SUM_TOLERANCE,
    cases=[
        case(Tensor((1,))),
        case(Tensor((37,))),
        case(Tensor((37,), layout="sliced")),
        case(Tensor((301,), "float16")),
        case(Tensor((4099,), fill=rows.SMALL_INTEGERS)),
        case(Tensor((8209,), fill=normal(1, -1))),
        case(Tensor((12_301,), "bfloat16", fill=uniform(0, 1))),
        case(Tensor((16_411,), fill=AWKWARD), "zeros, infinity and NaN"),
        case(Tensor((1409,)), "more blocks than a window: BLOCK=128, WINDOW=4", call=SMALL_BLOCKS),
        case(Tensor((0,)), advisory=True),
        case(Tensor((2, 3)), raises="shape", advisory=True),
        case(Tensor((3,), "float64"), raises="dtype", advisory=True),
        case(Tensor((2**24 + 77,), fill=rows.SMALL_INTEGERS), gpu_only=True),
        case(
            Tensor((pointwise.HUGE,), "bfloat16", fill=rows.SMALL_INTEGERS),
            gpu_only=True,
            advisory=True,
            slices=slices,
        ),
    ],
    trace=case(Tensor((29,))),
    trace_constants={"BLOCK": 8, "WINDOW": 2},
    rules=RulesWithWaits(grid_rank=1, max_launches=1, parallel=True),
)

# Each of these ends on a GPU at the size of `run()`, where all of its programs fit at once.
MISTAKES = [
    Mistake(
        "The program id in the place of a ticket",
        {'tl.atomic_add(ticket_ptr, 1, sem="relaxed")': "tl.program_id(0).to(tl.int64)"},
        "race",
        "It works for as long as the GPU starts programs in the order of their ids, which nothing "
        "promises. Otherwise the waiting programs can fill it, and the one that they wait for "
        "never starts.",
    ),
    Mistake(
        "Reading without waiting",
        {
            "    while tl.min(tl.load(slot_ptrs, mask=mask, other=1, volatile=True) & 1) == 0:\n"
            "        pass\n": ""
        },
        "wrong-values",
        "A ticket says that the earlier programs have started, not that they have posted. Where "
        "programs run one at a time, as in Triton's interpreter, the two are the same.",
    ),
    Mistake(
        "A ticket for the slots, and the id for the data",
        {"offs = block * BLOCK": "offs = tl.program_id(0).to(tl.int64) * BLOCK"},
        "wrong-values",
        "The sums are then chained in the order in which the programs started, and not in the "
        "order of the data. Any run that starts them in order hides it.",
    ),
    Mistake(
        "Looking no further than the window",
        {"    carry += tl.sum(collect(carries_ptr + far, far >= 0), axis=0)\n": ""},
        "wrong-values",
        "Everything before the window is forgotten. That shows only past `WINDOW * BLOCK` "
        "elements, which is more than most tests try.",
    ),
]

BENCH = Bench(workloads=[workload(2**n) for n in (26, 22, 18)], peers=common.torch_peers(eager))
