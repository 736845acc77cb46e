"""How `bilinear_sample` is judged and timed."""

from typing import Any

import numpy as np

from triton_katas.families import common, windows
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
    uniform,
    unit_roundoff,
)

AROUND = uniform(-1.3, 1.3)


def shares(coordinates: Array, size: int) -> Array:
    """Return, on a new last axis, the weight that each pixel of a side has at these coordinates."""
    position = ((coordinates + 1) * size - 1) / 2
    return np.maximum(1 - abs(position[..., None] - np.arange(size)), 0)


def reference(input: Array, points: Array) -> Expect:
    H, W = input.shape[2:]
    down, across = shares(points[..., 1], H), shares(points[..., 0], W)
    rows = np.einsum("bchw,bijh->bcijw", input, down, optimize=True)
    value = (rows * across[:, None]).sum(-1)
    value = np.where(np.isfinite(points).all(-1)[:, None], value, np.nan)
    peak = abs(input).max((2, 3), keepdims=True)
    return Expect(value, 8 * (H + W + 3) * unit_roundoff("float32") * peak)


def listed(*pairs: tuple[float, float]) -> Tensor:
    return Tensor((1, 1, len(pairs), 2), fill=lambda rng, shape: np.reshape(pairs, shape))


def case(input: Tensor, points: Tensor | tuple[int, int], note: str = "", **options: Any) -> Case:
    """Return a case for these points, or for this many rows and columns of random ones."""
    if isinstance(points, tuple):
        points = Tensor((input.shape[0], *points, 2), input.dtype, fill=AROUND)
    return common.case({"input": input, "points": points}, note, **options)


SMALL = Tensor((1, 2, 2, 4))
SPEC = Spec(
    reference=reference,
    tolerance=r"A float32 coordinate is uncertain by a few times $2^{-24}$ of the image's side. So "
    r"an output may miss the float64 result by $8 (H + W + 3) \cdot 2^{-24}$ of its plane's "
    "largest magnitude, plus one rounding to the output's dtype. Coordinates worked out in 16 "
    "bits miss that.",
    cases=[
        case(Tensor((1, 1, 2, 2)), listed((0.25, -0.125))),
        case(SMALL, listed((-0.75, -0.5), (0.25, 0.5), (0.75, 0.5)), "on pixels' centres"),
        case(SMALL, listed((-1, -1), (1, 1), (-0.9, 0.1), (0.1, 1.2)), "at the edges"),
        case(SMALL, listed((3, 0), (0, -3), (2**31, 0), (-1e30, 1e30)), "far outside"),
        case(Tensor((1, 1, 1, 1)), (2, 3)),
        case(Tensor((2, 3, 5, 7)), (3, 4)),
        *(case(Tensor((2, 2, 5, 7), layout=v), (3, 4)) for v in ("transposed", "broadcast")),
        case(Tensor((2, 2, 5, 7), layout="sliced"), Tensor((2, 3, 4, 2), "float32", "sliced")),
        case(Tensor((1, 2, 13, 19), "float16"), (5, 7)),
        case(Tensor((1, 2, 13, 19), "bfloat16"), Tensor((1, 5, 7, 2), fill=AROUND)),
        case(Tensor((1, 2, 11, 9)), (37, 29)),
        case(SMALL, listed((np.nan, 0), (0, np.inf), (0, 0)), "not finite", advisory=True),
        case(SMALL, (0, 3), advisory=True),
        case(Tensor((3, 1, 5, 7), "float16", "far"), (2, 3), advisory=True),
        *common.refusals(case(SMALL, (2, 3)).args, "points", ("shape", "device")),
        case(Tensor((1, 1, 2, 2), "float64"), (2, 3), raises="dtype", advisory=True),
        case(Tensor((3, 5, 67, 131)), (101, 77), gpu_only=True),
        case(
            Tensor((14000, 37, 67, 63), "float16"),
            (65, 67),
            gpu_only=True,
            advisory=True,
            slices=windows.batch_ends(reference),
        ),
    ],
    trace=case(
        Tensor((1, 1, 5, 8)),
        listed((-0.7, -0.6), (-0.1, 0.2), (0.55, -0.3), (-0.5, 0.9), (0, -0.6), (0.95, 0.5)),
    ),
    trace_constants={"BLOCK_P": 2},
    rules=Rules(max_launches=1, parallel=True, uncopied=("input",)),
)

MISTAKES = [
    Mistake(
        "Rounding with a cast",
        {"tl.floor(y) + r, tl.floor(x) + s": "y.to(tl.int32) + r, x.to(tl.int32) + s"},
        "wrong-values",
        "A cast rounds towards zero, so −0.3 becomes 0 and not −1. Only points near the top and "
        "left edges show it.",
    ),
    Mistake(
        "Taking −1 for the first pixel's centre",
        {
            "((u + 1) * W - 1) * 0.5, ((v + 1) * H - 1) * 0.5": (
                "(u + 1) * (W - 1) * 0.5, (v + 1) * (H - 1) * 0.5"
            )
        },
        "wrong-values",
        "That is `align_corners=True`. The two agree in the middle of the image and are half a "
        "pixel apart at its edges, so the picture looks right.",
    ),
    Mistake(
        "Scaling x by the height",
        {"(u + 1) * W": "(u + 1) * H", "(v + 1) * H": "(v + 1) * W"},
        "wrong-values",
        "A shape is (H, W), but a point is (x, y): the order is the other way round. Square "
        "images hide it.",
    ),
    Mistake(
        "One mask for all four pixels",
        {"(h >= 0) & (h < H) & (w >= 0) & (w < W)": "(y >= 0) & (y < H) & (x >= 0) & (x < W)"},
        "out-of-bounds",
        "A point inside the image can have a neighbour outside it. Even a pixel whose weight is "
        "0 must not be read.",
    ),
    Mistake(
        "Coordinates in 16 bits",
        {
            "(pairs, mask=offs_p < P, other=0.0).to(tl.float32)": (
                "(pairs, mask=offs_p < P, other=0.0)"
            ),
            "tl.floor(x)": "tl.floor(x.to(tl.float32))",
        },
        "wrong-values",
        "Widening only where `tl.floor` demands it is too late. From 512 up, float16 counts in "
        "halves, so the weights are lost first and then the pixel.",
    ),
]


def eager(input: Any, points: Any) -> Any:
    import torch

    return torch.nn.functional.grid_sample(input, points, align_corners=False)


def as_a_flow(input: Any, points: Any) -> dict[str, Any]:
    """Return points that each lie within two pixels of their own place, as optical flow gives."""
    import torch

    H, W = points.shape[1:3]
    rows, columns = (torch.arange(side, device=points.device) for side in (H, W))
    own = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
    moved = (2 * (own + 2 * points) + 1) / points.new_tensor([W, H]) - 1
    return {"input": input, "points": moved}


def workload(shape: tuple[int, int, int, int], kind: str, **options: Any) -> Workload:
    image, points = Tensor(shape), Tensor((shape[0], *shape[2:], 2), fill=uniform(-1, 1))
    name = f"{'×'.join(map(str, shape))} float32, {kind}"
    moved = common.nbytes(image, points, image)
    return Workload(name, {"input": image, "points": points}, moved, **options)


BENCH = Bench(
    workloads=[
        workload((16, 64, 256, 256), "a flow", setup=as_a_flow),
        workload((8, 3, 1080, 1920), "a flow", setup=as_a_flow),
        workload((16, 64, 256, 256), "scattered"),
    ],
    peers=common.torch_peers(eager),
)
