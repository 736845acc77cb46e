"""How `fused_gelu` is judged and timed."""

import math
from typing import Any

import numpy as np

from triton_katas.families import common, pointwise
from triton_katas.spec import (
    Array,
    Bench,
    Bug,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Waste,
    normal,
)

FORMS = ("none", "tanh")
EXTREMES = np.array([-6e4, -300, -30, -12, -0.0, 1e-6, 12, 30, 300, 6e4, np.nan])


def reference(input: Array, approximate: str) -> Expect:
    if approximate == "tanh":
        step = np.tanh(math.sqrt(2 / math.pi) * (input + 0.044715 * input**3))
    else:
        step = np.vectorize(math.erf, otypes=[float])(input / math.sqrt(2))
    return Expect(input * (1 + step) / 2, slack=2.0**-20 * abs(input))


def arguments(tensor: Tensor, form: str = "none") -> dict[str, Any]:
    return {"input": tensor, "approximate": form}


def eager(input: Any, approximate: str) -> Any:
    import torch

    return torch.nn.functional.gelu(input, approximate=approximate)


def unfused(input: Any, approximate: str) -> Any:
    if approximate == "tanh":
        return 0.5 * input * (1 + (0.7978845608028654 * (input + 0.044715 * input**3)).tanh())
    return 0.5 * input * (1 + (input * 0.7071067811865476).erf())


SPEC = Spec(
    reference=reference,
    tolerance=r"An element may miss the float64 result by $2^{-20} |x|$, plus one rounding to the "
    "output's dtype. That allows the gate, a number between 0 and 1, sixteen float32 roundings. "
    "The wrong one of the two forms misses it by a factor of over 100.",
    cases=[
        *(common.case(arguments(tensor)) for tensor in pointwise.inputs()),
        common.case(arguments(Tensor((4099,), fill=normal(3)), "tanh")),
        common.case(arguments(Tensor((301,), "bfloat16"), "tanh")),
        *(
            common.case(
                arguments(Tensor(EXTREMES.shape, dtype, fill=lambda rng, shape: EXTREMES), form),
                "large values and NaN",
            )
            for dtype in ("float32", "float16")
            for form in FORMS
        ),
        *pointwise.edges(arguments),
        common.case(arguments(Tensor((3,)), "fast"), raises="approximate", advisory=True),
        pointwise.large(arguments(Tensor((2**24 + 4099,), fill=normal(3))), reference),
        pointwise.large(
            arguments(Tensor((pointwise.HUGE,), "bfloat16"), "tanh"), reference, advisory=True
        ),
    ],
    trace=common.case(arguments(Tensor((21,)))),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, max_launches=1),
)

MISTAKES = [
    Mistake(
        "Building tanh from two exponentials",
        {"tl.sigmoid(2.0 * u)": "0.5 + 0.5 * (tl.exp(2 * u) - 1) / (tl.exp(2 * u) + 1)"},
        "wrong-values",
        "A little past $x = 10$, $e^{2u}$ overflows, and infinity over infinity is NaN. "
        "`torch.randn` never gets there; a real model's activations do.",
    ),
    Mistake(
        "One formula for both forms",
        {'TANH=approximate == "tanh"': "TANH=True"},
        "wrong-values",
        "The forms differ by up to 0.0005. A loose tolerance hides that, and a model trained with "
        "one then runs with the other.",
    ),
    Mistake(
        "Computing in the input's dtype",
        {"other=0.0).to(tl.float32)": "other=0.0)"},
        "compile-error",
        "`tl.erf` and `tl.exp` take only float32 and float64, so the first float16 tensor stops "
        "the kernel from compiling.",
    ),
]

BUGS = [
    Bug(
        "Building tanh from two exponentials",
        "NaN, hours into training",
        "With the tanh form, the loss turns NaN after some thousands of steps. The first NaN is in "
        "this function's output, and its input there is finite. The exact form trains on.",
        "Activations grow during training. Follow `x = 12` through each line, in float32.",
    ),
]

WASTES = [
    Waste(
        "float16 moves more than float32",
        "We moved the model to float16 to halve its memory traffic. That worked for every other "
        "layer. This one now moves more bytes than it did in float32.",
        "Count every pass over memory that one call makes, and not only the kernel's.",
        "`input.float()` is a kernel of its own, which writes a copy twice as large for this one "
        "to read. A cast after `tl.load` happens in registers, and moves nothing.",
        {
            "other=0.0).to(tl.float32)": "other=0.0)",
            "x = input.contiguous()": "x = input.float().contiguous()",
            "torch.empty_like(x)": "torch.empty_like(x, dtype=input.dtype)",
        },
        par={"bytes_read": 1, "bytes_written": 1, "copies": 1},
    ),
]

BENCH = Bench(
    workloads=[
        pointwise.workload(arguments(Tensor((16384, 4096), "bfloat16"))),
        pointwise.workload(arguments(Tensor((16384, 4096), "bfloat16"), "tanh"), "tanh"),
        pointwise.workload(arguments(Tensor((16384, 4096)))),
    ],
    peers=[*common.torch_peers(eager), Peer("unfused formula", unfused)],
)
