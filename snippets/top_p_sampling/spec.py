"""How `top_p_sampling` is judged and timed."""

from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.families.paging import fixed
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
    uniform,
)


def token(weights: Array, draw: float, top_p: float) -> int:
    weights = np.nan_to_num(weights)
    levels, level_of, counts = np.unique(weights, return_inverse=True, return_counts=True)
    heavier = weights.sum() - np.cumsum(levels * counts)
    running = np.cumsum(weights * (heavier[level_of] <= top_p * weights.sum()))
    return int(np.argmax(running > draw * running[-1])) if weights.any() else -1


def reference(probs: Array, draws: Array, top_p: float) -> Expect:
    tokens = [token(row, draw, top_p) for row, draw in zip(probs, draws, strict=True)]
    return Expect(np.array(tokens, np.int64), dtype="int64", exact=True)


def whole(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Fill with a few large whole numbers and many small ones. Their sums are exact in float32."""
    return np.floor(np.exp(1.5 * rng.normal(size=shape)))


def probabilities(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.dirichlet(np.full(shape[1], 0.3), shape[0])


def case(probs: Tensor, draws: Any, top_p: float, note: str = "", **options: Any) -> Case:
    args = {"probs": probs, "draws": fixed(np.array(draws, float), "float32"), "top_p": top_p}
    return common.case(args, note, **options)


def listed(rows: list[list[float]], draws: list[float], top_p: float, note: str) -> Case:
    """Return a case for these rows. A single one is used for every draw."""
    weights = np.broadcast_to(rows, (len(draws), len(rows[0])))
    return case(fixed(weights, "float32"), draws, top_p, note)


ALMOST_ONE = 1 - 2**-24
TINY = 2.0**-70
GOOD = case(Tensor((2, 5), fill=whole), [0.5, 0.25], 0.75)

SPEC = Spec(
    reference=reference,
    tolerance="Every token must be exact. In the cases, each comparison is either between sums "
    "that float32 holds exactly, or too wide for rounding to tip.",
    cases=[
        listed([[1]], [0.5], 0.5, "one token"),
        listed([[1, 8, 2, 4, 1]], [0, 0.625, ALMOST_ONE], 0.75, "a limit met exactly"),
        listed([[2, 1, 2, 3, 2, 0]], [0, 0.875], 0.5, "ties at the cut"),
        listed([[1, 5, 2, 4, 0]], [ALMOST_ONE], 0.0, "greedy"),
        listed([[0, 4, 3, 1, 0]], [0, 0.5, ALMOST_ONE], 1.0, "weights of zero"),
        listed([[TINY, TINY * (1 + 2**-23), 0, 0, 0]], [0], 0.25, "weights one bit apart"),
        listed([[2**24, *[1] * 125, 2**24, 0]], [ALMOST_ONE], 1.0, "sums that round"),
        listed([[np.nan, 1, 3, np.nan, 0], [np.nan] * 5], [0.5, 0.5], 0.875, "NaN"),
        case(Tensor((2, 300), layout="sliced", fill=probabilities), [0.3, 0.8], 0.9),
        *(case(Tensor((1, 300), t, fill=whole), [0.5], 0.75) for t in ("float16", "bfloat16")),
        case(Tensor((1, 16411), fill=whole), [0.6875], 0.875, "a long row"),
        case(Tensor((0, 5)), [], 0.5, advisory=True),
        case(Tensor((1, 5), fill=whole), [0.5], 1.5, raises="top_p", advisory=True),
        *common.refusals(GOOD.args, "draws"),
        case(Tensor((16, 128256), fill=whole), np.arange(16) / 16, 0.875, gpu_only=True),
    ],
    trace=listed([[1, 8, 2, 4, 1], [3, 0, 1, 3, 9]], [0.625, 0.25], 0.75, ""),
    rules=Rules(max_launches=1, host_waits=False, run_time={"top_p": (0.5, 0.75)}),
)

MISTAKES = [
    Mistake(
        "Dropping the token that crosses the limit",
        {"kept = tl.where(w >= cut": "kept = tl.where(w > cut"},
        "wrong-values",
        "The cut is itself the weight of a kept token. When the model is sure of one token, "
        "that is the only one, and nothing is left to draw.",
    ),
    Mistake(
        "Not rescaling the draw",
        {"b) * mass_from(row_ptr, V, cut,": "b) * mass_from(row_ptr, V, 0.0,"},
        "wrong-values",
        "The kept weights no longer add up to the whole. Every draw past their sum lands on the "
        "last kept token, so the text is plausible and the distribution is wrong.",
    ),
    Mistake(
        "Stopping the search early",
        {"range(30, -1, -1)": "range(30, 10, -1)"},
        "wrong-values",
        "The cut is then a little low, and lets in tokens that are nearly as heavy as the last "
        "rightful one. A large vocabulary has many of those.",
    ),
    Mistake(
        "Forgetting the carry",
        {"before = carry + (": "before = ("},
        "wrong-values",
        "Each block's running total starts again from 0, so the last block nearly always wins. "
        "A test vocabulary fits one block. A real one does not.",
    ),
]


def cut_of(probs: Any, top_p: float) -> Any:
    """Return the lightest kept weight of each row, by sorting."""
    falling = probs.sort(dim=1, descending=True).values
    running = falling.cumsum(dim=1)
    last = (running <= top_p * running[:, -1:]).sum(dim=1, keepdim=True)
    return falling.gather(1, last.clamp(max=probs.shape[1] - 1))


def eager(probs: Any, draws: Any, top_p: float) -> Any:
    running = (probs * (probs >= cut_of(probs, top_p))).cumsum(dim=1)
    return (running <= draws[:, None] * running[:, -1:]).sum(dim=1).clamp(max=probs.shape[1] - 1)


def verify(outputs: list[Any], probs: Any, draws: Any, top_p: float) -> str | None:
    """At this size rounding can tip a choice, so allow each sum a thousandth of the mass."""
    (tokens,), probs, room = outputs, probs.double(), 1e-3
    if tokens.shape != draws.shape or ((tokens < 0) | (tokens >= probs.shape[1])).any():
        return "it does not name a token for each row"
    weight = probs.gather(1, tokens[:, None])
    if (weight < cut_of(probs, top_p + room)).any():
        return "it drew a token from outside the nucleus"
    running = (probs * (probs >= cut_of(probs, top_p))).cumsum(dim=1)
    past = (running.gather(1, tokens[:, None]) - draws[:, None] * running[:, -1:]) / running[:, -1:]
    right = (past >= -room) & (past <= weight / running[:, -1:] + room)
    return None if right.all() else "its token is not the one that the draw points to"


def workload(B: int, V: int) -> Workload:
    probs = Tensor((B, V), fill=lambda rng, shape: 2.0 ** rng.normal(-20, 4, shape))
    args = {"probs": probs, "draws": Tensor((B,), fill=uniform(0, 1)), "top_p": 0.9}
    return Workload(f"{B}×{V} float32", args, common.nbytes(*args.values()) + 8 * B)


BENCH = Bench(
    workloads=[workload(64, 128256), workload(256, 32000), workload(1, 128256)],
    peers=common.torch_peers(eager),
    verify=verify,
)
