"""How `sliding_window_attention` is judged and timed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from triton_katas.families import attention_math, plain_attention
from triton_katas.families.attention_math import Head
from triton_katas.families.plain_attention import LARGE, LOW, batches, case
from triton_katas.spec import Array, Bench, Expect, Mistake, Peer, Rules, Spec, Workload


def rule(window: int, sinks: int) -> Callable[..., Any]:
    """Return whether query i sees key j, as the function that FlexAttention takes."""
    return lambda batch, head, i, j: (j <= i) & ((i - j < window) | (j < sinks))


def reference(query: Array, key: Array, value: Array, window: int, sinks: int) -> Expect:
    j = np.arange(query.shape[2])
    visible = rule(window, sinks)(0, 0, j[:, None], j)
    return Head(query, key, value, visible, query.shape[3] ** -0.5).output()


def operands(
    L: int, window: int, sinks: int, B: int = 1, H: int = 1, D: int = 16, **options: Any
) -> dict[str, Any]:
    return plain_attention.operands((B, H, L, L, D), **options, window=window, sinks=sinks)


SPEC = Spec(
    reference=reference,
    tolerance=attention_math.TOLERANCE,
    cases=[
        case(operands(1, 1, 0)),
        case(operands(7, 3, 0)),
        case(operands(9, 3, 2, B=2, H=2, D=32)),
        case(operands(5, 9, 7)),
        case(operands(37, 1, 0)),
        case(operands(70, 30, 5), "windows that reach into the sinks"),
        case(operands(133, 3, 37)),
        case(operands(37, 9, 1, fills=LARGE), "scores in the thousands"),
        case(operands(9, 3, 1, fills=LOW), "every score under -100"),
        case(operands(9, 3, 1, H=2, layout="transposed")),
        case(operands(133, 62, 4, dtype="float16"), "windows that reach into the sinks"),
        case(operands(517, 9, 2, D=64, dtype="bfloat16")),
        case(operands(0, 3, 1), advisory=True),
        case(operands(5, 2**40, 2**40), advisory=True),
        *plain_attention.refusals(window=2, sinks=1),
        case(operands(3, 0, 1), raises="window", advisory=True),
        case(operands(3, 1, -1), raises="sinks", advisory=True),
        case(operands(0, 1, 0, B=256, H=256), raises="limit", advisory=True),
        case(operands(1031, 300, 4, H=3, D=128), gpu_only=True),
        case(operands(2053, 512, 0, H=2, D=128, dtype="float16"), gpu_only=True),
        case(operands(263, 70, 4, B=2000, H=32, D=128, dtype="bfloat16"), **batches(reference)),
    ],
    trace=case(operands(14, 3, 2)),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4},
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        unchecked=("That hidden keys are skipped. Visiting them all only earns a warning.",),
    ),
)

MISTAKES = [
    Mistake(
        "A window that is one too wide",
        {"(age < window)": "(age <= window)"},
        "wrong-values",
        "The query's own key counts as one of the `window`. Libraries differ on this, and with a "
        "window of thousands the error is small enough to pass for rounding.",
    ),
    Mistake(
        "Letting the gap be negative",
        {"tl.maximum(oldest - sinks, 0)": "tl.where(oldest > 0, oldest - sinks, 0)"},
        "wrong-values",
        "Where a block's window begins among the sinks, some keys are then visited twice, and get "
        "double the weight. Most sizes of window have no such block.",
    ),
    Mistake(
        "Starting at the last query's window",
        {"oldest = m - window + 1": "oldest = m + BLOCK_M - window"},
        "wrong-values",
        "The loop must cover every query of the block. It starts where the first one's window "
        "does, and ends where the last one's does.",
    ),
    Mistake(
        "Showing the sinks to everyone",
        {"(age >= 0) & ((age < window) | (": "((age >= 0) & (age < window) | ("},
        "wrong-values",
        "A sink is exempt from the window, not from causality. Only the first few rows are wrong, "
        "and they see their own future.",
    ),
]


def dense_mask(window: int, sinks: int, **tensors: Any) -> dict[str, Any]:
    import torch

    j = torch.arange(tensors["query"].shape[2], device=tensors["query"].device)
    return tensors | {"attn_mask": rule(window, sinks)(0, 0, j[:, None], j)}


def masked(**args: Any) -> Any:
    import torch

    return torch.nn.functional.scaled_dot_product_attention(**args)


def block_mask(window: int, sinks: int, **tensors: Any) -> dict[str, Any]:
    from torch.nn.attention.flex_attention import create_block_mask

    L, device = tensors["query"].shape[2], tensors["query"].device
    return tensors | {"blocks": create_block_mask(rule(window, sinks), None, None, L, L, device)}


def flex(query: Any, key: Any, value: Any, blocks: Any) -> Any:
    from torch.nn.attention.flex_attention import flex_attention

    return flex_attention(query, key, value, block_mask=blocks)


def workload(B: int, H: int, L: int, D: int, window: int, sinks: int) -> Workload:
    name = f"{B}×{H}×{L}×{D} bfloat16, window {window}, {sinks} sinks"
    pairs = B * H * int(np.minimum(np.arange(1, L + 1), window + sinks).sum())
    args = operands(L, window, sinks, B, H, D, dtype="bfloat16")
    return plain_attention.workload(name, args, pairs)


BENCH = Bench(
    workloads=[
        workload(1, 32, 8192, 128, 1024, 4),
        workload(1, 32, 4096, 128, 1024, 4),
        workload(4, 32, 4096, 64, 128, 0),
    ],
    peers=[
        Peer("SDPA, with a mask", masked, setup=dense_mask),
        Peer("FlexAttention", flex, compiled=True, setup=block_mask),
    ],
)
