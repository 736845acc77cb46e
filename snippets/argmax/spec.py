"""How `argmax` is judged and timed."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, rows
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Expect,
    Faster,
    Mistake,
    Rules,
    Spec,
    Step,
    Tensor,
    integers,
    normal,
    planted,
)

LONG = 8209
# Column 8197 comes later than column 70, but in an earlier lane of any block of 128 or more.
TIES = planted(normal(), (np.s_[0, [70, 8197]], 9), (np.s_[1, [5, 8197]], 9))
NANS = planted(normal(), (np.s_[0, [70, 8197]], np.nan), (np.s_[1, [5, 8197]], np.nan))
SPECIAL = planted(
    normal(),
    (0, -np.inf),
    ((1, 3), np.inf),
    ((1, 20), np.nan),
    (2, np.nan),
    (3, 0.0),
    ((3, 0), -0.0),
)


def reference(input: Array, dim: int | None = None, keepdim: bool = False) -> Expect:
    found = np.argmax(input, axis=dim if input.ndim else None, keepdims=keepdim)
    return Expect(np.asarray(found), dtype="int64", exact=True)


def peak_at_end(launcher: Callable[..., Any], input: Any) -> Any:
    peaked = input.clone()
    peaked[-1] = 100
    return launcher(peaked)


def last_index(input: Big) -> Iterator[tuple[Any, Expect]]:
    yield (), Expect(np.asarray(input.shape[0] - 1), dtype="int64", exact=True)


def eager(input: Any, dim: int) -> Any:
    return input.argmax(dim)


CASES = rows.Cases(reference, dim=-1)
SPEC = Spec(
    reference=reference,
    tolerance="Every index must be exact.",
    cases=[
        *CASES.small(),
        CASES.one((3, 37), fill=normal(1, -10), note="all negative"),
        CASES.one((5, 37), fill=integers(0, 4), note="ties"),
        CASES.one((4, 37), fill=SPECIAL, note="NaN, infinities and signed zeros"),
        CASES.one((2, LONG), fill=TIES, note="ties far apart"),
        CASES.one((2, LONG), fill=NANS, note="NaNs far apart"),
        *CASES.other_axes(),
        *(
            common.case(
                {"input": Tensor((3, 4, 5), layout="transposed"), "dim": dim, "keepdim": keepdim},
                advisory=True,
            )
            for dim, keepdim in ((None, False), (None, True), (-2, True))
        ),
        CASES.one((3, 0), raises="empty", advisory=True),
        CASES.large((37, 2**20 + 77), "float32", fill=integers(0, 10**5)),
        CASES.large(rows.HUGE, "bfloat16", advisory=True),
        common.case(
            {"input": Tensor((2**31 + 4099,), "bfloat16")},
            "the maximum last",
            gpu_only=True,
            advisory=True,
            call=peak_at_end,
            slices=last_index,
        ),
    ],
    trace=CASES.one((3, 10)),
    trace_constants={"BLOCK_N": 4},
    rules=Rules(grid_rank=1, max_launches=1, uncopied=("input",), uncopied_axes=2),
)

MISTAKES = [
    Mistake(
        "Padding with zeros",
        {'other=float("-inf")': "other=0.0"},
        "wrong-values",
        "In a row of negative numbers, such as log-probabilities, a lane past the end wins.",
    ),
    Mistake(
        "Letting a tie win",
        {"(x > best)": "(x >= best)"},
        "wrong-values",
        "A later column then replaces an equal earlier one in the same lane. Random float32 data "
        "almost never ties; bfloat16 logits often do.",
    ),
    Mistake(
        "Ignoring NaN",
        {"(x > best) | ((x != x) & (best == best))": "x > best"},
        "wrong-values",
        "Every comparison with a NaN is false, so it never wins. A model that has blown up goes on "
        "picking plausible tokens, and nobody notices.",
    ),
    Mistake(
        "Returning the winning lane",
        {"tl.where(wins, offs_n, best_n)": "tl.where(wins, offs_n - start, best_n)"},
        "wrong-values",
        "`tl.argmax` and `tl.arange` count within a block. Add the block's start.",
    ),
]

BUGS = [
    Bug(
        "Padding with zeros",
        "A token that does not exist",
        "Greedy decoding works on logits. We put a `log_softmax` before it, which cannot change "
        "the winner, and now it always picks token 50257. Our tokens end at 50256.",
        "What do all log-probabilities have in common? And what stands in column 50257?",
    ),
]

BENCH = Bench(
    workloads=[
        CASES.workload(1024, 128256, "float32", 8),
        CASES.workload(1024, 128256, "bfloat16", 8),
        CASES.workload(65536, 1000, "float32", 8),
        CASES.workload(64, 128256, "float32", 8),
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
            "As in [`row_sum`](row_sum.md#going-faster), later blocks are loading while this one "
            "is compared.",
        ),
    ],
    workload=3,
)
