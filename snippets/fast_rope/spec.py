"""How `fast_rope` is judged and timed."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common, models, training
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
    sum_slack,
    uniform,
    unit_roundoff,
)
from triton_katas.spec.usage import Contract, Usage

Shape = tuple[int, int, int, int, int]  # B, the heads of q, those of k, L, D


def rotate_half(x: Array) -> Array:
    first, second = np.split(x, 2, axis=-1)
    return np.concatenate([-second, first], axis=-1)


def added(along: Array, across: Array) -> Expect:
    return Expect(along + across, 2 * unit_roundoff("float32") * (abs(along) + abs(across)))


def reference(q: Array, k: Array, cos: Array, sin: Array, unsqueeze_dim: int) -> tuple[Expect, ...]:
    cos, sin = np.expand_dims(cos, unsqueeze_dim), np.expand_dims(sin, unsqueeze_dim)
    return tuple(added(x * cos, rotate_half(x) * sin) for x in (q, k))


def gradients(
    grad: tuple[Array, Array], q: Array, k: Array, cos: Array, sin: Array, unsqueeze_dim: int
) -> dict[str, Expect]:
    shape = cos.shape
    cos, sin = np.expand_dims(cos, unsqueeze_dim), np.expand_dims(sin, unsqueeze_dim)
    padded = (1,) * (q.ndim - cos.ndim) + cos.shape
    shared = tuple(axis for axis, size in enumerate(padded) if size == 1)

    def summed(*inputs: Array) -> Expect:
        terms = [x * dout for x, dout in zip(inputs, grad, strict=True)]
        total = sum(term.sum(shared) for term in terms).reshape(shape)
        size = sum(abs(term).sum(shared) for term in terms).reshape(shape)
        return Expect(total, sum_slack(size, (q.size + k.size) // max(1, cos.size)))

    dq, dk = (added(dout * cos, -rotate_half(dout * sin)) for dout in grad)
    return {"q": dq, "k": dk, "cos": summed(q, k), "sin": summed(rotate_half(q), rotate_half(k))}


def sequences(
    q: Big, k: Big, cos: Big, sin: Big, unsqueeze_dim: int, grad: tuple[Big, Big]
) -> Iterator[tuple[slice, Any]]:
    for part in ends(q.shape[0], 1):
        args = (q[part], k[part], cos[:], sin[:], unsqueeze_dim)
        yield part, reference(*args)
        yield part, gradients((grad[0][part], grad[1][part]), *args)


def operands(
    shape: Shape,
    dtype: str = "float32",
    layout: Any = "contiguous",
    unsqueeze_dim: int = 1,
    batch: int = 1,
    tracked: tuple[str, ...] = ("q", "k"),
) -> dict[str, Any]:
    B, *heads, L, D = shape
    q, k = (
        Tensor((B, H, L, D) if unsqueeze_dim == 1 else (B, L, H, D), dtype, layout) for H in heads
    )
    table = Tensor((batch, L, D), dtype, fill=uniform(-1, 1))
    tensors = {"q": q, "k": k, "cos": table, "sin": table}
    args = {name: replace(x, requires_grad=name in tracked) for name, x in tensors.items()}
    return args | {"unsqueeze_dim": unsqueeze_dim}


def tables(args: dict[str, Any], **changes: Any) -> dict[str, Any]:
    return args | {name: replace(args[name], **changes) for name in ("cos", "sin")}


def both(args: dict[str, Any], layout: Any = "contiguous", note: str = "", **options: Any) -> Case:
    """Return the case that checks both passes, from gradients of this layout."""
    grad = tuple(Tensor(args[name].shape, args[name].dtype, layout) for name in ("q", "k"))
    return common.case(args, note or f"from {layout} gradients", grad=grad, **options)


def eager(q: Any, k: Any, cos: Any, sin: Any, unsqueeze_dim: int = 1) -> Any:
    import torch

    def turned(x: Any) -> Any:
        first, second = x.chunk(2, dim=-1)
        across = torch.cat((-second, first), dim=-1)
        return x * cos.unsqueeze(unsqueeze_dim) + across * sin.unsqueeze(unsqueeze_dim)

    return turned(q), turned(k)


def liger(q: Any, k: Any, cos: Any, sin: Any, unsqueeze_dim: int) -> Any:
    from liger_kernel.ops.rope import LigerRopeFunction

    turned = LigerRopeFunction.apply(q.transpose(1, 2), k.transpose(1, 2), cos, sin)
    return tuple(x.transpose(1, 2) for x in turned)


def as_attention_has_them(q: Any, k: Any, cos: Any, sin: Any, **_: Any) -> dict[str, Any]:
    return {"q": q.transpose(1, 2), "k": k.transpose(1, 2), "cos": cos, "sin": sin}


def real_angles(cos: Any, sin: Any, **args: Any) -> dict[str, Any]:
    """Return tables that only turn, as Liger does so in place at each call, with equal halves."""
    angles = (cos.detach().float() * np.pi).chunk(2, dim=-1)[0].repeat(1, 1, 2)
    return args | {"cos": angles.cos().to(cos), "sin": angles.sin().to(sin)}


SHAPE = (2, 3, 2, 5, 8)
GOOD = operands(SHAPE)
EVERY = ("q", "k", "cos", "sin")
PACKED = {"q": Tensor((7, 3, 8)), "k": Tensor((7, 1, 8))}

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance="Each of the two products may be rounded to float32, and so may their sum, before "
    "one rounding to the result's dtype. A table's gradient is a float32 sum over the heads.",
    cases=[
        both(operands((1, 1, 1, 1, 2))),
        both(GOOD),
        both(operands((2, 5, 1, 7, 96), "bfloat16", unsqueeze_dim=2, batch=2)),
        both(operands((1, 2, 2, 3, 20), "float16", "padded"), "broadcast"),
        both(tables(operands(SHAPE, layout="sliced"), layout="sliced"), "transposed"),
        both(tables(operands(SHAPE, layout="transposed"), dtype="bfloat16")),
        both(operands(SHAPE, tracked=EVERY), note="gradients for the tables"),
        both(operands(SHAPE, batch=2, tracked=("k", "sin")), note="gradients for k and sin"),
        common.case(tables(GOOD | PACKED, shape=(7, 8)), "packed tokens"),
        common.case(tables(GOOD, shape=(5, 8)) | {"unsqueeze_dim": 0}),
        both(operands((2, 3, 2, 0, 8))),
        both(operands((3, 2, 1, 2, 8), "float16", "far")),
        *common.refusals(GOOD, "k", ("shape", "device")),
        common.case(tables(GOOD, shape=(1, 5, 4)), raises="shape"),
        common.case(tables(GOOD, dtype="int64"), raises="dtype"),
        common.case(operands((1, 1, 1, 2, 7)), raises="even"),
        common.case(GOOD | {"unsqueeze_dim": 3}, raises="unsqueeze_dim"),
        *(
            both(operands(shape, dtype, layout, dim, shape[0]), gpu_only=True)
            for shape, dtype, layout, dim in (
                ((2, 32, 8, 131, 128), "bfloat16", "contiguous", 2),
                ((3, 7, 7, 257, 72), "float16", "padded", 1),
                ((1, 3, 1, 1031, 80), "float32", "offset", 2),
                ((65, 16, 2, 1, 256), "bfloat16", "contiguous", 1),
            )
        ),
        both(operands((4700, 7, 1, 521, 128), "bfloat16"), gpu_only=True, slices=sequences),
    ],
    trace=both(GOOD),
    rules=Rules(max_launches=1, backward_launches=1, uncopied=EVERY),
)

MISTAKES = [
    Mistake(
        "One half of the table for both",
        {"x2 * cos2 + x1 * sin2": "x2 * cos1 + x1 * sin1"},
        "wrong-values",
        "Llama's tables repeat their first half, but nothing in the function asks for that.",
    ),
    Mistake(
        "Turning the gradient back by negating the sine",
        {"sin1, sin2 = -sin2, -sin1": "sin1, sin2 = -sin1, -sin2"},
        "wrong-gradient",
        "That is the transpose only while the table's halves are equal.",
    ),
    Mistake(
        "Keeping the stride of an axis of one",
        {"step if size > 1 else 0": "step"},
        "out-of-bounds",
        "One table serves the whole batch only if stepping along the batch stays on it.",
    ),
]


def projected(length: int, D: int, **options: Any) -> dict[str, Any]:
    return operands((2, 3, 1, length, D), unsqueeze_dim=2, **options)


CONTRACT = Contract(
    usages=[
        Usage(
            "Llama's attention",
            "fast_rope",
            eager,
            functools.partial(projected, D=16),
            weights=("cos", "sin"),
            setup=as_attention_has_them,
        ),
        Usage(
            "Learned tables, one for each sequence",
            "fast_rope",
            eager,
            functools.partial(projected, D=12, batch=2, tracked=EVERY),
        ),
    ],
)


def inputs(shape: Shape, batch: int = 1) -> tuple[dict[str, Any], int]:
    """Return the arguments, and the bytes that a pass moves.

    They are (B, L, H, D), so that the incoming gradients lie as attention's do, like the inputs.
    """
    args = operands(shape, "bfloat16", unsqueeze_dim=2, batch=batch, tracked=())
    return args, common.nbytes(*args.values(), args["q"], args["k"])


def timed(name: str, group: str, shape: Shape, batch: int = 1) -> list[Workload]:
    (args, moved), (B, q_heads, k_heads, L, D) = inputs(shape, batch), shape
    label = f"{name}, {B}×{L} tokens, {q_heads} and {k_heads} heads of {D}"
    grad = (args["q"], args["k"])
    return models.passes(label, group, args, grad, (moved, moved), setup=real_angles)


def of_model(model: models.Model) -> list[Workload]:
    shape = (model.batch, model.heads, model.kv_heads, model.length, model.head_size)
    return timed(model.name, model.group, shape)


BENCH = Bench(
    workloads=[
        *(workload for model in models.MODELS for workload in of_model(model)),
        *timed("Decoding", models.EXTREMES, (64, 32, 8, 1, 128), 64),
        *timed("A long context", models.EXTREMES, (1, 8, 1, 2**17, 128)),
        *timed("Narrow heads", models.EXTREMES, (1, 1, 1, 2**20, 8)),
        *timed("Images", models.EXTREMES, (16, 16, 16, 729, 72), 16),
        models.host_time(*inputs((1, 32, 8, 1, 128)), setup=real_angles),
    ],
    peers=training.peers(eager, liger),
)
