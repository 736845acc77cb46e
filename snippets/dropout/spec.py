"""How `dropout` is judged and timed. Any fair mask is right, so the cases check statistics."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common, pointwise
from triton_katas.spec import (
    Array,
    Bench,
    Bug,
    Case,
    Expect,
    Faster,
    Mistake,
    Rules,
    Spec,
    Step,
    Tensor,
    uniform,
)

SIGMAS = 6
SAMPLE = 16411


def reference(input: Array, p: float, training: bool = True, seed: int | None = None) -> Expect:
    """Return the output where chance plays no part: `p` is 0 or 1, or `training` is off."""
    return Expect(input * (1 - p) if training else input, exact=True)


def echo(first: Array, second: Array, p: float, nearest: int) -> int | None:
    """Return a distance, `nearest` or more, at which two masks agree more than chance allows."""
    a, b = (np.fft.rfft((mask.ravel() - p) / (p * (1 - p)) ** 0.5) for mask in (first, second))
    scores = abs(np.fft.irfft(a * b.conj(), first.size)[nearest:]) / first.size**0.5
    return nearest + int(scores.argmax()) if scores.max() > SIGMAS else None


def unfair(dropped: Array, next_seed: Array, p: float) -> str | None:
    """Say how the masks of two neighbouring seeds differ from independent draws."""
    if abs(dropped.mean() - p) > SIGMAS * (p * (1 - p) / dropped.size) ** 0.5:
        return f"{dropped.mean():.1%} of the elements are dropped, but p is {p:.0%}"
    if (distance := echo(dropped, dropped, p, 1)) is not None:
        distance = min(distance, dropped.size - distance)
        return f"the mask repeats: elements {distance:,} apart are not dropped independently"
    if (distance := echo(dropped, next_seed, p, 0)) is not None:
        shifted = f", shifted by {distance:,} elements" if distance else ""
        return f"the next seed gives much the same mask{shifted}"
    return None


def verify(
    dtype: str, launch: Callable[..., Array], input: Array, p: float, seed: int
) -> str | None:
    out = launch()
    if out.shape != input.shape:
        return f"the output has the shape {out.shape}, not {input.shape}"
    kept = Expect(input / (1 - p), slack=2.0**-22 * input / (1 - p))
    wrong = (out != 0) & ~(abs(out - kept.value) <= kept.bound(dtype))
    if wrong.any():
        got, want = out[wrong][0], kept.value[wrong][0]
        return f"an element is {got:.7g} but should be 0 or x / (1 - p) = {want:.7g}"
    if not np.array_equal(out, launch()):
        return "the same seed gave two different outputs"
    return unfair(out == 0, launch(seed=seed + 1) == 0, p) if input.size >= SAMPLE else None


def case(tensor: Tensor, p: float = 0.3, seed: int = 7, **options: Any) -> Case:
    """Return a random case. Its inputs are never 0, so a 0 in the output was dropped."""
    args = {"input": replace(tensor, fill=uniform(1, 2)), "p": p, "seed": seed}
    return common.case(args, verify=functools.partial(verify, tensor.dtype), **options)


def arguments(tensor: Tensor, p: float = 0.0) -> dict[str, Any]:
    return {"input": tensor, "p": p}


def eager(input: Any, p: float) -> Any:
    import torch

    return torch.nn.functional.dropout(input, p)


def verify_timed(outputs: list[Any], input: Any, p: float) -> str | None:
    kept = outputs[0] != 0
    if abs(float(kept.float().mean()) - (1 - p)) > SIGMAS * (p * (1 - p) / kept.numel()) ** 0.5:
        return "it does not drop a share p of the elements"
    if not outputs[0].float().allclose(input.float() * kept / (1 - p), rtol=2.0**-7, atol=0):
        return "it does not divide the other elements by 1 - p"
    return None


SPEC = Spec(
    reference=reference,
    tolerance="Any fair mask passes. Each element must be 0, or $x / (1 - p)$ within four float32 "
    "roundings and one to the output's dtype. A seed must repeat its output exactly. The share "
    "dropped, the mask's correlation with itself at every distance, and its correlation with the "
    "next seed's mask must all be within six standard deviations of chance.",
    cases=[
        *(case(tensor) for tensor in pointwise.inputs() if tensor.shape[0] < 2000),
        case(Tensor((SAMPLE,))),
        case(Tensor((SAMPLE,), "bfloat16"), 0.75, 2**40),
        *(common.case(arguments(Tensor((37,)), p)) for p in (0, 1)),
        common.case(arguments(Tensor((37,)), 0.5) | {"training": False}, advisory=True),
        *pointwise.edges(arguments),
        common.case(arguments(Tensor((3,)), 1.5), raises="probability", advisory=True),
        common.case(arguments(Tensor((3,))) | {"seed": -1}, raises="seed", advisory=True),
        case(Tensor((2**20,)), 0.1, 0, gpu_only=True),
        pointwise.large(arguments(Tensor((pointwise.HUGE,), "bfloat16")), reference, advisory=True),
    ],
    trace=case(Tensor((21,))),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, max_launches=1, passes=1),
)

MISTAKES = [
    Mistake(
        "The same counters in every program",
        {"tl.rand(seed, offs)": "tl.rand(seed, tl.arange(0, BLOCK))"},
        "wrong-values",
        "Every block gets the same mask. The share dropped still looks right, but with rows of "
        "4,096 features, each token loses the very same ones.",
        says="the mask repeats",
    ),
    Mistake(
        "Keeping with probability p",
        {"draws >= p": "draws < p"},
        "wrong-values",
        "`p` is the chance of being dropped. A test with `p = 0.5` cannot tell.",
        says="are dropped",
    ),
    Mistake(
        "Forgetting to scale",
        {"draws >= p, scale, 0.0": "draws >= p, 1.0, 0.0"},
        "wrong-values",
        "Activations shrink by `1 - p` in training and not at inference, so the model is served "
        "with values that it never saw.",
        says="x / (1 - p)",
    ),
    Mistake(
        "Adding the program id to the seed",
        {"tl.rand(seed, offs)": "tl.rand(seed + pid, tl.arange(0, BLOCK))"},
        "wrong-values",
        "One call looks perfectly random. But a training loop that counts its seeds up gets the "
        "last step's mask again, moved by one block.",
        says="the next seed",
    ),
]

BUGS = [
    Bug(
        "The same counters in every program",
        "Stripes in the activations",
        "The share of zeros is right. But in a plot of the activations, with a row of 4,096 for "
        "each token, the zeros form vertical stripes.",
        "A random number here is a function of a seed and one more thing. Compare that thing in "
        "programs 0 and 1.",
    ),
    Bug(
        "Adding the program id to the seed",
        "Each step's mask looks familiar",
        "We pass `seed=step`. Each mask passes every test of randomness that we have. But in an "
        "animation of one layer's masks, step after step, the pattern seems to scroll.",
        "Which numbers does program 1 draw with seed 7? Does any program draw those with seed 8?",
    ),
]

BENCH = Bench(
    workloads=[
        pointwise.workload(arguments(Tensor(shape, dtype, fill=uniform(1, 2)), 0.1))
        for shape, dtype in (
            ((16384, 4096), "bfloat16"),
            ((16384, 4096), "float32"),
            ((8192, 1024), "bfloat16"),
        )
    ],
    peers=common.torch_peers(eager),
    verify=verify_timed,
)

FASTER = Faster(
    [
        Step(
            "Four draws from a counter",
            {
                "    draws = tl.rand(seed, offs)": (
                    "    counters = pid * (BLOCK // 4) + tl.arange(0, BLOCK // 4)\n"
                    "    r0, r1, r2, r3 = tl.rand4x(seed, counters)  # each (BLOCK // 4,)\n"
                    "    draws = tl.interleave(tl.interleave(r0, r2), tl.interleave(r1, r3))"
                ),
                "; an element's position is its counter": "",
            },
            "A run of Philox yields four numbers, of which `tl.rand` throws three away. "
            "`tl.rand4x` returns them as four blocks, and `tl.interleave(a, b)` zips two blocks "
            "into `a[0], b[0], a[1], b[1], ...`. So element `i` takes number `i % 4` of counter `i "
            "// 4`. The mask is another one, and just as fair.",
        ),
    ],
    workload=0,
)
