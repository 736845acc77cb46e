"""How `fast_attention` is judged and timed."""

from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import attention, common, masked_attention, models, training
from triton_katas.families.attention import Sizes, operands
from triton_katas.spec import (
    Bench,
    Case,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    integers,
    normal,
    planted,
)
from triton_katas.spec.usage import Call, Contract, Samples, Usage

HOLES = planted(normal(), (np.s_[..., 1, :], -np.inf), (np.s_[..., ::3], -np.inf))
SPARSE = planted(integers(0, 2), (np.s_[..., 1, :], 0))
LARGE, LOW = (normal(20), normal(20)), (normal(1, 8), normal(1, -8))
NAN_QUERY = (planted(normal(), ((0, 0, 1, 2), np.nan)), normal())
GPU: dict[str, Any] = {"gpu_only": True}
SLICED = GPU | {"slices": masked_attention.in_slices}
SPLIT = ("fast_attention_kernel", "merge_kernel")


def shaped(*shapes: tuple[int, ...], dtype: str = "float32", **options: Any) -> dict[str, Any]:
    """Return the arguments for a query, a key and a value of these shapes."""
    return dict(zip(attention.INPUTS, (Tensor(s, dtype) for s in shapes), strict=True)) | options


def flags(*shape: int) -> dict[str, Tensor]:
    """Return a boolean mask. If it has several rows, one of them hides every key."""
    return {"attn_mask": Tensor(shape, "bool", fill=SPARSE if shape[-2] > 1 else integers(0, 2))}


def bias(*shape: int, dtype: str = "float32") -> dict[str, Tensor]:
    """Return an additive mask that hides one row, and every third key."""
    return {"attn_mask": Tensor(shape, dtype, fill=HOLES)}


def both(
    args: dict[str, Any], note: str = "", *, only: str = "", layout: Any = "contiguous", **more: Any
) -> Case:
    """Return the case that checks the output and every gradient, or `only` one."""
    q, k, v = (args[name].shape for name in attention.INPUTS)
    leading = q[:-2] if args.get("enable_gqa") else np.broadcast_shapes(q[:-2], k[:-2], v[:-2])
    grad = Tensor((*leading, q[-2], v[-1]), args["query"].dtype, layout)
    case = training.backward(args, grad, f"only for {only}" if only else note, **more)
    return replace(case, args=args | {only: case.args[only]}) if only else case


