"""How `max_pool` is judged and timed."""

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
    normal,
    planted,
)

SPECIAL = planted(
    normal(), ((0, 0), -np.inf), ((0, 1, 1, 1), np.nan), ((0, 1, 2, 2), np.inf), ((0, 2), np.nan)
)


def reference(
    input: Array, kernel_size: int, stride: int | None = None, padding: int = 0
) -> Expect:
    size = (kernel_size, kernel_size)
    seen = windows.windows(input, size, stride or kernel_size, padding, -np.inf)
    return Expect(seen.max((-2, -1)), exact=True)


def case(
    input: Tensor, size: int = 3, stride: int | None = 2, padding: int = 1, **options: Any
) -> Case:
    args = {"input": input, "kernel_size": size, "stride": stride, "padding": padding}
    return common.case(args, **options)


SPEC = Spec(
    reference=reference,
    tolerance="Every element must be exact: values are chosen, never computed.",
    cases=[
        case(Tensor((1, 1, 1, 1)), 1, None, 0),
        case(Tensor((1, 1, 4, 4)), 2, None, 0),
        case(Tensor((1, 1, 3, 5))),
        case(Tensor((2, 3, 7, 5)), 2, None, 0, note="a row and a column left over"),
        case(Tensor((1, 2, 7, 9)), 2, 3, 1),
        case(Tensor((1, 2, 2, 3)), 5, 1, 2),
        case(Tensor((1, 2, 5, 6), fill=normal(1, -10)), note="all negative"),
        case(Tensor((1, 3, 5, 6), fill=SPECIAL), note="NaN and infinities"),
        *(case(Tensor((2, 3, 5, 6), layout=v)) for v in ("transposed", "sliced", "broadcast")),
        *(case(Tensor((1, 2, 5, 6), dtype)) for dtype in ("float16", "bfloat16")),
        case(Tensor((2, 3, 19, 21)), 3, 1, 1),
        case(Tensor((0, 3, 5, 6)), advisory=True),
        case(Tensor((3, 2, 5, 6), "float16", "far"), advisory=True),
        case(Tensor((1, 1, 2, 6)), 3, 1, 0, raises="shape", advisory=True),
        case(Tensor((1, 1, 5, 6)), 3, 1, 2, raises="padding", advisory=True),
        case(Tensor((1, 1, 5, 6), "float64"), raises="dtype", advisory=True),
        case(Tensor((5, 37, 113, 111), "bfloat16"), gpu_only=True),
        case(
            Tensor((4700, 37, 113, 111), "bfloat16"),
            stride=1,
            gpu_only=True,
            advisory=True,
            slices=windows.batch_ends(reference),
        ),
    ],
    trace=case(Tensor((1, 1, 5, 9))),
    trace_constants={"BLOCK": 4},
    rules=Rules(max_launches=1, parallel=True, uncopied=("input",)),
)

MISTAKES = [
    Mistake(
        "Padding with zeros",
        {'other=float("-inf")': "other=0.0"},
        "wrong-values",
        "At the border, a window of negative numbers gives 0. Straight after a ReLU there are "
        "none, so the bug can wait for another model.",
    ),
    Mistake(
        "Leaving the columns unmasked",
        {" & (w >= 0) & (w < W)": ""},
        "out-of-bounds",
        "Column −1 is the last pixel of the row above, so the image's left and right edges are "
        "joined. In the first row it lies before the tensor.",
    ),
    Mistake(
        "Passing over NaN",
        {", propagate_nan=tl.PropagateNan.ALL": ""},
        "wrong-values",
        "On a GPU, plain `tl.maximum` returns the operand that is a number. The layer then hides "
        "a NaN that torch's would have passed on to the loss.",
    ),
    Mistake(
        "Splitting the place by the height",
        {"offs % OW, offs // OW % OH": "offs % OH, offs // OH % OW"},
        "wrong-values",
        "A row of the output is `OW` long. Square images, which most tests use, hide the "
        "difference.",
    ),
]


def eager(input: Any, kernel_size: int, stride: int, padding: int) -> Any:
    import torch

    return torch.nn.functional.max_pool2d(input, kernel_size, stride, padding)


def workload(shape: tuple[int, int, int, int], size: int, stride: int, padding: int) -> Workload:
    args = case(Tensor(shape, "bfloat16"), size, stride, padding).args
    sides = ((side + 2 * padding - size) // stride + 1 for side in shape[2:])
    moved = common.nbytes(args["input"], Tensor((*shape[:2], *sides), "bfloat16"))
    name = f"{'×'.join(map(str, shape))} bfloat16, {size}×{size} by {stride}"
    return Workload(name, args, moved)


BENCH = Bench(
    workloads=[
        workload((256, 64, 112, 112), 3, 2, 1),
        workload((64, 64, 224, 224), 2, 2, 0),
        workload((128, 512, 20, 20), 5, 1, 2),
    ],
    peers=common.torch_peers(eager),
)
