"""How `top_k_routing` is judged and timed."""

from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.spec import (
    Array,
    Bench,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    integers,
    normal,
    planted,
    unit_roundoff,
)


@np.errstate(invalid="ignore")
def reference(logits: Array, k: int) -> tuple[Expect, Expect]:
    logits = np.where(np.isnan(logits), np.inf, logits)
    experts = np.argsort(-logits, axis=1, kind="stable")[:, :k]
    chosen = np.take_along_axis(logits, experts, axis=1)
    gaps = chosen[:, :1] - chosen
    weights = np.exp(-gaps) / np.exp(-gaps).sum(axis=1, keepdims=True)
    slack = unit_roundoff("float32") * np.nan_to_num(weights * (32 + 4 * gaps)) + 2.0**-126
    return Expect(weights, slack, "float32"), Expect(experts, dtype="int64", exact=True)


def case(logits: Tensor, k: int, note: str = "", **options: Any) -> Case:
    return common.case({"logits": logits, "k": k}, note, **options)


BARRED = planted(normal(), (np.s_[0, 1:], -np.inf), (np.s_[1, :5], -np.inf), ((2, 3), -np.inf))
BROKEN = planted(
    normal(), (0, np.nan), (np.s_[1:3, 4], np.nan), (np.s_[2:4, 2], np.inf), (4, -np.inf)
)

SPEC = Spec(
    reference=reference,
    tolerance="Every expert must be exact. A weight may miss the float64 result by 32 float32 "
    "roundings, and by four more for each unit by which its logit trails the best, since a GPU's "
    "exponential is approximate.",
    cases=[
        case(Tensor((1, 1)), 1),
        case(Tensor((5, 8)), 2),
        case(Tensor((5, 6)), 3),
        case(Tensor((3, 6)), 6),
        case(Tensor((5, 6), fill=normal(1, -200)), 3, "far below zero"),
        case(Tensor((5, 6), fill=integers(0, 3)), 3, "ties"),
        case(Tensor((3, 6), fill=BARRED), 3, "barred experts"),
        case(Tensor((6, 6), fill=BROKEN), 3, "NaN and infinities"),
        case(Tensor((263, 6)), 3),
        case(Tensor((5, 6), layout="sliced"), 3),
        *(case(Tensor((9, 160), dtype), 6) for dtype in ("float16", "bfloat16")),
        case(Tensor((0, 6)), 3, advisory=True),
        *(case(Tensor((2, E)), k, raises="k <= E", advisory=True) for E, k in ((3, 4), (1025, 2))),
        case(Tensor((2, 6), "int32"), 2, raises="dtype", advisory=True),
        case(Tensor((4099, 256), "bfloat16"), 8, gpu_only=True),
    ],
    trace=case(Tensor((5, 6)), 3),
    trace_constants={"TILE": 16},
    rules=Rules(max_launches=1, parallel=True),
)

MISTAKES = [
    Mistake(
        "Striking out by value",
        {"free &= e != winner": "free &= x != best"},
        "wrong-values",
        "That removes every expert that tied with the winner. Random float32 logits almost never "
        "tie. bfloat16 ones often do.",
    ),
    Mistake(
        "Marking a winner with minus infinity",
        {"free &= e != winner": 'x = tl.where(e == winner, float("-inf"), x)'},
        "wrong-values",
        "Once only barred experts are left, an earlier winner ties with them, and is chosen a "
        "second time.",
    ),
    Mistake(
        "Leaving NaN as it is",
        {'tl.where(x != x, float("inf"), x)': "x"},
        "wrong-values",
        "In a row of NaN nothing equals the maximum, and the winner is `E`. The next kernel uses "
        "that to index the experts' weights.",
    ),
    Mistake(
        "Spare slots of zero",
        {'BLOCK_K), float("-inf"),': "BLOCK_K), 0.0,"},
        "wrong-values",
        "Each spare slot takes a share of the softmax, so the weights sum to less than 1. With "
        "2, 4 or 8 experts a token, there is none.",
    ),
]


def eager(logits: Any, k: int) -> tuple[Any, Any]:
    best, experts = logits.topk(k)
    return best.float().softmax(dim=1), experts


def verify(outputs: list[Any], logits: Any, k: int) -> str | None:
    """`topk` breaks ties in no set order, so compare the experts by their logits."""
    (weights, experts), best = outputs, logits.topk(k).values
    if weights.shape != best.shape or experts.shape != best.shape:
        return "its outputs have the wrong shapes"
    if ((experts < 0) | (experts >= logits.shape[1])).any():
        return "it names an expert that is not there"
    if (experts.sort().values.diff() == 0).any() or not logits.gather(1, experts).equal(best):
        return "its experts are not the best"
    right = weights.float().allclose(best.float().softmax(dim=1), rtol=1e-5, atol=0)
    return None if right else "its weights are wrong"


def workload(T: int, E: int, k: int) -> Workload:
    logits = Tensor((T, E), "bfloat16")
    moved = common.nbytes(logits) + (4 + 8) * T * k
    return Workload(f"{T} tokens, {k} of {E}", {"logits": logits, "k": k}, moved)


BENCH = Bench(
    workloads=[workload(32768, 128, 8), workload(32768, 8, 2), workload(64, 128, 8)],
    peers=common.torch_peers(eager),
    verify=verify,
)
