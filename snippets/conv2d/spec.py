"""How `conv2d` is judged and timed."""

from typing import Any

import numpy as np

from triton_katas.families import common, matmul, windows
from triton_katas.spec import (
    Array,
    Bench,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    normal,
    planted,
)

Shape = tuple[int, int, int, int]
Filters = tuple[int, int, int]  # N, R, S


def reference(input: Array, weight: Array, stride: int = 1, padding: int = 0) -> Expect:
    patches = np.moveaxis(windows.windows(input, weight.shape[2:], stride, padding, 0.0), 1, 3)
    K = np.prod(weight.shape[1:])
    flat = matmul.product(patches.reshape(*patches.shape[:3], K), weight.reshape(-1, K).T)
    return Expect(np.moveaxis(flat.value, 3, 1), np.moveaxis(flat.slack, 3, 1))


def case(
    shape: Shape,
    filters: Filters,
    stride: int = 1,
    padding: int = 1,
    dtype: str = "float32",
    layout: Any = "contiguous",
    **options: Any,
) -> Case:
    weight = Tensor((filters[0], shape[1], *filters[1:]), dtype, layout)
    args = {"input": Tensor(shape, dtype, layout), "weight": weight}
    return common.case(args | {"stride": stride, "padding": padding}, **options)


def channels_last(input: Any, weight: Any, **rest: int) -> dict[str, Any]:
    """Return the same arguments, with the channels of both tensors side by side in memory."""
    x, w = (each.movedim(1, 3).contiguous().movedim(3, 1) for each in (input, weight))
    return {"input": x, "weight": w, **rest}


def call_channels_last(launcher: Any, **args: Any) -> Any:
    return launcher(**channels_last(**args))


SMALL = ((2, 3, 4, 5), (2, 3, 2))
NAN_BELOW = Tensor((1, 1, 4, 3), fill=planted(normal(), ((0, 0, 3, 0), np.nan)))
LAST = {"note": "channels last", "call": call_channels_last}

SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE,
    cases=[
        case((1, 1, 1, 1), (1, 1, 1), padding=0),
        case((1, 1, 3, 3), (1, 2, 2), padding=0),
        case((1, 2, 3, 4), (3, 3, 3)),
        case(*SMALL),
        case((2, 3, 8, 7), (5, 3, 3), stride=2),
        case((1, 2, 2, 3), (3, 1, 1), padding=2, note="windows of nothing but padding"),
        *(case(*SMALL, layout=view) for view in ("transposed", "sliced", "broadcast")),
        case(*SMALL, **LAST),
        *(case((1, 13, 4, 5), (7, 3, 3), dtype=dtype) for dtype in ("float16", "bfloat16")),
        case((1, 2, 2, 3), (133, 1, 2)),
        case((3, 7, 9, 5), (19, 3, 3)),
        case((0, 3, 4, 5), (2, 3, 3), advisory=True),
        case((3, 2, 4, 5), (3, 3, 3), dtype="float16", layout="far", advisory=True),
        common.case({"input": NAN_BELOW, "weight": Tensor((1, 1, 2, 2))}, "NaN", advisory=True),
        *common.refusals(case(*SMALL).args, "weight", ("dtype", "device")),
        common.case(
            {"input": Tensor((1, 2, 4, 5)), "weight": Tensor((2, 3, 3, 3))},
            raises="shape",
            advisory=True,
        ),
        case((1, 1, 2, 5), (1, 3, 3), padding=0, raises="window", advisory=True),
        case((3, 67, 37, 29), (131, 3, 5), stride=2, gpu_only=True),
        case((4, 128, 28, 28), (256, 3, 3), dtype="bfloat16", gpu_only=True, **LAST),
        case(
            (2**16 + 5, 64, 23, 23),
            (64, 3, 3),
            dtype="float16",
            gpu_only=True,
            advisory=True,
            slices=windows.batch_ends(reference, whole=("weight",)),
        ),
    ],
    trace=case((1, 2, 4, 6), (3, 2, 2), padding=0),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        grid_rank=2,
        tiled=True,
        dot="required",
        tf32=False,
        max_launches=1,
        uncopied=("input", "weight"),
    ),
)

MISTAKES = [
    Mistake(
        "Only the masks of a matrix product",
        {" & inside, other=0.0)": ", other=0.0)"},
        "out-of-bounds",
        "An element of A can be inside $M$ and $K$ and still be padding. Without padding the "
        "mistake never shows.",
    ),
    Mistake(
        "Two orders for K",
        {"taps = c * stride_wc + r * stride_wr + s * stride_ws": "taps = offs_k"},
        "wrong-values",
        "A contiguous filter runs through `s` fastest, and the gather through `c`. Any order of "
        "the terms will do, but both operands must use the same one.",
    ),
    Mistake(
        "Assuming a square window",
        {"S, stride, padding, **config": "R, stride, padding, **config"},
        "wrong-values",
        "A row of the window is `S` long. Nearly every filter is square, until a model brings "
        "one of 1 by 7.",
    ),
    Mistake(
        "Scaling the padding by the step",
        {"oh * STEP - PAD, ow * STEP - PAD": "(oh - PAD) * STEP, (ow - PAD) * STEP"},
        "wrong-values",
        "The padding is counted in the input's pixels. With a step of 1 the two formulas agree, "
        "and with 2 the whole output is shifted.",
    ),
]


def eager(input: Any, weight: Any, stride: int, padding: int) -> Any:
    import torch

    return torch.nn.functional.conv2d(input, weight, stride=stride, padding=padding)


def workload(shape: Shape, last: bool) -> Workload:
    """Return a 3×3 layer of a ResNet, whose output has its input's shape."""
    B, C, H, W = shape
    args = case(shape, (C, 3, 3), dtype="bfloat16").args
    name = f"{B}×{C}×{H}×{W} bfloat16, 3×3, channels {'last' if last else 'first'}"
    moved = common.nbytes(*args.values(), args["input"])
    flops = 2 * (B * H * W) * C * (9 * C)
    return Workload(name, args, moved, flops, setup=channels_last if last else None)


BENCH = Bench(
    workloads=[
        workload((256, 128, 28, 28), last=True),
        workload((256, 512, 7, 7), last=True),
        workload((256, 128, 28, 28), last=False),
    ],
    peers=common.torch_peers(eager),
)
