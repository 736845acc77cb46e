"""What the two FlashAttention problems share: reference, cases and benchmark."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.families.attention_math import Head
from triton_katas.spec import Array, Big, Case, Expect, Peer, Tensor, Workload, ends, normal
from triton_katas.spec.inputs import Fill, Layout

Sizes = tuple[int, int, int, int, int, int]
"""(B, H, H_KV, L, S, D)."""

INPUTS = ("query", "key", "value")


def _head(
    query: Array,
    key: Array,
    value: Array,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Head:
    """Return the problem with the query heads that share a key head stacked as one."""
    (B, H, L, D), (_, H_KV, S, _) = query.shape, key.shape
    visible = np.tri(L, S, dtype=bool) if is_causal else np.ones((L, S), dtype=bool)
    stacked = query.reshape(B, H_KV, H // H_KV * L, D)
    return Head(stacked, key, value, np.tile(visible, (H // H_KV, 1)), scale or D**-0.5)


def output(query: Array, key: Array, value: Array, **options: Any) -> Expect:
    """Return the expected output of `scaled_dot_product_attention`."""
    return _head(query, key, value, **options).output().reshape(query.shape)


def gradients(
    grad: Array, query: Array, key: Array, value: Array, **options: Any
) -> dict[str, Expect]:
    """Return the expected gradients of its three inputs."""
    head = _head(query, key, value, **options)
    dq, dk, dv = head.gradients(grad.reshape(head.q.shape))
    return {"query": dq.reshape(query.shape), "key": dk, "value": dv}


def operands(
    sizes: Sizes,
    dtype: str = "float32",
    causal: bool = False,
    layouts: tuple[Layout, Layout, Layout] = ("contiguous",) * 3,
    fills: tuple[Fill, Fill] = (normal(), normal()),
    requires_grad: bool = False,
) -> dict[str, Any]:
    """Return the launcher's arguments. `fills` are those of the queries and the keys."""
    B, H, H_KV, L, S, D = sizes
    shapes = ((B, H, L, D), (B, H_KV, S, D), (B, H_KV, S, D))
    described = zip(INPUTS, shapes, layouts, (*fills, normal()), strict=True)
    args: dict[str, Any] = {
        name: Tensor(shape, dtype, layout, fill, requires_grad)
        for name, shape, layout, fill in described
    }
    return args | {"is_causal": causal} | ({"enable_gqa": True} if H != H_KV else {})


def case(args: dict[str, Any], note: str = "", **options: Any) -> Case:
    """Return the case for these arguments, named for their sizes. `options` go to `Case`."""
    (B, H, L, D), (_, H_KV, S, _) = args["query"].shape, args["key"].shape
    views = [f"{name} {args[name].layout}" for name in INPUTS if args[name].layout != "contiguous"]
    parts = [
        f"B={B}, H={H}, H_KV={H_KV}, L={L}, S={S}, D={D}",
        args["query"].dtype,
        "causal" if args["is_causal"] else "not causal",
        *views,
        note,
    ]
    return Case(", ".join(filter(None, parts)), args, **options)


def cases() -> list[Case]:
    """Return the calls that both problems must get right, smallest first."""
    large, low = (normal(20), normal(20)), (normal(1, 8), normal(1, -8))
    advisory: dict[str, Any] = {"advisory": True}
    on_gpu: dict[str, Any] = {"gpu_only": True}
    return [
        case(operands((1, 1, 1, 1, 1, 16))),
        case(operands((1, 1, 1, 3, 5, 16))),
        case(operands((1, 1, 1, 5, 5, 16), causal=True)),
        case(operands((2, 4, 2, 3, 5, 8)) | {"scale": 0.7}, "scale=0.7"),
        case(operands((1, 1, 1, 5, 131, 16))),
        case(operands((1, 1, 1, 7, 67, 16), fills=large), "scores in the thousands"),
        case(operands((1, 1, 1, 7, 19, 16), fills=low), "every score under -100"),
        case(operands((1, 1, 1, 133, 35, 16), causal=True)),
        case(operands((1, 1, 1, 35, 67, 16), causal=True)),
        case(operands((1, 2, 1, 9, 11, 16), layouts=("transposed", "padded", "sliced"))),
        case(operands((2, 1, 1, 9, 11, 16), layouts=("padded", "broadcast", "offset"))),
        case(operands((1, 2, 1, 37, 70, 64), "float16")),
        case(operands((1, 1, 1, 131, 131, 128), "bfloat16", True)),
        case(operands((1, 1, 1, 0, 3, 16)), **advisory),
        case(operands((1, 1, 1, 3, 0, 16)), **advisory),
        case(operands((0, 1, 1, 3, 3, 16)), **advisory),
        case(operands((3, 1, 1, 3, 5, 40), "float16", layouts=("far",) * 3), **advisory),
        case(operands((3, 6, 2, 257, 257, 64), causal=True), **on_gpu),
        case(operands((1, 2, 1, 521, 1031, 64), "float16", fills=large), "large scores", **on_gpu),
        case(operands((1, 2, 2, 640, 512, 128), "bfloat16"), **on_gpu),
        case(operands((1, 2, 1, 1031, 1031, 128), "bfloat16", True), **on_gpu),
        case(
            operands((4100, 32, 4, 129, 70, 128), "bfloat16", True),
            slices=_output_in_slices,
            **on_gpu | advisory,
        ),
    ]


