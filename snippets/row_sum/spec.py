"""How `row_sum` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, rows
from triton_katas.spec import (
    Array,
    Bench,
    Big,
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


def reference(input: Array) -> Expect:
    return Expect(input.sum(-1), rows.slack(input, abs(input).sum(-1), input.shape[-1]))


def one_row(input: Big) -> Iterator[tuple[slice, Expect]]:
    yield slice(1), Expect(rows.pattern_sum(input)[None], exact=True)


def eager(input: Any) -> Any:
    return input.sum(-1)


CASES = rows.Cases(reference)
SPEC = Spec(
    reference=reference,
    tolerance=rows.SUM_TOLERANCE,
    cases=[
        *CASES.small(),
        CASES.one(
            (3, 37),
            fill=planted(normal(), ((0, 5), np.nan), ((2, 0), np.inf)),
            note="NaN and infinity",
        ),
        CASES.one((2, 40_009), fill=rows.SMALL_INTEGERS),
        CASES.one((8, 20_011), "float16", fill=uniform(-100, 100)),
        CASES.one((3, 0), advisory=True),
        CASES.one((), raises="shape", advisory=True),
        CASES.large((37, 2**20 + 77), "float32", fill=rows.SMALL_INTEGERS),
        CASES.large(rows.HUGE, "bfloat16", advisory=True),
        CASES.one(
            (1, 2**31 - 1), fill=rows.SMALL_INTEGERS, gpu_only=True, advisory=True, slices=one_row
        ),
    ],
    trace=CASES.one((3, 10)),
    trace_constants={"BLOCK_N": 4},
    rules=Rules(grid_rank=1, max_launches=1, uncopied=("input",), uncopied_axes=2),
)

MISTAKES = [
    Mistake(
        "Replacing the accumulator",
        {"acc += tl.load": "acc = tl.load"},
        "wrong-values",
        "Only the last step counts. Any row that fits one block hides it.",
    ),
    Mistake(
        "A mask that does not move with the loop",
        {"mask=offs_n < N": "mask=tl.arange(0, BLOCK_N) < N"},
        "out-of-bounds",
        "The mask is right for the first step. In the last step it is all true, and reads on past "
        "the end of the row.",
    ),
    Mistake(
        "Accumulating in the input's dtype",
        {
            "dtype=tl.float32)": "dtype=x_ptr.dtype.element_ty)",
            "other=0.0).to(tl.float32)": "other=0.0)",
        },
        "wrong-values",
        "Every addition rounds to 16 bits. A float16 total that has reached 2,048 no longer "
        "changes when 1 is added to it.",
    ),
    Mistake(
        "Summing the wrong axis",
        {"axis=0": "axis=1"},
        "compile-error",
        "`axis` counts the block's axes, and not the tensor's. A row runs along axis 1 of `x`, but "
        "the accumulator has only axis 0.",
    ),
]

BENCH = Bench(
    workloads=[
        CASES.workload(32768, 4096, "bfloat16", 2),
        CASES.workload(1024, 128256, "float32", 4),
        CASES.workload(2**20, 128, "bfloat16", 2),
        CASES.workload(64, 2**20, "float32", 4),
    ],
    peers=common.torch_peers(eager),
)

FASTER = Faster(
    [
        Step(
            "Wider steps",
            {
                "WIDEST = 2048": "WIDEST = 4096",
                "*x.stride(), BLOCK_N)": "*x.stride(), BLOCK_N, num_warps=8)",
            },
            "With few rows there are few programs, so each must ask memory for more at a time. "
            "Twice the threads load twice the block.",
        ),
        Step(
            "Pipelining",
            {
                "range(0, tl.cast(N, tl.int64), BLOCK_N)": (
                    "tl.range(0, tl.cast(N, tl.int64), BLOCK_N, num_stages=4)"
                )
            },
            "Each step of the loop waits for its load, which takes hundreds of cycles. `tl.range` "
            "is `range` with options, and `num_stages` makes Triton start the loads of later steps "
            "early. They wait in shared memory until their turn.",
        ),
    ],
    workload=3,
)
