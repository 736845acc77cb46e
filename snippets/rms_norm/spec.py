"""How `rms_norm` is judged and timed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import norms, training
from triton_katas.families.common import case, nbytes, refusals
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Faster,
    Mistake,
    Rules,
    Spec,
    Step,
    Tensor,
    ends,
    normal,
)


def sixteenths(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Numbers whose sums are exact in every dtype, so that it is no matter where one rounds."""
    return rng.integers(-64, 64, shape) / 16


def rows(input: Array, shape: Any, eps: float | None, residual: Array | None) -> norms.Rows:
    h = input if residual is None else input + residual
    return norms.normalise(h, shape, 2.0**-23 if eps is None else eps, centred=False)


def reference(input: Array, normalized_shape: Any, weight: Any, eps: Any, residual: Any) -> Any:
    y = rows(input, normalized_shape, eps, residual).output(weight)
    return y if residual is None else (y, Expect(input + residual))


def gradients(
    grad: Any, input: Array, normalized_shape: Any, weight: Any, eps: Any, residual: Any
) -> dict[str, Expect]:
    dy, dh = (grad, 0.0) if residual is None else grad
    normalised = rows(input, normalized_shape, eps, residual)
    found = {"input": normalised.input_gradient(dy, weight, dh)}
    if residual is not None:
        found["residual"] = found["input"]
    if weight is not None:
        found["weight"] = normalised.weight_gradient(dy)
    return found


def slices(input: Big, weight: Big, residual: Big, grad: Any, **rest: Any) -> Iterator[Any]:
    for part in ends(input.shape[0], 8):
        args = {"input": input[part], "weight": weight[:], "residual": residual[part], **rest}
        yield part, reference(**args)
        yield part, {"input": gradients([g[part] for g in grad], **args)["input"]}


def arguments(
    shape: tuple[int, ...], dtype: str = "float32", layout: Any = "contiguous", axes: int = 1
) -> dict[str, Any]:
    x, tail = Tensor(shape, dtype, layout, sixteenths), shape[-axes:]
    weight = Tensor(tail, dtype, layout)
    return {"input": x, "normalized_shape": tail, "weight": weight, "eps": 1e-5, "residual": x}


def both(args: dict[str, Any], note: str = "", **options: Any) -> list[Case]:
    dy = replace(args["input"], fill=normal())
    return training.both_passes(args, (dy, dy) if args["residual"] else dy, note, **options)


def plain(dtype: str, scale: float, eps: float | None) -> dict[str, Any]:
    x = Tensor((4, 19), dtype, fill=normal(scale))
    return arguments((4, 19), dtype) | {"input": x, "eps": eps, "residual": None}


def eager(input: Any, normalized_shape: Any, weight: Any, eps: float, residual: Any) -> Any:
    import torch

    h = input + residual
    return torch.nn.functional.rms_norm(h, normalized_shape, weight, eps), h


def liger(input: Any, normalized_shape: Any, weight: Any, eps: float, residual: Any) -> Any:
    from liger_kernel.ops.fused_add_rms_norm import LigerFusedAddRMSNormFunction

    return LigerFusedAddRMSNormFunction.apply(input, residual, weight, eps)


HUGE = Tensor((2**19 + 5, 4096), "bfloat16")
TIMED = Tensor((16384, 4096), "bfloat16")

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=norms.TOLERANCE,
    cases=[
        *(each for shape in norms.SHAPES for each in both(arguments(shape))),
        *both(plain("float32", 1e-3, None), "values near eps"),
        *both(plain("float16", 500, 1e-5), "squares beyond float16"),
        *both(arguments((4, 19)) | {"weight": None}),
        *both(arguments((2, 2, 3, 5), axes=2)),
        *both(arguments((5, 19), layout="transposed")),
        *both(arguments((5, 19), "bfloat16", "sliced")),
        *both(arguments((0, 3)), advisory=True),
        *refusals(arguments((2, 3)), "weight"),
        *refusals(arguments((2, 3)), "residual"),
        case(arguments((1, 2**15 + 1)), raises="limit", advisory=True),
        *both(arguments((1031, 4096), "bfloat16"), gpu_only=True),
        *both(arguments((3, 2**15)), gpu_only=True, advisory=True),
        training.huge(arguments(HUGE.shape, HUGE.dtype), (HUGE, HUGE), slices),
    ],
    trace=case(arguments((3, 6))),
    rules=Rules(max_launches=1),
)

MISTAKES = [
    Mistake(
        "Dividing by the block's length",
        {"N + eps)\n    if w_ptr": "BLOCK + eps)\n    if w_ptr"},
        "wrong-values",
        "The spare lanes add nothing to the sum, so they must not count in the mean. A hidden "
        "size that is a power of two hides it.",
    ),
    Mistake(
        "Dropping the gradient of the second output",
        {"dx += tl.load(dh_ptr": "tl.load(dh_ptr"},
        "wrong-gradient",
        "`h` is used twice: by the norm, and by the next layer's skip connection. Its gradient is "
        "the sum of both, and without the second the skip connection carries none.",
    ),
    Mistake(
        "Treating the scale as a constant",
        {"rstd * (g - h_hat * (tl.sum(g * h_hat, axis=0) / N))": "rstd * g"},
        "wrong-gradient",
        "Every element of a row changes that row's `rstd`, and through it every output.",
    ),
    Mistake(
        "A plain store for the weight's gradient",
        {"tl.atomic_add(": "tl.store(", ', sem="relaxed"': ""},
        "race",
        "All programs write the same `N` elements, and only the last one's rows count.",
    ),
]

BENCH = Bench(
    workloads=training.workloads(
        "16384×4096 bfloat16",
        arguments(TIMED.shape, TIMED.dtype) | {"input": TIMED, "residual": TIMED},
        (TIMED, TIMED),
        (4 * nbytes(TIMED), 4 * nbytes(TIMED)),
    ),
    peers=training.peers(eager, liger),
)

FASTER = Faster(
    [
        Step(
            "Pipelining",
            {
                "in range(": "in tl.range(",
                "tl.num_programs(0))": "tl.num_programs(0), num_stages=3 if BLOCK <= 4096 else 1)",
            },
            "As in [`row_sum`](row_sum.md#going-faster), later rows are loading while this one is "
            "summed. They wait in shared memory, which has no room for very long ones.",
        ),
        Step(
            "One wave of programs",
            {"MAX_PROGRAMS = 512": "MAX_PROGRAMS = 264"},
            "That is two for each of an H100's 132 multiprocessors. They all start at once and end "
            "together, and leave fewer shares to add up.",
        ),
    ],
    workload=1,
)
