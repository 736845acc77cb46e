"""How `cross_entropy` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import training
from triton_katas.families.common import case, nbytes, refusals
from triton_katas.families.constants import lowered
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Waste,
    Workload,
    ends,
    integers,
    normal,
    planted,
    sum_slack,
    unit_roundoff,
)

U = unit_roundoff("float32")


def log_softmax(x: Array) -> tuple[Array, Array]:
    """Return the log-softmax of each row, and the absolute error allowed to it."""
    top = x.max(1, keepdims=True)
    logs = x - top - np.log(np.exp(x - top).sum(1, keepdims=True))
    sizes = np.nan_to_num(abs(logs), posinf=0.0) + abs(top)
    return logs, sum_slack(1.0, x.shape[1]) + 4 * U * sizes


def labels(x: Array, target: Array, ignore_index: int) -> tuple[Array, Array, Array]:
    """Return the one-hot targets; which rows count; and 1 for each row, or NaN for no class."""
    one_hot = target[:, None] == np.arange(x.shape[1])
    return one_hot, target != ignore_index, np.where(one_hot.any(1), 1.0, np.nan)


def reference(input: Array, target: Array, ignore_index: int, reduction: str) -> Expect:
    one_hot, kept, known = labels(input, target, ignore_index)
    with np.errstate(invalid="ignore"):  # a mean of no rows, and a row of only -inf, are NaN
        logs, slacks = log_softmax(input)
        loss = np.where(kept, -logs.sum(1, where=one_hot) * known, 0.0)
        slack = np.where(kept, slacks.sum(1, where=one_hot), 0.0)
        if reduction == "none":
            return Expect(loss, slack)
        divisor = kept.sum() if reduction == "mean" else 1
        slack = slack.sum() + sum_slack(loss.sum(), len(loss))
        return Expect(np.asarray(loss.sum() / divisor), slack / divisor)


def gradients(
    dloss: Array, input: Array, target: Array, ignore_index: int, reduction: str
) -> dict[str, Expect]:
    one_hot, kept, known = labels(input, target, ignore_index)
    with np.errstate(invalid="ignore"):
        logs, slacks = log_softmax(input)
    scale = (dloss * known / (max(kept.sum(), 1) if reduction == "mean" else 1))[:, None]
    value = np.where(kept[:, None], scale * (np.exp(logs) - one_hot), 0.0)
    slack = np.where(kept[:, None], abs(scale) * (np.exp(logs) * slacks + 1e-37), 0.0)
    return {"input": Expect(value, slack + 8 * U * abs(value))}


def slices(input: Big, target: Big, grad: Big, **rest: Any) -> Iterator[tuple[slice, Any]]:
    for rows in ends(input.shape[0], 4):
        yield rows, reference(input[rows], target[rows], **rest)
        yield rows, gradients(grad[rows], input[rows], target[rows], **rest)


def arguments(
    M: int,
    V: int,
    reduction: str = "mean",
    ignore_index: int = -100,
    targets: Any = None,
    **logits: Any,
) -> dict[str, Any]:
    """Return a call in which every third row, from the second, is ignored."""
    targets = targets or planted(integers(0, V), (np.s_[1::3], ignore_index))
    return {
        "input": Tensor((M, V), **{"fill": normal(3)} | logits),
        "target": Tensor((M,), "int64", "sliced" if "layout" in logits else "contiguous", targets),
        "ignore_index": ignore_index,
        "reduction": reduction,
    }


def both(args: dict[str, Any], note: str = "", **options: Any) -> list[Case]:
    shape = args["target"].shape if args["reduction"] == "none" else ()
    dloss = Tensor(shape, args["input"].dtype, args["target"].layout)
    return training.both_passes(args, dloss, note, **options)


def eager(**args: Any) -> Any:
    import torch

    return torch.nn.functional.cross_entropy(**args)


def liger(input: Any, target: Any, ignore_index: int, reduction: str) -> Any:
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    options = (None, ignore_index, 0.0, 0.0, reduction)
    return LigerCrossEntropyFunction.apply(input, target, *options)[0]


def timed(M: int, V: int) -> list[Workload]:
    """Liger makes the gradient in its forward pass, so only both passes together compare."""
    args = arguments(M, V, targets=integers(0, V), dtype="bfloat16")
    name, size = f"{M}×{V} bfloat16", nbytes(args["input"])
    one = Tensor((), "bfloat16", fill=integers(1, 2))
    both_ways = training.tracked(args)
    return [
        Workload(f"{name}, forward", args, size),
        Workload(f"{name}, both passes", both_ways, 2 * size, grad=one, both_passes=True),
    ]


BANNED = planted(normal(3), (np.s_[:, :8192], -np.inf))
EMPTY_ROW = planted(normal(3), (np.s_[:2], -np.inf))
STRAYS = planted(integers(0, 7), (0, 7), (2, -1))

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        r"A row's log-softmax may miss the float64 one by $(8 + \sqrt{V}) \cdot 2^{-24}$ for its "
        "sum, plus four roundings at the size of its largest logit and of itself. A gradient "
        "inherits that as a relative error, so even the smallest probabilities are checked."
    ),
    cases=[
        *both(arguments(1, 1)),
        *both(arguments(5, 7, "none")),
        *both(arguments(5, 37)),
        *both(arguments(5, 37, "sum", ignore_index=2)),
        *both(arguments(3, 8209)),
        *both(arguments(4, 37, fill=normal(300)), "logits in the hundreds"),
        *both(
            arguments(2, 8209, targets=integers(8192, 8209), fill=BANNED), "8192 classes at -inf"
        ),
        *both(arguments(3, 7, targets=integers(-100, -99)), "every row ignored"),
        case(arguments(37, 5), "with BLOCK = 16", call=lowered(BLOCK=16)),
        case(arguments(3, 7, "none", fill=EMPTY_ROW), "rows of only -inf", advisory=True),
        *both(arguments(3, 7, "none", targets=STRAYS), "targets that are no class"),
        *both(arguments(5, 37, "none", dtype="float16", layout="transposed")),
        *both(arguments(5, 37, dtype="bfloat16", layout="sliced")),
        *both(arguments(0, 7, "sum"), advisory=True),
        *both(arguments(3, 7, dtype="bfloat16", layout="far"), advisory=True),
        *refusals(arguments(2, 3), "target"),
        case(arguments(2, 3, "average"), raises="reduction", advisory=True),
        *both(arguments(4099, 37), gpu_only=True),
        *both(arguments(37, 50257, dtype="bfloat16"), gpu_only=True),
        training.huge(
            arguments(16801, 128256, "none", dtype="bfloat16"), Tensor((16801,), "bfloat16"), slices
        ),
    ],
    trace=case(arguments(4, 10)),
    trace_constants={"BLOCK": 4},
    rules=Rules(too_large=lambda input, **_: input.size if input.shape[1] > 1000 else None),
)

MISTAKES = [
    Mistake(
        "Counting ignored rows in the mean",
        {"tl.sum(count, axis=0).to(tl.float32)": "tl.cast(M, tl.float32)"},
        "wrong-values",
        "The loss and its gradient then shrink with the amount of padding in the batch.",
    ),
    Mistake(
        "Looking up an ignored target",
        {', (target >= 0) & (target < V), float("nan"))\n    loss': ")\n    loss"},
        "out-of-bounds",
        "The result is thrown away, but the load at column −100 has already happened.",
    ),
    Mistake(
        "Starting the maximum at minus infinity",
        {"top = LOWEST": 'top = float("-inf")'},
        "wrong-values",
        "If a whole block of classes is banned with `-inf`, the first step computes "
        "`-inf - -inf`, which is NaN, and the sum never recovers.",
    ),
    Mistake(
        "Assuming that the loss's gradient is 1",
        {"tl.load(dloss_ptr + row * stride_dloss).to(tl.float32)": "tl.full((), 1, tl.float32)"},
        "wrong-gradient",
        "It is 1 after a bare `loss.backward()`. Loss scaling and gradient accumulation both "
        "multiply it.",
    ),
    Mistake(
        "Summing one block of losses",
        {"for start in range(0, M, BLOCK):": "for start in range(0, 1):"},
        "wrong-values",
        "A batch may have more rows than a block. The mean of the first block looks plausible.",
    ),
]

BUGS = [
    Bug(
        "Starting the maximum at minus infinity",
        "NaN when most tokens are banned",
        "We ban tokens by setting their logits to `-inf`, and that works. But if we allow only our "
        "special tokens, at the end of the vocabulary, the loss is NaN. The target is allowed.",
        "Run the loop's first step by hand, on a block in which every logit is banned.",
    ),
    Bug(
        "Assuming that the loss's gradient is 1",
        "Accumulation blows up the gradients",
        "Loss and gradients matched torch's until we began to accumulate over eight batches, each "
        "with `(loss / 8).backward()`. Now the gradients are eight times too large.",
        "The division happens outside this file. By what route should the kernels hear of it?",
    ),
]

WASTES = [
    Waste(
        "Twice the traffic of the logits",
        "The logits are our largest tensor, and the loss is one number. Yet the profiler says that "
        "the forward kernel loads twice as many bytes as the logits have.",
        "A sum of `exp(x - old)` becomes a sum of `exp(x - new)` with one multiplication.",
        "One loop found the maximum, and a second read the row again for the sum. Keep both in one "
        "loop, and rescale the sum whenever the maximum rises.",
        {
            "new_top = tl.maximum(top, tl.max(x, axis=0))\n": (
                "top = tl.maximum(top, tl.max(x, axis=0))\n"
                "    for start in range(0, tl.where(ignored, 0, V), BLOCK):\n"
                "        cols = start + tl.arange(0, BLOCK).to(tl.int64)\n"
                '        x = tl.load(x_ptr + cols * stride_xv, cols < V, float("-inf"))'
                ".to(tl.float32)\n"
            ),
            "total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), axis=0)": (
                "total += tl.sum(tl.exp(x - top), axis=0)"
            ),
            "        top = new_top\n": "",
        },
        par={"bytes_read": 1.05},
    ),
]

BENCH = Bench(
    workloads=[*timed(4096, 128256), timed(4096, 50257)[0]], peers=training.peers(eager, liger)
)