def paths(D: int, dtype: str) -> list[Case]:
    """Return a case for each of the plan's tiles at this head size, with ragged lengths."""
    return [
        both(operands((1, 4, 2, 131, 197, D), dtype, True), **GPU),
        both(operands((4096 // D + 1, 4, 2, 521, 531, D), dtype, True), **SLICED),
        common.case(operands((2, 8, 2, 1, 2503, D), dtype), launches=SPLIT, **GPU),
    ]


GOOD = operands((2, 2, 2, 3, 5, 16))
CASES = [
    both(shaped((1, 1), (1, 1), (1, 1))),
    common.case(operands((1, 1, 1, 5, 70, 16))),
    both(operands((2, 4, 2, 3, 17, 7)) | {"scale": -0.7}, layout="broadcast"),
    both(operands((1, 1, 1, 37, 35, 16), causal=True)),
    both(operands((1, 1, 1, 35, 67, 16), causal=True, fills=LOW), "every score under -100"),
    both(shaped((2, 3, 8), (2, 1, 19, 8), (19, 24)) | bias(3, 19)),
    both(shaped(*[(2, 1, 2, 4, 8)] * 3) | flags(2, 1, 1, 4, 4)),
    both(operands((1, 2, 1, 9, 18, 16), layouts=("transposed", "padded", "sliced"))),
    both(operands((1, 2, 1, 5, 70, 96), "bfloat16") | flags(1, 1, 1, 70)),
    both(operands((1, 1, 1, 3, 17, 200), "float16", True)),
    both(operands((1, 4, 2, 1, 9, 16)) | flags(1, 4, 1, 9)),
    *(both(operands((1, 1, 1, 3, 5, 16)) | bias(3, 5), only=x) for x in ("key", "attn_mask")),
    common.case(operands((1, 2, 1, 1, 1031, 16), "float16") | flags(1, 1031), launches=SPLIT),
    common.case(operands((1, 1, 1, 3, 5, 16), fills=NAN_QUERY), "a NaN query"),
    both(operands((3, 1, 1, 3, 5, 40), "float16", layouts=("far",) * 3)),
    both(operands((1, 1, 1, 0, 3, 16))),
    both(operands((1, 1, 1, 3, 0, 16))),
    both(operands((0, 1, 1, 3, 3, 16))),
    *common.refusals(GOOD, "key"),
    Case("dropout", GOOD | {"dropout_p": 0.1}, raises="dropout"),
    Case("a head of 257", operands((1, 1, 1, 3, 3, 257)), raises="head size"),
    Case("a mask of another shape", GOOD | flags(3, 4), raises="attn_mask's shape"),
    Case("groups, unasked", shaped((4, 3, 8), (2, 3, 8), (2, 3, 8)), raises="enable_gqa"),
    *(case for D in (64, 96, 128, 256) for case in paths(D, "bfloat16")),
    both(operands((3, 6, 2, 257, 257, 64), causal=True), **GPU),
    both(operands((1, 2, 2, 70, 131, 255)) | bias(1, 2, 70, 131), **GPU),
    both(operands((2, 4, 2, 70, 13, 256), "bfloat16", True), **GPU),
    both(operands((2, 4, 2, 70, 131, 72), "bfloat16", layouts=("offset",) * 3), **GPU),
    both(operands((64, 4, 4, 521, 531, 64), "float16", fills=LARGE), "large scores", **SLICED),
    both(operands((8, 6, 1, 850, 841, 128), "bfloat16", True), **SLICED),
    both(
        operands((32, 4, 4, 521, 512, 128), "bfloat16")
        | {"attn_mask": Tensor((32, 1, 521, 512), "bool", fill=integers(0, 2))},
        **SLICED,
    ),
    both(
        operands((64, 4, 4, 521, 531, 64), "float16")
        | {"attn_mask": Tensor((64, 1, 521, 531), "float16")},
        **SLICED,
    ),
    both(
        operands((32, 4, 4, 521, 531, 128), "bfloat16", True, ("offset", "broadcast", "padded")),
        layout="transposed",
        **SLICED,
    ),
    both(
        shaped((32, 4, 500, 192), (32, 4, 400, 192), (32, 4, 400, 128), dtype="bfloat16"), **SLICED
    ),
    both(operands((4100, 32, 4, 129, 70, 128), "bfloat16", True), **SLICED),
]

SPEC = Spec(
    reference=masked_attention.output,
    gradients=masked_attention.gradients,
    tolerance=masked_attention.TOLERANCE,
    cases=CASES,
    trace=common.case(operands((1, 1, 1, 11, 11, 8), causal=True)),
    rules=Rules(dot="required", tf32=False, host_waits=False, timing=False),
)

MISTAKES = [
    Mistake(
        "Starting the maximum at `-inf`",
        {"tl.full((BLOCK_M,), LOWEST,": 'tl.full((BLOCK_M,), -float("inf"),'},
        "wrong-values",
        "A row whose mask hides a whole block computes `-inf - -inf`, and that NaN stays.",
    ),
    Mistake(
        "Merging the parts without their maxima",
        {" * tl.exp(top - tl.max(top))": ""},
        "wrong-values",
        "Each part's sum is relative to its own maximum. Only a long cache is split, so no short "
        "test sees it.",
    ),
    Mistake(
        "The mask's gradient without `delta`",
        {"tl.store(at, ds, ": "tl.store(at, ds + p * delta[:, None], "},
        "wrong-gradient",
        "Raising one score lowers every other weight in its row, whether a query or the mask "
        "raised it.",
    ),
]


def sdpa(*args: Any, **options: Any) -> Any:
    from torch.nn import functional

    return functional.scaled_dot_product_attention(*args, **options)


def without_dropout(*args: Any, **options: Any) -> Call | None:
    return None if options.get("dropout_p") else (args, options)


def usage(name: str, args: Any) -> Usage:
    return Usage(name, "fast_attention", sdpa, lambda n: training.tracked(args(n)))


CONTRACT = Contract(
    [
        usage("causal, grouped heads", lambda n: operands((1, 4, 2, n, n, 32), causal=True)),
        usage(
            "an additive mask",
            lambda n: operands((2, 2, 2, n, n + 3, 16)) | {"attn_mask": Tensor((2, n, n + 3))},
        ),
        usage("decoding", lambda n: operands((1, 4, 1, 1, n + 1024, 32)) | flags(1, n + 1024)),
    ],
    [
        Samples(
            "nn.functional.scaled_dot_product_attention",
            "fast_attention",
            without_dropout,
            "those with dropout",
        )
    ],
)


def heads_first(**args: Any) -> dict[str, Any]:
    """Return the inputs as a model has them: (B, H, L, D) views of (B, L, H, D) tensors."""
    for name in attention.INPUTS:
        view = args[name].detach().transpose(1, 2).contiguous().transpose(1, 2)
        args[name] = view.requires_grad_(args[name].requires_grad)
    return args


def passes(name: str, group: str, sizes: Sizes, causal: bool, **options: Any) -> list[Workload]:
    """Return a forward pass and both passes, counting two and seven products."""
    B, H, H_KV, L, S, D = sizes
    args, flops = operands(sizes, "bfloat16", causal), 2 * B * H * L * S * D // (1 + causal)
    moved = common.nbytes(*args.values(), args["query"])
    name += f": {B}×{H}×{L}×{D}" + (f", {H_KV} key heads" if H != H_KV else "")
    forward, whole = models.passes(name, group, args, args["query"], (moved, 2 * moved), **options)
    return [replace(forward, flops=2 * flops), replace(whole, flops=7 * flops)]


def causal(model: models.Model) -> list[Workload]:
    m = model
    sizes = (m.batch, m.heads, m.kv_heads, m.length, m.length, m.head_size)
    return passes(m.name, m.group, sizes, True, setup=heads_first)


CACHE, TINY = (
    operands((4, 32, 8, 1, 8192, 128), "bfloat16"),
    operands((1, 8, 8, 64, 64, 64), "bfloat16"),
)
BENCH = Bench(
    [
        *(workload for model in models.MODELS for workload in causal(model)),
        *passes("The lessons' shape", models.EXTREMES, (4, 16, 16, 4096, 4096, 128), True),
        Workload(
            "Decoding: 4×32×1×128, 8 key heads of 8192",
            CACHE,
            common.nbytes(*CACHE.values(), CACHE["query"]),
            group=models.EXTREMES,
        ),
        models.host_time(TINY, common.nbytes(*TINY.values(), TINY["query"])),
    ],
    [Peer("eager", sdpa), *attention.PEERS],
    reference=attention.wide_reference,
)
