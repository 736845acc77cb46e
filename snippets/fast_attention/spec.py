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
from triton_katas.spec.inputs import Layout
from triton_katas.spec.usage import Call, Contract, Samples, Usage

HOLES = planted(normal(), (np.s_[..., 1, :], -np.inf), (np.s_[..., ::3], -np.inf))
LARGE, LOW = (normal(20), normal(20)), (normal(1, 8), normal(1, -8))
NAN_QUERY = (planted(normal(), ((0, 0, 1, 2), np.nan)), normal())
GPU: dict[str, Any] = {"gpu_only": True}
SLICED = GPU | {"slices": masked_attention.in_slices}
SPLIT = ("fast_attention_kernel", "merge_kernel")


def shaped(*shapes: tuple[int, ...], **options: Any) -> dict[str, Any]:
    """Return the arguments for a query, a key and a value of these shapes."""
    return dict(zip(attention.INPUTS, map(Tensor, shapes), strict=True)) | options


def flags(*shape: int) -> dict[str, Tensor]:
    """Return a boolean mask that hides about half of the keys."""
    return {"attn_mask": Tensor(shape, "bool", fill=integers(0, 2))}


def bias(*shape: int) -> dict[str, Tensor]:
    """Return an additive mask that hides one row, and every third key."""
    return {"attn_mask": Tensor(shape, fill=HOLES)}


def both(args: dict[str, Any], note: str = "", layout: Layout = "contiguous", **more: Any) -> Case:
    """Return the case that checks the output and every gradient. `layout` is the incoming one's."""
    q, k, v = (args[name].shape for name in attention.INPUTS)
    leading = q[:-2] if args.get("enable_gqa") else np.broadcast_shapes(q[:-2], k[:-2], v[:-2])
    grad = Tensor((*leading, q[-2], v[-1]), args["query"].dtype, layout)
    return training.backward(args, grad, note, **more)


# Compiling is most of what a case costs on a GPU, so many share a head size and a dtype.
GOOD = operands((2, 2, 2, 3, 5, 16))
CASES = [
    common.case(shaped((5, 16), (70, 16), (70, 16))),
    common.case(operands((1, 1, 1, 3, 20, 16), fills=NAN_QUERY), "a NaN query"),
    both(shaped((2, 3, 7), (2, 1, 6, 7), (6, 24), scale=-0.7) | bias(3, 6)),
    both(operands((1, 1, 1, 37, 35, 16), causal=True)),
    both(operands((1, 1, 1, 35, 67, 16), causal=True, fills=LOW), "every score under -100"),
    both(operands((2, 4, 2, 3, 17, 16), causal=True), layout="broadcast"),
    both(shaped((2, 1, 1, 4, 16), (2, 1, 17, 16), (17, 16), is_causal=True)),
    both(operands((3, 1, 1, 3, 17, 16), causal=True, layouts=("far",) * 3)),
    both(
        operands((1, 2, 1, 19, 70, 96), "bfloat16", layouts=("transposed", "padded", "sliced"))
        | flags(1, 1, 1, 70)
    ),
    common.case(operands((1, 2, 1, 1, 1031, 16), "float16") | flags(2, 1, 1031), launches=SPLIT),
    both(operands((1, 1, 1, 0, 3, 16))),
    both(operands((1, 1, 1, 3, 0, 16))),
    both(operands((0, 1, 1, 3, 3, 16))),
    *common.refusals(GOOD, "key"),
    Case("dropout", GOOD | {"dropout_p": 0.1}, raises="dropout"),
    Case("a head of 257", operands((1, 1, 1, 3, 3, 257)), raises="head size"),
    Case("a mask of another shape", GOOD | flags(3, 4), raises="attn_mask's shape"),
    Case("groups, unasked", shaped((4, 3, 8), (2, 3, 8), (2, 3, 8)), raises="enable_gqa"),
    both(operands((1, 6, 2, 257, 257, 16), causal=True), **GPU),
    both(operands((1, 2, 1, 131, 197, 72), "float16", False, ("offset",) * 3, LARGE), **GPU),
    common.case(operands((20, 16, 8, 1, 301, 128), "bfloat16"), **GPU),
    *(
        both(operands((4096 // D + 1, 4, 2, 521, 531, D), "bfloat16", True), **SLICED)
        for D in (64, 96, 128, 256)
    ),
    both(
        operands((33, 4, 4, 521, 531, 128), "bfloat16", True, ("offset", "broadcast", "padded")),
        layout="transposed",
        **SLICED,
    ),
    both(
        operands((32, 4, 4, 521, 512, 128), "float16")
        | {"attn_mask": Tensor((32, 1, 521, 512), "float16")},
        **SLICED,
    ),
    # On an H100 these reach the Gluon kernel, with one tile or many for a program.
    both(operands((1, 1, 1, 4100, 4200, 64), "bfloat16"), **GPU),
    both(operands((1, 8, 1, 2100, 1100, 64), "float16", True, fills=LARGE), **GPU),
    both(operands((1, 1, 1, 2000, 2100, 256), "bfloat16", True, fills=LOW), **GPU),
    both(operands((17, 4, 4, 450, 600, 80), "float16", False, ("transposed",) * 3), **SLICED),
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
        usage("causal, grouped heads", lambda n: operands((1, 4, 2, n, n, 16), causal=True)),
        usage(
            "an additive mask",
            lambda n: operands((2, 2, 2, n, n + 3, 16)) | {"attn_mask": Tensor((2, n, n + 3))},
        ),
        Usage(
            "decoding",
            "fast_attention",
            sdpa,
            lambda n: operands((1, 4, 1, 1, n + 1024, 16)) | flags(1, n + 1024),
        ),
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


def lengths(D: int) -> list[Workload]:
    """Return short to long sequences, with and without the causal mask, at one head size."""
    calls = [(32, 512, False), (16, 1000, True), (1, 8192, False), (1, 32768, True)]
    return [
        workload
        for B, L, causal in calls
        for H in [(1024 if L > 8192 else 2048) // D]
        for workload in passes(
            "Causal" if causal else "No mask", "Lengths and head sizes", (B, H, H, L, L, D), causal
        )
    ]


CACHE, TINY = (
    operands((4, 32, 8, 1, 8192, 128), "bfloat16"),
    operands((1, 8, 8, 64, 64, 64), "bfloat16"),
)
BENCH = Bench(
    [
        *(workload for model in models.MODELS for workload in causal(model)),
        *(workload for D in (64, 128, 256) for workload in lengths(D)),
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
