"""How `fast_softmax` is judged and timed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common, models, softmax, training
from triton_katas.families.models import EXTREMES, MODELS, Model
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
    ends,
    normal,
    planted,
    sum_slack,
    unit_roundoff,
)
from triton_katas.spec.usage import Contract, Samples, Usage

U = unit_roundoff("float32")


def reference(input: Array, dim: int, log: bool = False, dtype: str | None = None) -> Expect:
    if not log:
        return replace(softmax.reference(input, dim), dtype=dtype)
    with np.errstate(invalid="ignore"):  # a row with no finite maximum is meant to give NaN
        shifted = input - input.max(dim, keepdims=True)
        logs = shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))
    return Expect(logs, sum_slack(2.0, input.shape[dim]) + 4 * U * abs(logs), dtype)


@np.errstate(invalid="ignore")  # a logit of -inf has no bound, and a row with a NaN no gradient
def gradients(
    dy: Array, input: Array, dim: int, log: bool = False, dtype: str | None = None
) -> dict[str, Expect]:
    """The backward pass reads the stored output, so it inherits that output's error."""
    y = reference(input, dim, log)
    rounding, terms = y.bound(dtype or "float32"), input.shape[dim]
    if log:
        p, total = np.exp(y.value), dy.sum(dim, keepdims=True)
        missed = sum_slack(abs(dy).sum(dim, keepdims=True), terms)
        drift = np.expm1(rounding + 4 * U * (1 + abs(y.value)))
        return {"input": Expect(dy - p * total, p * (missed + abs(total) * drift) + U * abs(dy))}
    gap = dy - (y.value * dy).sum(dim, keepdims=True)
    missed = ((rounding + sum_slack(y.value, terms)) * abs(dy)).sum(dim, keepdims=True)
    return {"input": Expect(y.value * gap, 2 * rounding * abs(gap) + (y.value + rounding) * missed)}


def slices(input: Big, grad: Big, **rest: Any) -> Iterator[tuple[slice, Any]]:
    for rows in ends(input.shape[0], 2):
        yield rows, reference(input[rows], **rest)
        yield rows, gradients(grad[rows], input[rows], **rest)


def either(launcher: Any, input: Any, dim: int, log: bool, dtype: str) -> Any:
    """Call the launcher, or its neighbour in the file, with the dtype of this name."""
    import torch

    function = launcher.__globals__["fast_log_softmax"] if log else launcher
    return function(input, dim, getattr(torch, dtype))


def both(x: Tensor, dim: int = -1, log: bool = False, dtype: str = "", **more: Any) -> Case:
    """Return a case that checks both passes. The result has `dtype`, or else that of `x`."""
    args = {"input": x, "dim": dim, "log": log, "dtype": dtype or x.dtype}
    return training.backward(args, Tensor(x.shape, args["dtype"], x.layout), call=either, **more)


def large(shape: tuple[int, ...], dtype: str = "float32", **options: Any) -> Case:
    return both(Tensor(shape, dtype, fill=normal(3)), gpu_only=True, **options)


def huge(shape: tuple[int, ...], dim: int) -> Case:
    x = Tensor(shape, "bfloat16")
    args = {"input": x, "dim": dim, "log": False, "dtype": x.dtype}
    return replace(training.huge(args, x, slices), call=either)


