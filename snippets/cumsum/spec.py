"""How `cumsum` is judged and timed."""

from typing import Any

import numpy as np

from triton_katas.families import common, rows
from triton_katas.spec import (
    Array,
    Bench,
    Expect,
    Faster,
    Mistake,
    Rules,
    Spec,
    Step,
    normal,
    planted,
    uniform,
)


def reference(input: Array, dim: int) -> Expect:
    value, magnitudes = (np.cumsum(x, dim).reshape(input.shape) for x in (input, abs(input)))
    return Expect(value, rows.slack(input, magnitudes, input.shape[dim] if input.ndim else 1))


def eager(input: Any, dim: int) -> Any:
    return input.cumsum(dim)


CASES = rows.Cases(reference, dim=-1)
SPEC = Spec(
    reference=reference,
    tolerance=rows.SUM_TOLERANCE,
    cases=[
        *CASES.small(),
        CASES.one(
            (3, 37),
            fill=planted(normal(), ((0, 5), np.nan), ((2, 9), np.inf)),
            note="NaN and infinity",
        ),
        CASES.one((2, 20_011), fill=rows.SMALL_INTEGERS),
        CASES.one((2, 20_011), "bfloat16", fill=uniform(0, 1)),
        CASES.one((3, 0), advisory=True),
        *CASES.other_axes(),
        CASES.large((37, 2**20 + 77), "float32", fill=rows.SMALL_INTEGERS),
        CASES.large(rows.HUGE, "bfloat16", advisory=True),
    ],
    trace=CASES.one((3, 10)),
    trace_constants={"BLOCK_N": 4},
    rules=Rules(grid_rank=1, uncopied=("input",), uncopied_axes=2),
)

MISTAKES = [
    Mistake(
        "No carry",
        {"carry + tl.cumsum": "tl.cumsum"},
        "wrong-values",
        "The total starts again from 0 in each block. A row of one block hides it.",
    ),
    Mistake(
        "Carrying only the last block",
        {"carry += tl.sum": "carry = tl.sum"},
        "wrong-values",
        "The first two blocks are right, so a test needs three.",
    ),
    Mistake(
        "Taking the scan's largest value as the carry",
        {"carry += tl.sum(x, axis=0)": "carry += tl.max(tl.cumsum(x, axis=0), axis=0)"},
        "wrong-values",
        "A block cannot be indexed with `[-1]`, and `tl.max` is a tempting way to get its last "
        "element. It is the last only if no input is negative.",
    ),
]

BENCH = Bench(
    workloads=[
        CASES.workload(1024, 128256, "float32"),
        CASES.workload(64, 128256, "float32"),
        CASES.workload(65536, 1024, "float32"),
        CASES.workload(1, 2**22, "float32"),
    ],
    peers=common.torch_peers(eager),
)

FASTER = Faster(
    [
        Step(
            "Pipelining",
            {
                "range(0, tl.cast(N, tl.int64), BLOCK_N)": (
                    "tl.range(0, tl.cast(N, tl.int64), BLOCK_N, num_stages=3)"
                )
            },
            "The carry makes each scan wait for the one before, but the loads need not wait. They "
            "start early, as in [`row_sum`](row_sum.md#going-faster).",
        ),
    ],
    workload=1,
)
