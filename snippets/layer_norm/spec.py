"""How `layer_norm` is judged and timed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from triton_katas.families import norms, training
from triton_katas.families.common import case, nbytes, refusals
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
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


def reference(input: Array, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Expect:
    return norms.normalise(input, normalized_shape, eps, centred=True).output(weight, bias)


def gradients(
    dy: Array, input: Array, normalized_shape: Any, weight: Any, bias: Any, eps: float
) -> dict[str, Expect]:
    rows = norms.normalise(input, normalized_shape, eps, centred=True)
    found = {"input": rows.input_gradient(dy, weight)}
    if weight is not None:
        found["weight"] = rows.weight_gradient(dy)
    if bias is not None:
        found["bias"] = rows.across_rows(dy, abs(dy))
    return found


def slices(input: Big, weight: Big, bias: Big, grad: Big, **rest: Any) -> Iterator[Any]:
    for part in ends(input.shape[0], 8):
        args = {"input": input[part], "weight": weight[:], "bias": bias[:], **rest}
        yield part, reference(**args)
        yield part, {"input": gradients(grad[part], **args)["input"]}


def arguments(
    shape: tuple[int, ...],
    dtype: str = "float32",
    layout: Any = "contiguous",
    axes: int = 1,
    mean: float = 1,
) -> dict[str, Any]:
    x, vector = Tensor(shape, dtype, layout, normal(1, mean)), Tensor(shape[-axes:], dtype, layout)
    return {
        "input": x,
        "normalized_shape": vector.shape,
        "weight": vector,
        "bias": vector,
        "eps": 1e-5,
    }


def both(args: dict[str, Any], note: str = "", **options: Any) -> list[Case]:
    return training.both_passes(args, replace(args["input"], fill=normal()), note, **options)


def eager(**args: Any) -> Any:
    import torch

    return torch.nn.functional.layer_norm(**args)


def liger(input: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    return LigerLayerNormFunction.apply(input, weight, bias, eps)


HUGE = Tensor((2**19 + 5, 4096), "bfloat16")
TIMED = Tensor((16384, 4096), "bfloat16")

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=norms.TOLERANCE,
    cases=[
        *(each for shape in norms.SHAPES for each in both(arguments(shape))),
        *both(arguments((4, 64), mean=3000), "a mean of 3000"),
        *both(arguments((4, 19)) | {"weight": None}),
        *both(arguments((4, 19)) | {"bias": None, "eps": 0.5}),
        *both(arguments((2, 2, 3, 5), axes=2)),
        *both(arguments((5, 19), "float16", "transposed")),
        *both(arguments((5, 19), "bfloat16", "sliced")),
        *both(arguments((0, 3)), advisory=True),
        *refusals(arguments((2, 3)), "bias"),
        case(arguments((1, 2**15 + 1)), raises="limit", advisory=True),
        *both(arguments((1031, 4096), "bfloat16"), gpu_only=True),
        *both(arguments((4099, 768)), gpu_only=True),
        *both(arguments((3, 2**15)), gpu_only=True, advisory=True),
        training.huge(arguments(HUGE.shape, HUGE.dtype), HUGE, slices),
    ],
    trace=training.backward(arguments((5, 6)), Tensor((5, 6))),
    trace_constants={"BLOCK_P": 4},
    rules=Rules(max_launches=1, atomics="banned", stored_gradients=True),
)

MISTAKES = [
    Mistake(
        "Centring the spare lanes",
        {"tl.where(mask, x - mean, 0.0)": "x - mean"},
        "wrong-values",
        "A lane that was loaded as 0 holds `-mean` after the subtraction, and adds its square to "
        "the variance. Test data with a mean near zero nearly hides it.",
    ),
    Mistake(
        "The variance in one pass",
        {"tl.sum(centred * centred, axis=0) / N": "tl.sum(x * x, axis=0) / N - mean * mean"},
        "wrong-values",
        "It is right on paper. With a mean of 3000, it subtracts two float32 numbers near nine "
        "million to get a variance near 1, and no digit of that survives.",
    ),
    Mistake(
        "Keeping only the last row's share",
        {"dw += dy * x_hat": "dw = dy * x_hat"},
        "wrong-gradient",
        "A test with a single row passes. A real batch gives each program many.",
    ),
    Mistake(
        "One partial sum for all programs",
        {"partial_ptr + 2 * pid * N + cols": "partial_ptr + cols"},
        "race",
        "Each program needs a row of its own. Here they overwrite the first, and the rest are "
        "never written.",
    ),
]

BUGS = [
    Bug(
        "The variance in one pass",
        "A shift that should not matter does",
        "Our inputs are raw float32 sensor readings, near 3,000 and about 1 apart. Rows come out "
        "with the wrong spread, some hundreds of times too wide, and a few are NaN. If we subtract "
        "3,000 first, all is well.",
        "Every formula in the file is right on paper. float32 keeps about seven digits: where are "
        "more needed?",
    ),
]

BENCH = Bench(
    workloads=training.workloads(
        "16384×4096 bfloat16",
        arguments(TIMED.shape, TIMED.dtype),
        TIMED,
        (2 * nbytes(TIMED), 3 * nbytes(TIMED)),
    ),
    peers=training.peers(eager, liger),
)

FASTER = Faster(
    [
        Step(
            "Pipelining",
            {
                "range(pid, M, tl.num_programs(0))": (
                    "tl.range(pid, M, tl.num_programs(0), num_stages=3 if BLOCK <= 4096 else 1)"
                )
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
