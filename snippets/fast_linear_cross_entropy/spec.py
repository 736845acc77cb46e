"""How `fast_linear_cross_entropy` is judged and timed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import models, training
from triton_katas.families.common import case, nbytes, refusals
from triton_katas.families.constants import lowered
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
    integers,
    normal,
    planted,
    sum_slack,
    uniform,
    unit_roundoff,
)
from triton_katas.spec.demands import RulesWithProducts
from triton_katas.spec.usage import Call, Contract, Samples, Usage

U = unit_roundoff("float32")


def rounding(values: Array) -> float:
    """Return the unit roundoff of the narrowest format that holds these values exactly."""
    single = values.astype(np.float32)
    if not (single.view(np.uint32) & 0xFFFF).any():
        return unit_roundoff("bfloat16")
    return unit_roundoff("float16") if (single.astype(np.float16) == single).all() else U


class Head:
    """A call's arithmetic in float64, with the rows flattened. The arguments are the function's.

    Attributes:
        logs: The log-softmax, which may miss by `slacks`.
        goal: What each class's negative log-probability counts for in its row's loss.
    """

    def __init__(
        self,
        input: Array,
        weight: Array,
        target: Array,
        bias: Array | None = None,
        class_weight: Array | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        chunk_size: int | None = None,
    ) -> None:
        (V, H), labels = weight.shape, target.reshape(-1, 1)
        self.x, self.u, self.kept = input.reshape(-1, H), rounding(weight), labels != ignore_index
        product = self.x @ weight.T
        z = product if bias is None else product + bias
        z = z - z.max(1, keepdims=True)
        self.logs = z - np.log(np.exp(z).sum(1, keepdims=True))
        moved = self.u * abs(product) + sum_slack(abs(self.x) @ abs(weight).T, H)
        moved += 4 * U * (abs(np.nan_to_num(self.logs, neginf=0.0)) + 1)
        shared = (np.exp(self.logs) * moved).sum(1, keepdims=True)
        self.slacks = moved + shared + sum_slack(1.0, V)

        weights = np.ones(V) if class_weight is None else class_weight
        hard = (labels == np.arange(V)) * np.where((labels >= 0) & (labels < V), weights, np.nan)
        goal = (1 - label_smoothing) * hard + label_smoothing / V * weights
        self.goal = np.where(self.kept, goal, 0.0)
        self.divisor = np.where(self.kept, hard, 0.0).sum() if reduction == "mean" else 1.0


def reference(**args: Any) -> Expect:
    head, shape = Head(**args), args["target"].shape
    with np.errstate(invalid="ignore"):  # a mean of no rows is NaN
        losses = -(head.goal * head.logs).sum(1, where=head.goal != 0)
        slacks = (head.goal * head.slacks).sum(1) + sum_slack(losses, head.goal.shape[1])
        if args.get("reduction") == "none":
            return Expect(losses.reshape(shape), slacks.reshape(shape))
        slack = slacks.sum() + 2 * sum_slack(losses.sum(), len(losses))
        return Expect(np.asarray(losses.sum() / head.divisor), slack / head.divisor)


def gradients(dloss: Array, **args: Any) -> dict[str, Expect]:
    head, weight = Head(**args), args["weight"]
    (M, V), scale = head.goal.shape, np.reshape(dloss, (-1, 1)) / (head.divisor or 1.0)
    pull = np.exp(head.logs) * head.goal.sum(1, keepdims=True)
    dz = scale * (pull - head.goal)
    slack = abs(scale) * (pull * np.expm1(head.slacks) + 8 * U * head.goal) + 1e-37
    slack += (2 * head.u + sum_slack(1.0, max(M, V))) * abs(dz)
    if head.u == unit_roundoff("float16") and args.get("reduction") == "none":
        slack += 2.0**-25  # only then is the gradient stored at its own scale, as torch stores it
    summed = slack + 3 * head.u * abs(dz)
    expected = {
        "input": Expect(
            *((a @ b).reshape(args["input"].shape) for a, b in [(dz, weight), (slack, abs(weight))])
        ),
        "weight": Expect(dz.T @ head.x, summed.T @ abs(head.x)),
    }
    if args.get("bias") is not None:
        expected["bias"] = Expect(dz.sum(0), slack.sum(0))
    return expected


def slices(input: Big, weight: Big, target: Big, grad: Big, **rest: Any) -> Iterator[Any]:
    for rows in ends(input.shape[0], 4):
        args = {"input": input[rows], "weight": weight[:], "target": target[rows], **rest}
        yield rows, reference(**args)
        yield rows, {"input": gradients(grad[rows], **args)["input"]}


def in_one_chunk(function: Any, **args: Any) -> Any:
    return function(**args, chunk_size=len(args["input"]))


def arguments(
    rows: int | tuple[int, ...],
    H: int,
    V: int,
    dtype: str = "float32",
    layout: Any = "contiguous",
    *,
    extras: bool = False,
    spread: float = 2.0,
    targets: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Return a call with logits of this spread, a third of the rows ignored, and maybe the rest."""
    shape = (rows,) if isinstance(rows, int) else rows
    ignored = (np.s_[..., 1::3], options.get("ignore_index", -100))
    targets = targets or (planted(integers(0, V), ignored) if shape else integers(0, V))
    args = {
        "input": Tensor((*shape, H), dtype, layout),
        "weight": Tensor((V, H), dtype, layout, normal(spread / H**0.5)),
        "target": Tensor(shape, "int64", layout, targets),
    }
    if extras:
        args["bias"] = Tensor((V,), dtype, layout)
        args["class_weight"] = Tensor((V,), dtype, layout, uniform(0.25, 8))
        args["label_smoothing"] = 0.125
    return args | options


