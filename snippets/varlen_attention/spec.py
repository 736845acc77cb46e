"""How `varlen_attention` is judged and timed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from triton_katas.families import attention, attention_math, common, plain_attention
from triton_katas.families.attention_math import Head, Narrowed
from triton_katas.families.plain_attention import LARGE, LOW
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    normal,
)
from triton_katas.spec.inputs import Fill, Layout


def reference(
    query: Array, key: Array, value: Array, cu_seqlens: Array, max_seqlen: int, is_causal: bool
) -> Narrowed:
    """Treat the rows as one sequence, with a mask that keeps each query to its own stretch."""
    rows = np.arange(len(query))
    owner = np.searchsorted(cu_seqlens, rows, side="right")
    visible = (owner == owner[:, None]) & ((rows <= rows[:, None]) | (not is_causal))
    heads = (x.swapaxes(0, 1) for x in (query, key, value))
    out = Head(*heads, visible, query.shape[2] ** -0.5).output()
    mixed, slack, narrowing = (np.swapaxes(x, 0, 1) for x in (out.value, out.slack, out.narrowing))
    return Narrowed(mixed, slack, narrowing=narrowing)


def sequences(query: Big, key: Big, value: Big, cu_seqlens: Big, **rest: Any) -> Iterator[Any]:
    for part in ends(cu_seqlens.shape[0], 3):
        bounds = cu_seqlens[part]
        rows = slice(int(bounds[0]), int(bounds[-1]))
        yield rows, reference(query[rows], key[rows], value[rows], bounds - bounds[0], **rest)


def operands(
    lengths: Sequence[int],
    H: int = 1,
    D: int = 16,
    dtype: str = "float32",
    *,
    is_causal: bool = False,
    layout: Layout = "contiguous",
    fills: tuple[Fill, Fill] = (normal(), normal()),
) -> dict[str, Any]:
    described = zip(attention.INPUTS, (*fills, normal()), strict=True)
    args = {name: Tensor((sum(lengths), H, D), dtype, layout, fill) for name, fill in described}
    bounds = Tensor((len(lengths) + 1,), "int32", layout, lambda *_: np.cumsum([0, *lengths]))
    return args | {"cu_seqlens": bounds, "max_seqlen": max(lengths), "is_causal": is_causal}


def case(args: dict[str, Any], note: str = "", **options: Any) -> Case:
    query, lengths = args["query"], np.diff(args["cu_seqlens"].fill(None, ())).tolist()
    parts = [
        f"lengths {lengths}" if len(lengths) < 8 else f"{len(lengths)} sequences",
        f"H={query.shape[1]}, D={query.shape[2]}, {query.dtype}",
        "causal" if args["is_causal"] else "not causal",
        "" if query.layout == "contiguous" else query.layout,
        note,
    ]
    return Case(", ".join(filter(None, parts)), args, **options)


GOOD = operands([2, 3])

SPEC = Spec(
    reference=reference,
    tolerance=attention_math.TOLERANCE,
    cases=[
        case(operands([1])),
        case(operands([3, 5])),
        case(operands([3, 5], is_causal=True)),
        case(operands([2, 7, 1], H=3, D=32)),
        case(operands([0, 5, 0, 3, 0])),
        case(operands([3, 4]) | {"max_seqlen": 131}, "max_seqlen=131"),
        case(operands([5, 67, 2])),
        case(operands([3, 131], is_causal=True)),
        case(operands([7, 37], fills=LARGE), "scores in the thousands"),
        case(operands([7, 9], fills=LOW), "every score under -100"),
        case(operands([3, 5], H=2, layout="sliced")),
        case(operands([70, 9], D=64, dtype="float16")),
        case(operands([9, 131], D=128, dtype="bfloat16", is_causal=True)),
        case(operands([0]), advisory=True),
        *common.refusals(GOOD, "key"),
        *common.refusals(GOOD, "cu_seqlens", ("dtype", "device")),
        case(operands([2, 3], D=24), raises="head size", advisory=True),
        case(operands([0] * 65536), raises="limit", advisory=True),
        case(operands([257, 1, 0, 521, 64], H=3, D=128), gpu_only=True),
        case(operands([1031, 64, 130], H=2, D=64, dtype="float16", is_causal=True), gpu_only=True),
        case(
            operands([129, 70] * 2700, H=32, D=128, dtype="bfloat16", is_causal=True),
            slices=sequences,
            gpu_only=True,
            advisory=True,
        ),
    ],
    trace=case(operands([3, 6, 2], is_causal=True)),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4},
    rules=Rules(dot="required", tf32=False, max_launches=1, host_waits=False),
)

MISTAKES = [
    Mistake(
        "Letting a query see past its sequence",
        {"if CAUSAL else L - 1": "if CAUSAL else L"},
        "wrong-values",
        "`L` is a length, so the last key is `L - 1`. A causal call never uses that bound, and a "
        "test of causal calls alone passes.",
    ),
    Mistake(
        "Storing the whole block",
        {"total[:, None], mask=offs_m[:, None] < L)": "total[:, None])"},
        "out-of-bounds",
        "The rows after a sequence are not padding. They are the next sequence, and another "
        "program is writing them. After the last sequence, they are outside the tensor.",
    ),
    Mistake(
        "Comparing a packed row with a position",
        {"last = offs_m[:, None] if": "last = start + offs_m[:, None] if"},
        "wrong-values",
        "The keys count from the start of the sequence, so the queries must too. The first "
        "sequence is right, and every later one sees its own future.",
    ),
    Mistake(
        "Sizing the grid by the mean length",
        {"triton.cdiv(max_seqlen, ": "triton.cdiv(triton.cdiv(T, B), "},
        "unwritten-output",
        "Each sequence gets the same number of programs, so that number must cover the longest. A "
        "batch of equal lengths hides it.",
    ),
]


def host_bounds(cu_seqlens: Any, max_seqlen: int, **rest: Any) -> dict[str, Any]:
    return rest | {"bounds": cu_seqlens.tolist()}


def one_by_one(query: Any, key: Any, value: Any, bounds: list[int], is_causal: bool) -> Any:
    import torch

    attend = torch.nn.functional.scaled_dot_product_attention
    heads = [x[None].transpose(1, 2) for x in (query, key, value)]
    parts = [
        attend(*(x[:, :, a:b] for x in heads), is_causal=is_causal) for a, b in pairwise(bounds)
    ]
    return torch.cat([part[0].transpose(0, 1) for part in parts])


def padded_rows(cu_seqlens: Any, max_seqlen: int, **rest: Any) -> dict[str, Any]:
    """Return which packed row fills each place of a padded batch, and which places are real."""
    import torch

    rows = cu_seqlens[:-1, None] + torch.arange(max_seqlen, device=cu_seqlens.device)
    real = rows < cu_seqlens[1:, None]
    mask = None if rest["is_causal"] else real[:, None, None, :]
    return rest | {"rows": rows * real, "kept": real.nonzero(as_tuple=True), "attn_mask": mask}


def padded(query: Any, key: Any, value: Any, rows: Any, kept: Any, **options: Any) -> Any:
    import torch

    heads = (x[rows].transpose(1, 2) for x in (query, key, value))
    return torch.nn.functional.scaled_dot_product_attention(*heads, **options).transpose(1, 2)[kept]


def packed(
    query: Any, key: Any, value: Any, cu_seqlens: Any, max_seqlen: int, is_causal: bool
) -> Any:
    """The operator behind `torch.nn.attention.varlen`, whose own signature varies by release."""
    import torch

    lengths = (cu_seqlens, cu_seqlens, max_seqlen, max_seqlen)
    attend = torch.ops.aten._flash_attention_forward
    return attend(query, key, value, *lengths, 0.0, is_causal, False)[0]


def workload(name: str, lengths: list[int], H: int, D: int, is_causal: bool) -> Workload:
    args = operands(lengths, H, D, "bfloat16", is_causal=is_causal)
    pairs = H * sum(length**2 for length in lengths) // (2 if is_causal else 1)
    name = f"{name}, {H}×{D} bfloat16" + ", causal" * is_causal
    return plain_attention.workload(name, args, pairs)


BENCH = Bench(
    workloads=[
        workload(
            "24 sequences of 100 to 4000", [100, 700, 4000, 250, 1500, 450] * 4, 16, 128, True
        ),
        workload("64 sequences of 40 to 512", [40, 512, 130, 300] * 16, 16, 64, False),
        workload("one sequence of 8192, 15 of 100", [8192] + [100] * 15, 16, 128, True),
    ],
    peers=[
        Peer("SDPA, one by one", one_by_one, setup=host_bounds),
        Peer("SDPA, padded", padded, setup=padded_rows),
        Peer("FlashAttention, packed", packed),
    ],
)
