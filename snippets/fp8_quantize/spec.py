"""How `fp8_quantize` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, float8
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
    normal,
    planted,
    unit_roundoff,
)

U = unit_roundoff("float32")
FLOOR = 1e-12


@np.errstate(invalid="ignore")
def reference(x: Array, group_size: int = 128) -> tuple[Expect, Expect]:
    (M, K), groups = x.shape, float8.groups(x.shape[1], group_size)
    sizes = np.pad(abs(x), ((0, 0), (0, groups * group_size - K))).reshape(M, groups, group_size)
    scale = np.fmax.reduce(sizes, axis=2, initial=FLOOR) / float8.LARGEST
    q = x / float8.spread(scale, group_size, K, axis=1)
    return Expect(q, 16 * U * abs(q), float8.E4M3), Expect(scale, 6 * U * scale, "float32")


def slices(x: Big, group_size: int) -> Iterator[tuple[slice, tuple[Expect, Expect]]]:
    for rows in ends(x.shape[0]):
        yield rows, reference(x[rows], group_size)


def case(x: Tensor, group_size: int = 128, note: str = "", **options: Any) -> Case:
    return common.case({"x": x, "group_size": group_size}, note, **options)


OUTLIERS = planted(normal(), ((0, 3), 1e4), ((1, 130), -1e30))
ZEROS = planted(normal(), (np.s_[0, 8:16], 0.0), (1, 0.0), (np.s_[2, :8], 1e-13))
SPECIAL = planted(normal(), ((0, 3), np.nan), ((1, 9), np.inf), (2, np.nan))

SPEC = Spec(
    reference=reference,
    tolerance="A scale may be off by a few float32 roundings. A value may miss the exact quotient "
    "by one rounding to fp8, which is 1/16 of it, or $2^{-9}$ near zero. So a tie may go "
    "either way.",
    cases=[
        case(Tensor((1, 1))),
        case(Tensor((3, 16)), 8),
        case(Tensor((5, 21)), 8, "a short last group"),
        case(Tensor((67, 5)), 8),
        case(Tensor((3, 300), fill=OUTLIERS), note="outliers"),
        case(Tensor((3, 21), fill=ZEROS), 8, "groups of zeros"),
        *(case(Tensor((5, 21), layout=view), 8) for view in ("transposed", "sliced")),
        *(case(Tensor((5, 256), dtype)) for dtype in ("float16", "bfloat16")),
        case(Tensor((3, 21), fill=SPECIAL), 8, "NaN and infinity", advisory=True),
        case(Tensor((3, 256), "float16", "far"), advisory=True),
        *(case(Tensor(shape), advisory=True) for shape in ((0, 5), (5, 0))),
        case(Tensor((3, 5)), 48, raises="power of two", advisory=True),
        case(Tensor((5,)), raises="shape", advisory=True),
        case(Tensor((3, 5), "int32"), raises="dtype", advisory=True),
        case(Tensor((1021, 2053), "bfloat16"), gpu_only=True),
        case(Tensor((2**19 + 77, 4099), "bfloat16"), gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case(Tensor((3, 10)), 4),
    trace_constants={"BLOCK_M": 2},
    rules=Rules(max_launches=1, uncopied=("x",)),
)

MISTAKES = [
    Mistake(
        "The maximum, not the largest magnitude",
        {"tl.max(tl.abs(x), axis=1)": "tl.max(x, axis=1)"},
        "wrong-values",
        "A large negative value then falls outside the format. The cast turns it into −448 "
        "without a word.",
    ),
    Mistake(
        "No floor under the scale",
        {"tl.maximum(largest, 1e-12)": "largest"},
        "wrong-values",
        "A group of zeros gets the scale 0, and 0 / 0 is NaN. Random data has no such group; "
        "a padding token has nothing else.",
    ),
    Mistake(
        "Rounding to whole numbers first",
        {"(x / scale[:, None])": "tl.floor(x / scale[:, None] + 0.5)"},
        "wrong-values",
        "That is how int8 is made. It throws away the small values, which are the reason to "
        "choose a float.",
    ),
    Mistake(
        "Counting only whole groups",
        {"offs_m * tl.cdiv(K, GROUP)": "offs_m * (K // GROUP)"},
        "race",
        "When the last group is short, each row of scales starts one place too early, on top of "
        "the row before.",
    ),
]


def eager(x: Any) -> tuple[Any, Any]:
    import torch

    groups = x.float().unflatten(1, (-1, 128))
    scale = groups.abs().amax(dim=2).clamp(min=FLOOR) / float8.LARGEST
    return (groups / scale[:, :, None]).to(torch.float8_e4m3fn).flatten(1), scale


def verify(outputs: list[Any], x: Any) -> str | None:
    """Two right answers may round a tie apart, so hold each to the input itself."""
    (q, scale), expected = outputs, eager(x)
    if [(t.shape, t.dtype) for t in outputs] != [(t.shape, t.dtype) for t in expected]:
        return "its outputs have the wrong shapes or dtypes"
    if not scale.allclose(expected[1], rtol=16 * U, atol=0):
        return "its scales are wrong"
    allowed = (2**-4 + 32 * U) * x.float().abs() + 2**-9 * scale.max()
    fits = ((float8.scaled(q, scale) - x).abs() <= allowed).all()
    return None if fits else "its values are off by more than one rounding"


def workload(M: int, K: int) -> Workload:
    x = Tensor((M, K), "bfloat16")
    return Workload(f"{M}×{K} bfloat16", {"x": x}, common.nbytes(x) + M * K + 4 * M * K // 128)


BENCH = Bench(
    workloads=[workload(8192, 7168), workload(32768, 2048), workload(128, 7168)],
    peers=common.torch_peers(eager),
    verify=verify,
)
