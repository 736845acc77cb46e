"""How `linear_recurrence` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, rows
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    planted,
    sum_slack,
    uniform,
)
from triton_katas.spec.inputs import Fill

GATES = uniform(-1, 1)
SLOW = uniform(0.999, 1)
RESETS = planted(uniform(0.5, 1), (np.s_[..., ::7], 0.0))


def states(a: Array, b: Array) -> Array:
    h = b.copy()
    for n in range(1, h.shape[-1]):
        h[..., n] += a[..., n] * h[..., n - 1]
    return h


def reference(a: Array, b: Array) -> Expect:
    return Expect(states(a, b), sum_slack(states(abs(a), abs(b)), a.shape[-1]))


def slices(a: Big, b: Big) -> Iterator[tuple[slice, Expect]]:
    for part in ends(a.shape[0], 4):
        yield part, reference(a[part], b[part])


def arguments(
    shape: tuple[int, ...], dtype: str = "float32", layout: Any = "contiguous", gates: Fill = GATES
) -> dict[str, Tensor]:
    return {"a": Tensor(shape, dtype, layout, gates), "b": Tensor(shape, dtype, layout)}


def case(*given: Any, gates: Fill = GATES, **options: Any) -> Case:
    return common.case(arguments(*given, gates=gates), **options)


def workload(M: int, N: int, dtype: str) -> Workload:
    args = arguments((M, N), dtype, gates=uniform(0.9, 1))
    return Workload(f"{M}×{N} {dtype}", args, 3 * common.nbytes(args["a"]))


def eager(a: Any, b: Any) -> Any:
    """Scan by doubling, since a step at a time would take N launches."""
    decay, h, reach = a.clone(), b.clone(), 1
    while reach < h.shape[-1]:
        h[..., reach:] += decay[..., reach:] * h[..., :-reach]
        decay[..., reach:] = decay[..., reach:] * decay[..., :-reach]
        reach *= 2
    return h


def compose(first: Any, second: Any) -> Any:
    return first[0] * second[0], first[1] * second[0] + second[1]


def prototype_scan(a: Any, b: Any) -> Any:
    from torch._higher_order_ops.associative_scan import associative_scan

    return associative_scan(compose, (a.float(), b.float()), dim=1)[1].to(b.dtype)


SPEC = Spec(
    reference=reference,
    tolerance=(
        r"A state is a sum of earlier $b$, each times the gates since. It may miss the float64 one "
        r"by $(8 + \sqrt{N}) \cdot 2^{-24}$ of the absolute sum of those terms, plus one rounding "
        "to its dtype."
    ),
    cases=[
        *(case(shape) for shape in ((1, 1), (2, 3), (45,), (2, 3, 11))),
        case((2, 37), gates=RESETS, note="gates of zero"),
        case((2, 300), gates=uniform(0, 0.1), note="tiny gates"),
        case((3, 45), "float32", "transposed"),
        case((2, 300), "float16", "sliced", gates=uniform(0.9, 1)),
        case((2, 1100), "bfloat16", gates=uniform(0.99, 1)),
        case((3, 4099), gates=SLOW, note="a long memory"),
        case((0, 3), advisory=True),
        case((3, 0), advisory=True),
        *common.refusals(arguments((2, 3)), "b"),
        case((37, 2**15 + 77), gates=SLOW, gpu_only=True),
        case(rows.HUGE, "bfloat16", gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case((2, 10)),
    trace_constants={"BLOCK_N": 4},
    rules=Rules(max_launches=1, uses=("tl.associative_scan",)),
)

MISTAKES = [
    Mistake(
        "Composing in the wrong order",
        {"b_first * a_second + b_second": "b_second * a_first + b_first"},
        "wrong-values",
        "The earlier step comes first among the arguments, and it is the later gate that shrinks "
        "it. With all gates at 1 the two orders agree.",
    ),
    Mistake(
        "Adding the carry as it is",
        {"decay * carry + gain": "carry + gain"},
        "wrong-values",
        "That is `cumsum`'s carry. Here the old state must pass through every gate on its way to "
        "a lane. A row of one block hides it.",
    ),
    Mistake(
        "Taking the carry with tl.reduce",
        {
            "carry = tl.sum(tl.where(lanes == BLOCK_N - 1, h, 0.0), axis=0)": (
                "whole = tl.reduce((a, b), 0, compose)\n        carry = whole[0] * carry + whole[1]"
            )
        },
        "wrong-values",
        "A reduction may combine its lanes in any order, and these steps do not commute. Only a "
        "scan keeps left and right apart.",
    ),
    Mistake(
        "Dividing by the running product",
        {
            "decay, gain = tl.associative_scan((a, b), 0, compose)": (
                "decay = tl.cumprod(a, 0)\n        gain = decay * tl.cumsum(b / decay, 0)"
            )
        },
        "wrong-values",
        "This closed form needs no scan of pairs, and works while the gates stay near 1. One gate "
        "of 0, or a run of small ones, makes the product 0 and the state NaN.",
    ),
]

BENCH = Bench(
    workloads=[
        workload(8192, 4096, "float32"),
        workload(8192, 4096, "bfloat16"),
        workload(64, 2**17, "float32"),
    ],
    peers=[Peer("eager", eager), Peer("torch.compile", prototype_scan, compiled=True)],
)
