"""How `fast_cross_entropy` is judged and timed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import models, training
from triton_katas.families.common import case, nbytes, refusals
from triton_katas.families.models import EXTREMES, MODELS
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
    integers,
    normal,
    planted,
    sum_slack,
    uniform,
    unit_roundoff,
)
from triton_katas.spec.usage import Call, Contract, Samples, Usage

U = unit_roundoff("float32")


class Rows:
    """A call's terms, with the classes on the last axis. A row's loss is -sum(shares * logs)."""

    def __init__(
        self,
        input: Array,
        target: Array,
        weight: Array | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        self.axis, self.reduction = min(1, input.ndim - 1), reduction
        x = np.moveaxis(input, self.axis, -1)
        self.classes = x.shape[-1]
        weight = np.ones(self.classes) if weight is None else weight
        one_hot = target[..., None] == np.arange(self.classes)
        self.kept, known = target != ignore_index, one_hot.any(-1)
        self.spoiled = np.where(known, 1.0, np.nan)
        self.shares = weight * ((1 - label_smoothing) * one_hot + label_smoothing / self.classes)
        counts = np.where(known, (weight * one_hot).sum(-1), 1.0)
        self.divisor = counts.sum(where=self.kept) if reduction == "mean" else 1.0
        shifted = x - x.max(-1, keepdims=True)
        self.logs = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
        self.slacks = sum_slack(2.0, self.classes) + 4 * U * np.nan_to_num(-self.logs, posinf=0.0)


@np.errstate(invalid="ignore")  # a mean of no rows, and a row of only -inf, are NaN
def reference(**args: Any) -> Expect:
    rows = Rows(**args)
    terms, used = -rows.shares * rows.logs, rows.shares != 0
    loss = np.where(rows.kept, terms.sum(-1, where=used) * rows.spoiled, 0.0)
    slack = (rows.shares * rows.slacks).sum(-1) + sum_slack(loss, used.sum(-1))
    slack = np.where(rows.kept, slack, 0.0)
    if rows.reduction == "none":
        return Expect(loss, slack)
    slack = slack.sum() + sum_slack(loss.sum(), loss.size)
    return Expect(np.asarray(loss.sum() / rows.divisor), slack / rows.divisor)


@np.errstate(invalid="ignore")
def gradients(dloss: Array, **args: Any) -> dict[str, Expect]:
    rows = Rows(**args)
    scale = (dloss * rows.spoiled / (rows.divisor or 1.0))[..., None]
    pull = rows.shares.sum(-1, keepdims=True) * np.exp(rows.logs)
    value = scale * (pull - rows.shares)
    missed = pull * rows.slacks + sum_slack(pull + rows.shares, rows.kept.size) + 1e-37
    parts = (np.where(rows.kept[..., None], part, 0.0) for part in (value, abs(scale) * missed))
    value, slack = (np.moveaxis(part, -1, rows.axis) for part in parts)
    return {"input": Expect(value, slack)}


def slices(input: Big, target: Big, grad: Big, **rest: Any) -> Iterator[tuple[slice, Any]]:
    for rows in ends(input.shape[0], 4):
        args = {"input": input[rows], "target": target[rows], **rest}
        yield rows, reference(**args)
        yield rows, gradients(grad[rows], **args)


def every_third_ignored(classes: int, ignore_index: int) -> Callable[..., Array]:
    def fill(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        targets = np.array(rng.integers(0, classes, shape))
        targets.reshape(-1)[1::3] = ignore_index
        return targets

    return fill


def arguments(
    x: Tensor, targets: Any = None, weighted: bool = False, **options: Any
) -> dict[str, Any]:
    """Return a call on these logits. Unless `targets` fills them, every third row is ignored."""
    classes, shape = x.shape[min(1, len(x.shape) - 1)], x.shape[:1] + x.shape[2:]
    fill = targets or every_third_ignored(classes, options.get("ignore_index", -100))
    layout = "sliced" if x.layout == "sliced" else "contiguous"
    args = {"input": x, "target": Tensor(shape if len(x.shape) > 1 else (), "int64", layout, fill)}
    if weighted:
        args["weight"] = Tensor((classes,), x.dtype, layout, uniform(0.25, 2))
    return args | options


def logits(*shape: int, **options: Any) -> Tensor:
    return Tensor(shape, **{"fill": normal(3)} | options)


def tracked(args: dict[str, Any]) -> dict[str, Any]:
    """Return the call with a gradient for the logits. The weight can have none."""
    return args | {"input": replace(args["input"], requires_grad=True)}


def both(args: dict[str, Any], note: str = "", **options: Any) -> Case:
    shape = args["target"].shape if args.get("reduction") == "none" else ()
    dloss = Tensor(shape, args["input"].dtype, args["target"].layout)
    return case(tracked(args), f"{note}, both passes".lstrip(", "), grad=dloss, **options)


def large(x: Tensor, **options: Any) -> Case:
    return both(arguments(x, **options), gpu_only=True)


ALL = {"weighted": True, "label_smoothing": 0.2}
BANNED = logits(2, 20_003, fill=planted(normal(3), (np.s_[:, :8192], -np.inf)))
SPOILED = logits(4, 7, fill=planted(normal(3), (0, -np.inf), ((2, 1), np.nan), ((3, 6), np.inf)))
STRAYS = planted(integers(0, 7), (0, 7), (2, -1), (3, 2**32 + 1))
SMALL = arguments(logits(2, 3), weighted=True)

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        r"A row's log-softmax may miss the float64 one by $2 (8 + \sqrt{C}) \cdot 2^{-24}$ for its "
        "sum, plus four roundings, and each later sum adds its own error. A gradient inherits "
        "that as a relative error, so even the smallest probabilities are checked."
    ),
    cases=[
        both(arguments(logits(7), reduction="none")),
        both(arguments(logits(5, 37))),
        both(arguments(logits(5, 37), reduction="sum", ignore_index=2, label_smoothing=0.2)),
        both(arguments(logits(300, 8), weighted=True)),
        both(arguments(logits(9, 259, fill=normal(3, 1000)), **ALL), "logits near 1000"),
        both(arguments(logits(2, 5, 3, 4), reduction="none", **ALL)),
        both(arguments(logits(2, 131, 3, dtype="float16", layout="transposed"))),
        both(arguments(logits(5, 37, dtype="bfloat16", layout="sliced"), reduction="none", **ALL)),
        case(arguments(logits(3, 4099))),
        both(arguments(logits(2, 20_003), **ALL)),
        both(arguments(BANNED, integers(8192, 20_003)), "whole parts of -inf"),
        both(arguments(logits(5, 37), integers(-100, -99)), "every row ignored"),
        both(arguments(SPOILED, reduction="none"), "a row of -inf, a NaN and an infinity"),
        both(arguments(logits(5, 7), STRAYS, reduction="none", **ALL), "targets of no class"),
        case(arguments(logits(5, 7), STRAYS), "targets of no class"),
        both(arguments(logits(0, 7), reduction="sum")),
        both(arguments(logits(3, 7, dtype="bfloat16", layout="far"))),
        *refusals(SMALL, "target"),
        *refusals(SMALL, "weight", ("shape", "device")),
        case(SMALL | {"target": Tensor((2, 3))}, raises="probabilities"),
        case(SMALL | {"reduction": "average"}, raises="reduction"),
        case(SMALL | {"label_smoothing": 1.5}, raises="label_smoothing"),
        large(logits(300_001, 4)),
        large(logits(5501, 197, dtype="bfloat16"), reduction="none", **ALL),
        large(logits(301, 5001, layout="padded"), reduction="none"),
        large(logits(23, 50257), **ALL),
        large(logits(1, 2**20 + 8)),
        large(logits(3, 19, 128, 160, dtype="bfloat16"), reduction="none", weighted=True),
        large(logits(2, 3001, 37), reduction="none", **ALL),
        large(logits(3, 4099, 100, layout="transposed"), reduction="none"),
        training.huge(
            arguments(logits(42_751, 50_257, dtype="bfloat16"), reduction="none"),
            Tensor((42_751,), "bfloat16"),
            slices,
        ),
    ],
    trace=case(arguments(logits(4, 10))),
    rules=Rules(
        host_waits=False,
        timing=False,
        too_large=lambda input, **_: input.size if input.shape[-1] > 1000 else None,
    ),
)

MISTAKES = [
    Mistake(
        "Dividing a weighted loss by the number of rows",
        {"tl.sum(weight), REDUCTION": "tl.sum(kept.to(tl.float32)), REDUCTION"},
        "wrong-values",
        "With class weights, the mean divides by the sum of the targets' weights.",
    ),
    Mistake(
        "Trusting the target",
        {'target * stride_c, known, float("nan")': 'target * stride_c, kept, float("nan")'},
        "out-of-bounds",
        "A target past the last class reads the next row's logits, and the loss looks plausible.",
    ),
    Mistake(
        "Forgetting the peeled head",
        {"gradient(x, head + c,": "gradient(x, c,"},
        "wrong-gradient",
        "The aligned blocks start a few classes into the row, so the 1 is taken from the wrong "
        "class. An aligned vocabulary hides it.",
    ),
]


def eager(**args: Any) -> Any:
    import torch

    return torch.nn.functional.cross_entropy(**args)


def liger(input: Any, target: Any) -> Any:
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    return LigerCrossEntropyFunction.apply(input, target, None)[0]


def usage(name: str, shape: Callable[[int], tuple[int, ...]], **options: Any) -> Usage:
    def args(length: int) -> dict[str, Any]:
        return tracked(arguments(logits(*shape(length)), **options))

    weights = ("weight",) if options.get("weighted") else ()
    return Usage(name, "fast_cross_entropy", eager, args, weights)


def with_indices(input: Any, target: Any, **options: Any) -> Call | None:
    return None if target.is_floating_point() else ((input, target), options)


CONTRACT = Contract(
    usages=[
        usage("An odd vocabulary", lambda length: (length, 1031)),
        usage("Pixels, weighted and smoothed", lambda n: (n, 5, 3, 4), reduction="none", **ALL),
    ],
    samples=[
        Samples(
            "nn.functional.cross_entropy",
            "fast_cross_entropy",
            with_indices,
            "probabilities as targets",
        )
    ],
)

PEERS = training.peers(eager, liger)


def plain(*shape: int) -> dict[str, Any]:
    return arguments(logits(*shape, dtype="bfloat16"), integers(0, shape[1]))


def timed(name: str, group: str, *shape: int) -> list[Workload]:
    args, one = plain(*shape), Tensor((), "bfloat16", fill=integers(1, 2))
    label = f"{name}, {'×'.join(map(str, shape))}"
    moved = (nbytes(*args.values()), nbytes(args["input"]))
    peers = None if len(shape) == 2 else PEERS[:2]  # Liger takes only matrices
    return models.passes(label, group, args, one, moved, peers=peers)


BENCH = Bench(
    workloads=[
        *(
            workload
            for m in MODELS  # with as many tokens as make 2**28 logits
            for workload in timed(
                m.name, m.group, min(m.tokens, 2**28 // m.vocabulary), m.vocabulary
            )
        ),
        *timed("Short rows", EXTREMES, 2**20, 8),
        *timed("One row", EXTREMES, 1, 2**25),
        *timed("Image classes", EXTREMES, 4096, 1000),
        *timed("Pixels", EXTREMES, 16, 19, 256, 512),
        models.host_time(plain(8, 1024), nbytes(*plain(8, 1024).values())),
    ],
    peers=PEERS,
)