def refusals() -> list[Case]:
    """Return the calls that both launchers must refuse."""
    good = operands((1, 2, 2, 3, 3, 16))
    grouped = operands((1, 4, 2, 3, 3, 16)) | {"enable_gqa": False}
    return [
        *common.refusals(good, "key"),
        case(grouped, "enable_gqa=False", raises="enable_gqa", advisory=True),
        case(operands((1, 3, 2, 3, 3, 16)), raises="divide", advisory=True),
        case(operands((1, 1, 1, 3, 3, 136)), raises="head size", advisory=True),
        case(good | {"scale": -1.0}, "scale=-1", raises="positive", advisory=True),
    ]


def with_gradients(forward: Case, layout: Layout = "contiguous") -> Case:
    """Return the case that also sends an incoming gradient of this layout back."""
    tracked = {name: replace(forward.args[name], requires_grad=True) for name in INPUTS}
    grad = Tensor(tracked["query"].shape, tracked["query"].dtype, layout)
    view = "" if layout == "contiguous" else f" from a {layout} gradient"
    name = f"{forward.name}, backward{view}"
    slices = forward.slices and _gradients_in_slices
    return replace(forward, name=name, args={**forward.args, **tracked}, grad=grad, slices=slices)


def _output_in_slices(query: Big, key: Big, value: Big, **options: Any) -> Iterator[Any]:
    for part in ends(query.shape[0], 1):
        yield part, output(query[part], key[part], value[part], **options)


def _gradients_in_slices(
    grad: Big, query: Big, key: Big, value: Big, **options: Any
) -> Iterator[Any]:
    yield from _output_in_slices(query, key, value, **options)
    for part in ends(query.shape[0], 1):
        yield part, gradients(grad[part], query[part], key[part], value[part], **options)


def _sdpa(backend: str) -> Any:
    def call(**args: Any) -> Any:
        from torch.nn import attention, functional

        with attention.sdpa_kernel(getattr(attention.SDPBackend, backend)):
            return functional.scaled_dot_product_attention(**args)

    return call


def wide_reference(query: Any, key: Any, value: Any, is_causal: bool, **_: Any) -> Any:
    """Return attention on float32 tensors, in memory that is linear in the length."""
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], dim=1) for x in (key, value))
    return _sdpa("EFFICIENT_ATTENTION")(query=query, key=key, value=value, is_causal=is_causal)


PEERS = [
    Peer("SDPA, FlashAttention", _sdpa("FLASH_ATTENTION")),
    Peer("SDPA, cuDNN", _sdpa("CUDNN_ATTENTION")),
]


def workloads(backward: bool = False) -> list[Workload]:
    """Return the timed calls. The first three differ only in length, to show the memory used."""
    calls: list[tuple[Sizes, bool]] = [
        ((4, 16, 16, 4096, 4096, 128), True),
        ((4, 16, 16, 2048, 2048, 128), True),
        ((4, 16, 16, 8192, 8192, 128), True),
        ((4, 16, 16, 4096, 4096, 128), False),
        ((2, 32, 8, 4096, 4096, 128), True),
        ((4, 32, 32, 2048, 2048, 64), True),
    ]
    return [_workload(sizes, causal, backward) for sizes, causal in calls]


def _workload(sizes: Sizes, causal: bool, backward: bool) -> Workload:
    B, H, H_KV, L, S, D = sizes
    args = operands(sizes, "bfloat16", causal, requires_grad=backward)
    notes = ["causal" if causal else "not causal", *([f"{H_KV} key heads"] if H != H_KV else [])]
    name = f"{B}×{H}×{L}×{D} bfloat16, {', '.join(notes)}"
    moved = common.nbytes(*args.values(), args["query"]) * (2 if backward else 1)
    products = 5 if backward else 2  # the fewest that will do, whatever a contestant computes
    flops = products * 2 * B * H * L * S * D // (2 if causal else 1)
    grad = Tensor((B, H, L, D), "bfloat16") if backward else None
    return Workload(name, args, moved, flops, grad=grad)