def tracked(args: dict[str, Any], *frozen: str) -> dict[str, Any]:
    fixed = {name: args[name] for name in (*frozen, "class_weight") if name in args}
    return training.tracked(args) | fixed


def backward(
    args: dict[str, Any], note: str = "", *frozen: str, scale: int = 0, **options: Any
) -> Case:
    """Return the case that checks the gradients, from this `scale` or else a random gradient."""
    shape = args["target"].shape if args.get("reduction") == "none" else ()
    fill = integers(scale, scale + 1) if scale else normal()
    dloss = Tensor(shape, args["input"].dtype, args["target"].layout, fill)
    label = f"{note}, backward" if note else "backward"
    return case(tracked(args, *frozen), label, grad=dloss, **options)


def both(args: dict[str, Any], note: str = "", **options: Any) -> list[Case]:
    return [case(args, note, **options), backward(args, note, **options)]


def eager(
    input: Any, weight: Any, target: Any, bias: Any = None, class_weight: Any = None, **options: Any
) -> Any:
    import torch.nn.functional as F

    options = {name: value for name, value in options.items() if name != "chunk_size"}
    logits = F.linear(input, weight, bias).reshape(-1, len(weight))
    loss = F.cross_entropy(logits, target.reshape(-1), class_weight, **options)
    return loss.view(target.shape) if loss.ndim else loss


def liger(input: Any, weight: Any, target: Any) -> Any:
    from liger_kernel.ops.fused_linear_cross_entropy import LigerFusedLinearCrossEntropyFunction

    return LigerFusedLinearCrossEntropyFunction.apply(input, weight, target)[0]


def sample(input: Any, weight: Any, target: Any, /, **options: Any) -> Call | None:
    """Return one of torch's samples in our parameters' names, if its target is class indices."""
    tuning = options.pop("options", None)
    if target.is_floating_point() or weight.ndim > 2 or getattr(tuning, "acc_dtype", None):
        return None
    names = {"linear_bias": "bias", "weight": "class_weight"}
    chunk_size = getattr(tuning, "batch_chunk_size", None)
    renamed = {names.get(name, name): value for name, value in options.items()}
    return (input, weight, target), renamed | {"chunk_size": chunk_size}


def behind_identity(logits: Any, target: Any, weight: Any = None, **options: Any) -> Call | None:
    """Return a sample of `cross_entropy` as the call whose layer hands its logits on."""
    import torch

    if target.is_floating_point():
        return None
    input = logits.movedim(min(1, logits.ndim - 1), -1)
    identity = torch.eye(input.shape[-1], dtype=input.dtype, device=input.device)
    return (input, identity, target), options | {"class_weight": weight}


