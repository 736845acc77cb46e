"""How `causal_conv1d` is judged and timed."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
    normal,
    planted,
    sum_slack,
)


def reference(input: Array, weight: Array) -> Expect:
    taps = weight.shape[1]
    padded = np.pad(input, ((0, 0), (0, 0), (taps, 0)))  # one to spare, for a length of 0
    terms = sliding_window_view(padded, taps, axis=2)[:, :, 1:] * weight[:, None, :]
    return Expect(terms.sum(-1), sum_slack(np.nansum(abs(terms), -1), taps))


def operands(
    shape: tuple[int, int, int], taps: int, dtype: str = "float32", layout: Any = "contiguous"
) -> dict[str, Tensor]:
    weight = Tensor((shape[1], taps), dtype, layout)
    return {"input": Tensor(shape, dtype, layout), "weight": weight}


def case(shape: tuple[int, int, int], taps: int, *kind: str, **options: Any) -> Case:
    return common.case(operands(shape, taps, *kind), **options)


SPOILED = Tensor((1, 2, 13), fill=planted(normal(), ((0, 0, 5), np.nan), ((0, 0, 12), np.nan)))

SPEC = Spec(
    reference=reference,
    tolerance=r"An output may miss the float64 result by $(8 + \sqrt{T}) \cdot 2^{-24}$ of the sum "
    "of its terms' magnitudes, plus one rounding to the output's dtype. Products rounded to 16 "
    "bits miss that.",
    cases=[
        case((1, 1, 1), 1),
        case((1, 1, 5), 2),
        case((2, 3, 7), 4),
        case((1, 2, 3), 7, note="more taps than positions"),
        common.case(operands((1, 2, 13), 3) | {"input": SPOILED}, "NaN"),
        *(case((2, 3, 11), 3, "float32", view) for view in ("transposed", "sliced", "broadcast")),
        *(case((1, 2, 45), 4, dtype) for dtype in ("float16", "bfloat16")),
        case((1, 2, 4099), 4),
        case((2, 3, 0), 4, advisory=True),
        case((3, 3, 5), 2, "float16", "far", advisory=True),
        *common.refusals(operands((2, 3, 5), 4), "weight"),
        case((1, 1, 5), 65, raises="taps", advisory=True),
        case((3, 131, 4099), 4, "bfloat16", gpu_only=True),
        case(
            (4100, 131, 4099),
            4,
            "bfloat16",
            gpu_only=True,
            advisory=True,
            slices=windows.batch_ends(reference, whole=("weight",)),
        ),
    ],
    trace=case((1, 2, 10), 3),
    trace_constants={"BLOCK_L": 4},
    rules=Rules(max_launches=1, parallel=True, uncopied=("input", "weight")),
)

MISTAKES = [
    Mistake(
        "Masking the output's position, not the source's",
        {"mask=(source >= 0) & (source < L)": "mask=offs_l < L"},
        "out-of-bounds",
        "A negative position does not count from the end, and is not zero. It reads the end of "
        "the row before, and in the first row it leaves the tensor.",
    ),
    Mistake(
        "Padding every block",
        {"(source >= 0)": "(source >= start)"},
        "wrong-values",
        "Only the sequence begins with zeros. A later block must read the end of the one before "
        "it. Any test that fits in one block passes.",
    ),
    Mistake(
        "The taps in reverse",
        {"offs_l - (TAPS - 1) + k": "offs_l - k"},
        "wrong-values",
        "That is the convolution of a textbook, where tap 0 is the present. In torch, and so in "
        "every checkpoint, the last tap is.",
    ),
    Mistake(
        "A window that looks ahead",
        {"offs_l - (TAPS - 1) + k": "offs_l - TAPS // 2 + k"},
        "wrong-values",
        "A centred window suits an image. A language model trained with one reads the token that "
        "it is asked to predict, and its loss looks wonderful.",
    ),
    Mistake(
        "Multiplying before widening",
        {"x.to(tl.float32) * w.to(tl.float32)": "(x * w).to(tl.float32)"},
        "wrong-values",
        "Each product is rounded to 16 bits before it reaches the float32 sum. float32 inputs "
        "hide it.",
    ),
]


def eager(input: Any, weight: Any) -> Any:
    import torch

    channels, taps = weight.shape
    out = torch.nn.functional.conv1d(input, weight[:, None], padding=taps - 1, groups=channels)
    return out[..., : input.shape[2]]


def workload(shape: tuple[int, int, int], taps: int, layout: str = "contiguous") -> Workload:
    args = operands(shape, taps, "bfloat16") | {"input": Tensor(shape, "bfloat16", layout)}
    name = f"{'×'.join(map(str, shape))} bfloat16, {taps} taps"
    moved = common.nbytes(*args.values(), args["input"])
    return Workload(name + ", channels last" * (layout == "transposed"), args, moved)


BENCH = Bench(
    workloads=[
        workload((8, 4096, 4096), 4),
        workload((32, 1536, 2048), 4),
        workload((8, 4096, 4096), 4, "transposed"),
    ],
    peers=common.torch_peers(eager),
)
