"""How `group_norm` is judged and timed."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, norms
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
)
from triton_katas.spec.inputs import Fill

OFF_CENTRE = normal(1, 1)


def reference(input: Array, num_groups: int, weight: Array, bias: Array, eps: float) -> Expect:
    if not input.size:
        return Expect(input)
    group = (len(weight) // num_groups, math.prod(input.shape[2:]))
    rows = norms.normalise(input.reshape(-1, num_groups, *group), group, eps, centred=True)
    y = rows.output(weight.reshape(num_groups, -1, 1), bias.reshape(num_groups, -1, 1))
    return Expect(y.value.reshape(input.shape), np.reshape(y.slack, input.shape))


def slices(input: Big, weight: Big, bias: Big, **rest: Any) -> Iterator[tuple[slice, Expect]]:
    for part in ends(input.shape[0], 1):
        yield part, reference(input[part], weight=weight[:], bias=bias[:], **rest)


def drifting(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return channels with means of their own, so that no part of a group stands for the whole."""
    return rng.normal(size=shape) + 5 * np.arange(shape[1])[:, None]


def arguments(
    shape: tuple[int, ...],
    groups: int,
    dtype: str = "float32",
    layout: Any = "contiguous",
    fill: Fill = OFF_CENTRE,
) -> dict[str, Any]:
    x, vector = Tensor(shape, dtype, layout, fill), Tensor(shape[1:2], dtype, layout)
    return {"input": x, "num_groups": groups, "weight": vector, "bias": vector, "eps": 1e-5}


def case(*given: Any, fill: Fill = OFF_CENTRE, **options: Any) -> Case:
    return common.case(arguments(*given, fill=fill), **options)


def workload(shape: tuple[int, ...], dtype: str) -> Workload:
    args = arguments(shape, 32, dtype)
    name = f"{'×'.join(map(str, shape))} {dtype}, 32 groups"
    return Workload(name, args, common.nbytes(args["input"], *args.values()))


def eager(input: Any, num_groups: int, weight: Any, bias: Any, eps: float) -> Any:
    import torch

    return torch.nn.functional.group_norm(input, num_groups, weight, bias, eps)


SPEC = Spec(
    reference=reference,
    tolerance=(
        r"A result may miss the float64 one by $(8 + \sqrt{N}) \cdot 2^{-24}$ of the absolute sum "
        "of its terms, the mean among them, plus one rounding to its dtype."
    ),
    cases=[
        case((1, 2, 3), 1),
        case((2, 6, 5), 3),
        case((3, 4), 2),
        case((2, 3, 4, 5), 3),
        common.case(arguments((2, 4, 9), 2) | {"eps": 0.5}),
        case((2, 4, 32), 2, fill=normal(1, 3000), note="a mean of 3000"),
        case((2, 4, 5, 3), 2, "bfloat16", "sliced"),
        case((1, 4, 37), 2, "float16", fill=normal(500), note="squares beyond float16"),
        case((1, 6, 2777), 2, fill=drifting, note="a long group"),
        case((0, 4, 3), 2, advisory=True),
        case((2, 4, 0), 2, advisory=True),
        case((2, 4, 3), 3, raises="groups", advisory=True),
        *common.refusals(arguments((2, 4, 3), 2), "bias"),
        case((3, 64, 129, 127), 8, gpu_only=True),
        case((2**12 + 5, 32, 16411), 4, "bfloat16", gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case((1, 4, 5), 2),
    trace_constants={"BLOCK": 4},
    rules=Rules(max_launches=1, passes=2, uses=("tl.reduce",)),
)

MISTAKES = [
    Mistake(
        "Counting the spare lanes",
        {"tl.where(cols < N, 1.0, 0.0)": "1.0"},
        "wrong-values",
        "A filler of 0 changes no sum, but it does pull a mean towards 0. What changes nothing "
        "here is a set with a count of 0.",
    ),
    Mistake(
        "Dividing by a count of zero",
        {"tl.maximum(count, 1.0)": "count"},
        "wrong-values",
        "In a group shorter than a block, some lanes never meet an element. Their share is 0 / 0, "
        "and the NaN reaches the whole group.",
    ),
    Mistake(
        "Adding the lanes' squared deviations",
        {"tl.rsqrt(group_m2 / N": "tl.rsqrt(tl.sum(m2, axis=0) / N"},
        "wrong-values",
        "Each lane measured from its own mean. That leaves out the spread between the lanes, "
        "which in a short group is all the spread there is.",
    ),
    Mistake(
        "The mean square less the squared mean",
        {"group_m2 / N": "tl.sum(m2 + count * mean * mean) / N - group_mean * group_mean"},
        "wrong-values",
        "It is right on paper, and on data centred near 0. With a mean of 3000, it subtracts two "
        "float32 numbers near nine million to get a variance near 1.",
    ),
]

BENCH = Bench(
    workloads=[
        workload((32, 320, 64, 64), "bfloat16"),
        workload((64, 256, 56, 56), "float32"),
        workload((1, 128, 512, 512), "bfloat16"),
    ],
    peers=common.torch_peers(eager),
)