def timed(name: str, group: str, M: int, H: int, V: int, scale: int = 1) -> list[Workload]:
    """A scale of 1 is what `loss.backward()` passes."""
    args = arguments(M, H, V, "bfloat16", targets=integers(0, V))
    size, grad = nbytes(*args.values()), Tensor((), "bfloat16", fill=integers(scale, scale + 1))
    flops = 2 * M * H * V
    name = f"{name}, {M}×{H}×{V}"
    forward, passes = models.passes(name, group, args, grad, (size, size), flops=flops)
    return [forward, replace(passes, flops=3 * flops)]


def of_model(model: models.Model) -> list[Workload]:
    """Take fewer tokens than the model's batch where eager would need over 6 GB or 18 TFLOP."""
    V, H = model.vocabulary, model.hidden
    limit = min(10**9 // V - H // 3, 3 * 10**12 // (V * H))
    M = model.tokens if model.tokens <= limit else limit // 256 * 256
    return timed(model.name, model.group, M, H, V)


STRAYS = planted(integers(0, 7), (0, 7), (2, -1), (3, 2**32))
BANNED = Tensor((100,), fill=planted(normal(), (np.s_[:64], -np.inf)))
PLAIN = arguments(2, 8, 3)
HUGE = arguments(16801, 16, 128256, "bfloat16", targets=integers(0, 128256), reduction="none")
WHOLE: dict[str, Any] = {"gpu_only": True, "slices": slices, "call": in_one_chunk}
WEIGHTED: dict[str, Any] = {"extras": True, "label_smoothing": 0.0}
HOPPER: dict[str, Any] = {"launches": ("exp_logits_kernel",), "launches_on": ("sm_90",)}
FUSED = HOPPER | {"call": lowered(TINY=0, FUSED_FROM=(1, 1), TILE=(16, 64, 16))}
LARGE = HOPPER | {"gpu_only": True}

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        "Each logit may be rounded once to the input's dtype, as `F.linear` rounds it, and so may "
        "its gradient. Those errors, and those of float32 sums, are carried through to each "
        "output. The weight's gradient may be rounded three more times, between chunks."
    ),
    cases=[
        *both(arguments(5, 8, 37)),
        *both(arguments((), 8, 16, reduction="none")),
        *both(arguments((2, 3), 8, 37, extras=True, chunk_size=4)),
        *both(arguments(5, 8, 37, layout="sliced", extras=True, reduction="none", chunk_size=2)),
        *both(arguments(5, 8, 37, "float32", "transposed", reduction="sum", ignore_index=2)),
        *both(arguments(3, 8, 100, extras=True, spread=100), "blocks", call=lowered(BLOCK=64)),
        *both(
            arguments(2, 8, 100, targets=integers(64, 100), bias=BANNED),
            "blocks of -inf",
            call=lowered(BLOCK=64),
        ),
        *both(arguments(3, 8, 200, "float16", targets=integers(-100, -99)), "every row ignored"),
        *both(arguments(5, 8, 7, targets=STRAYS, reduction="none"), "targets that are no class"),
        *both(arguments(0, 8, 7, reduction="sum")),
        backward(
            arguments(11, 8, 37, "bfloat16", chunk_size=3),
            "from 1",
            scale=1,
            call=lowered(TINY=0),
        ),
        backward(
            arguments(11, 8, 37, "bfloat16", chunk_size=2),
            "summed in float32",
            call=lowered(TINY=0),
        ),
        backward(arguments(3, 8, 7, "bfloat16", extras=True), "tiny"),
        backward(arguments(5, 8, 37), "frozen weight", "weight"),
        backward(arguments(5, 8, 37, extras=True), "frozen input", "input"),
        backward(arguments(48, 8, 1000, "float16", spread=4), "a loss scale", scale=32768),
        *both(arguments(20, 24, 150, "bfloat16", chunk_size=17), "fused", **FUSED),
        *both(arguments(5, 16, 128, "bfloat16", spread=60), "fused, losses over 100", **FUSED),
        *both(
            arguments(5, 16, 70, "bfloat16", "sliced", **WEIGHTED, reduction="none"),
            "fused",
            call=FUSED["call"],
        ),
        *both(
            arguments(5, 16, 70, "bfloat16", targets=planted(STRAYS, (0, 70)), reduction="none"),
            "fused, targets that are no class",
            call=FUSED["call"],
        ),
        case(arguments(5, 16, 70, "float16", "offset"), "fused", **FUSED),
        *refusals(PLAIN, "target"),
        *refusals(PLAIN, "weight", ("dtype", "device")),
        case(PLAIN | {"bias": Tensor((4,))}, raises="shape of bias"),
        case(PLAIN | {"reduction": "average"}, raises="reduction"),
        case(PLAIN | {"label_smoothing": 1.5}, raises="label_smoothing"),
        case(PLAIN | {"chunk_size": 0}, raises="chunk_size"),
        *both(arguments(4099, 24, 10, extras=True), gpu_only=True),
        *both(arguments(300, 72, 3000, "float16", extras=True, chunk_size=128), gpu_only=True),
        *both(arguments(300, 64, 8192, "float16", reduction="none"), gpu_only=True),
        *both(arguments(70, 64, 50257, "bfloat16", extras=True, chunk_size=8), gpu_only=True),
        *both(arguments(70, 64, 128256, "bfloat16", chunk_size=32), gpu_only=True),
        *both(arguments(300, 72, 50257, "bfloat16", chunk_size=160), **LARGE),
        *both(arguments(2200, 200, 2048, "bfloat16", spread=40, reduction="none"), **LARGE),
        *both(arguments(700, 128, 9000, "bfloat16", **WEIGHTED, chunk_size=128), **LARGE),
        case(arguments(300, 64, 16384, "float16"), **LARGE),
        *both(arguments(40000, 8, 5, "bfloat16"), gpu_only=True),
        backward(HUGE | {"label_smoothing": 0.125}, "forward", "weight", **WHOLE),
        backward(HUGE, "forward", "weight", **WHOLE),
    ],
    trace=case(arguments(4, 8, 10)),
    rules=RulesWithProducts(torch_finishes=True, operands=("input", "weight")),
)