BANNED = planted(normal(1, -200), (np.s_[0, :-99], -np.inf), (np.s_[1, 99:], -np.inf))
SPOILED = planted(normal(), (0, -np.inf), ((2, 5), np.nan), ((3, 36), np.inf), ((4, 0), -np.inf))
ONE = softmax.CASES.one

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        f"{softmax.TOLERANCE} A log-softmax may miss by the error of its sum, and four roundings. "
        "A gradient inherits the error of the stored output, and adds that of its own sum."
    ),
    cases=[
        ONE((1, 1)),
        both(Tensor((5, 37))),
        both(Tensor((5, 37)), log=True),
        ONE((3, 37), fill=normal(1, 1000), note="logits near 1000"),
        ONE((5, 37), fill=SPOILED, note="a row of -inf, a NaN and an infinity"),
        both(Tensor((5, 37), fill=SPOILED), log=True, note="the same"),
        both(Tensor((300, 8), "bfloat16")),
        both(Tensor((9, 515), "float16"), dtype="float32"),
        both(Tensor((3, 45), layout="sliced"), log=True),
        both(Tensor((2, 70, 37)), 1),
        both(Tensor((1100, 19)), 0, log=True),
        both(Tensor((2, 40_003), fill=BANNED), note="whole parts of -inf"),
        *softmax.CASES.other_axes(),
        ONE((0, 3)),
        ONE((3, 0)),
        ONE((3, 5), "float16", "far"),
        ONE((2, 3), "int64", raises="dtype"),
        common.case({"input": Tensor((2, 3)), "dim": 2}, raises="dim"),
        large((110_001, 10), log=True),
        large((1901, 577), "float16"),
        large((301, 4096), "bfloat16"),
        large((101, 33_001), log=True),
        large((1, 2**22 + 77)),
        large((3, 21, 20_008), "bfloat16", dim=1),
        large((1100, 3099), dim=0),
        large((70_001, 24), dim=0, log=True),
        ONE((3, 515), "bfloat16", "offset"),
        both(Tensor((5, 40_003), "float64"), gpu_only=True),
        huge((42_751, 50_257), -1),
        huge((16_411, 128, 1024), 1),
    ],
    trace=ONE((5, 6)),
    rules=Rules(max_launches=2, host_waits=False, timing=False),
)

MISTAKES = [
    Mistake(
        "No guard for a part of only -inf",
        {'tl.where(top == float("-inf"), 0.0, top)': "top"},
        "wrong-values",
        "A long mask makes whole blocks of `-inf`. Their sum becomes NaN, and spoils the row.",
    ),
    Mistake(
        "Not rescaling the sum",
        {"total *= tl.exp2((top - finite(new_top)) * LOG2_E)": "pass"},
        "wrong-values",
        "Earlier blocks stay measured against an older, smaller maximum, and count for too much.",
    ),
    Mistake(
        "One backward formula for both functions",
        {"dy if LOG else x * dy": "x * dy"},
        "wrong-gradient",
        "The log-softmax's gradient needs the plain sum of the incoming one.",
    ),
]


def in_torch(name: str) -> Callable[..., Any]:
    def call(input: Any, dim: int) -> Any:
        return getattr(input, name)(dim)

    return call


def usage(name: str, op: str, shape: Callable[[int], tuple[int, ...]], dim: int) -> Usage:
    def args(length: int) -> dict[str, Any]:
        return {"input": Tensor(shape(length), requires_grad=True), "dim": dim}

    return Usage(name, f"fast_{op}", in_torch(op), args)


CONTRACT = Contract(
    usages=[
        usage("A router's scores", "softmax", lambda length: (2, length, 8), -1),
        usage("An odd vocabulary", "log_softmax", lambda length: (length, 601), -1),
        usage("Classes before pixels", "softmax", lambda length: (length, 5, 24), 1),
    ],
    samples=[Samples("softmax", "fast_softmax"), Samples("log_softmax", "fast_log_softmax")],
)


def timed(name: str, group: str, shape: tuple[int, ...], dim: int = -1) -> list[Workload]:
    x = Tensor(shape, "bfloat16")
    size, label = common.nbytes(x), f"{name}, {'×'.join(map(str, shape))}"
    peers = None if dim == -1 else softmax.PEERS[:2]  # Liger takes only the last axis
    moved = (2 * size, 3 * size)
    return models.passes(label, group, {"input": x, "dim": dim}, x, moved, peers=peers)


def of_model(model: Model, logits: bool) -> list[Workload]:
    """Time a model's logits or its attention scores, in as many rows as make 2**28 elements."""
    width, kind = (model.vocabulary, "logits") if logits else (model.length, "scores")
    rows = model.tokens * (1 if logits else model.heads)
    return timed(f"{model.name} {kind}", model.group, (min(rows, 2**28 // width), width))


SMALL = Tensor((8, 1024), "bfloat16")
BENCH = Bench(
    workloads=[
        *(w for i, model in enumerate(MODELS) for w in of_model(model, i in (0, 1, 5, 7))),
        *timed("Short rows", EXTREMES, (2**20, 8)),
        *timed("One row", EXTREMES, (1, 2**25)),
        *timed("Sampling", EXTREMES, (16, 128256)),
        *timed("Along the middle axis", EXTREMES, (16, 21, 2**17), 1),
        models.host_time({"input": SMALL, "dim": -1}, 2 * common.nbytes(SMALL)),
    ],
    peers=softmax.PEERS,
)