MISTAKES = [
    Mistake(
        "Counting the padding as classes",
        {'return tl.where(cols < V, z, float("-inf")) if PADDED else z': "return z"},
        "wrong-values",
        "The padded columns hold logits of 0, which take a share of the softmax.",
    ),
    Mistake(
        "Keeping only the last chunk's gradient",
        {"add=first > 0": "add=False"},
        "wrong-gradient",
        "Every row adds to the weight's gradient. A test with one chunk cannot show this.",
    ),
    Mistake(
        "Assuming that the loss's gradient is 1",
        {"tl.load(dloss_ptr).to(tl.float32) * tl.load(owed_ptr)": "tl.load(owed_ptr)"},
        "wrong-gradient",
        "The gradients are made before it is known. Loss scaling and accumulation both change it.",
    ),
]

CONTRACT = Contract(
    usages=[
        Usage(
            "a mean, in chunks",
            "fast_linear_cross_entropy",
            eager,
            lambda n: tracked(arguments((2, n), 32, 100, chunk_size=128)),
            weights=("weight",),
        ),
        Usage(
            "each row's loss, with every option",
            "fast_linear_cross_entropy",
            eager,
            lambda n: tracked(arguments(n, 32, 96, extras=True, reduction="none")),
            weights=("weight", "bias", "class_weight"),
        ),
        Usage(
            "a large vocabulary in bfloat16",
            "fast_linear_cross_entropy",
            eager,
            lambda n: tracked(arguments(255 + n, 16, 16400, "bfloat16")),
        ),
    ],
    samples=[
        Samples(
            "nn.functional.linear_cross_entropy",
            "fast_linear_cross_entropy",
            sample,
            "probabilities as targets, a weight with more than two axes, or torch's acc_dtype",
        ),
        Samples(
            "nn.functional.cross_entropy",
            "fast_linear_cross_entropy",
            behind_identity,
            "probabilities as targets",
        ),
    ],
)

SMALL = arguments(8, 64, 256, "bfloat16", targets=integers(0, 256))
BENCH = Bench(
    workloads=[
        *(workload for model in models.MODELS for workload in of_model(model)),
        *timed("Few rows", models.EXTREMES, 64, 2048, 128256),
        *timed("Few classes", models.EXTREMES, 2**18, 256, 10),
        timed("A scaled loss", models.EXTREMES, 4096, 2048, 128256, scale=3)[1],
        models.host_time(SMALL, nbytes(*SMALL.values())),
    ],
    peers=training.peers(eager, liger),
)
