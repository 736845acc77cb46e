"""How `clip_grad_norm` is judged and timed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    normal,
    planted,
    sum_slack,
)

KERNELS = ("sum_squares_kernel", "clip_grad_norm_kernel")


@np.errstate(invalid="ignore")
def clipped(grad: Array, norm: float, count: int, max_norm: float, dtype: str) -> Expect:
    value = grad * np.minimum(max_norm / (norm + 1e-6), 1.0)
    return Expect(value, 2 * sum_slack(abs(value), count), dtype)


def reference(grads: list[Array], max_norm: float, dtype: str = "") -> Expect | tuple[Expect, ...]:
    """Return the expected norm, and given their `dtype`, the gradients after it."""
    norm, count = np.sqrt(sum((g**2).sum() for g in grads)), sum(g.size for g in grads)
    expected = Expect(np.asarray(norm), sum_slack(norm, count), "float32")
    if not dtype:
        return expected
    return expected, *(clipped(g, norm, count, max_norm, dtype) for g in grads)


def norm_and_grads(launcher: Callable[..., Any], grads: Any, max_norm: float, dtype: str) -> Any:
    # A copy of the norm: a wrong one that torch made and a kernel read would be called unwritten.
    return 1 * launcher(grads, max_norm), *grads


def one_tensor(launcher: Callable[..., Any], grad: Any) -> Any:
    launcher([grad], 1.0)
    return grad


def slices(grad: Big) -> Iterator[tuple[slice, Expect]]:
    (count,), squares = grad.shape, grad.pattern**2
    repeats, rest = divmod(count, len(squares))
    norm = np.sqrt(repeats * squares.sum() + squares[:rest].sum())
    for part in ends(count, 4096):
        yield part, clipped(grad[part], norm, count, 1.0, "bfloat16")


def vectors(*sizes: int, **how: Any) -> list[Tensor]:
    return [Tensor((size,), **how) for size in sizes]


def case(name: str, grads: list[Tensor], max_norm: float = 1.0, **options: Any) -> Case:
    """Return a case whose outputs are the norm and then the gradients, as they were left."""
    args = {"grads": grads, "max_norm": max_norm, "dtype": grads[0].dtype if grads else "float32"}
    return Case(f"{name}, max_norm={max_norm}", args, call=norm_and_grads, **options)


def spoiled(value: float) -> list[Tensor]:
    return [Tensor((5,)), Tensor((7,), fill=planted(normal(), (2, value)))]


SPEC = Spec(
    reference=reference,
    mutates=("grads",),
    tolerance=r"With $n$ elements in all, the norm may miss the float64 result by $8 + \sqrt{n}$ "
    "float32 roundings. A gradient may miss by twice that, plus one rounding to its dtype. In a "
    "finding, output 0 is the norm, and output $i + 1$ is `grads[i]` after the call.",
    cases=[
        case("one number", [Tensor(())], 0.001),
        case("shapes 5, 3×7 and 2", [Tensor((5,)), Tensor((3, 7)), Tensor((2,))], launches=KERNELS),
        case("a norm under the limit", vectors(5, 7), 100.0),
        case("sizes 4096, 8209 and 3", vectors(4096, 8209, 3), 2.5),
        case("empty tensors among others", vectors(0, 5, 0, 0, 7, 0)),
        case("a NaN", spoiled(np.nan)),
        case("float16 near 300", vectors(5, 7, dtype="float16", fill=normal(1, 300))),
        case("bfloat16, at odd addresses", vectors(5, 7, dtype="bfloat16", layout="offset")),
        Case("the norm of sizes 16384 and 64", {"grads": vectors(16384, 64), "max_norm": 1.0}),
        case("an infinity", spoiled(np.inf), advisory=True),
        case("no tensors", [], advisory=True),
        case("two dtypes", vectors(5) + vectors(5, dtype="float16"), raises="dtype", advisory=True),
        case("two devices", vectors(5) + vectors(5, device="meta"), raises="device", advisory=True),
        case("a view", vectors(5, layout="sliced"), raises="contiguous", advisory=True),
        case("300 tensors", vectors(*range(0, 11100, 37), dtype="bfloat16"), gpu_only=True),
        Case(
            "2147487747 elements",
            {"grad": Tensor((2**31 + 4099,), "bfloat16")},
            call=one_tensor,
            slices=slices,
            gpu_only=True,
            advisory=True,
        ),
    ],
    trace=Case("sizes 11, 3 and 6", {"grads": vectors(11, 3, 6), "max_norm": 1.0}),
    trace_constants={"BLOCK": 8},
    rules=Rules(
        max_launches=2, torch_finishes=True, host_waits=False, run_time={"max_norm": (1.0, 2.0)}
    ),
)

MISTAKES = [
    Mistake(
        "Scaling up as well as down",
        {"tl.minimum(ratio, 1.0, propagate_nan=tl.PropagateNan.ALL)": "ratio"},
        "wrong-values",
        "That normalises the gradient. Late in training, when its norm is small, every step is "
        "blown up to the limit.",
    ),
    Mistake(
        "Counting from the start of the grid",
        {"(pid - tl.load(table_ptr + t)) * BLOCK": "pid * BLOCK"},
        "wrong-values",
        "A block's place in its own tensor is its number less that tensor's first. Without that, "
        "later tensors are partly or wholly masked away.",
    ),
    Mistake(
        "Squaring before widening",
        {"g = tl.load(ptrs, mask=mask, other=0.0).to(tl.float32)": "g = tl.load(ptrs, mask, 0.0)"},
        "wrong-values",
        "In float16, $256^2$ is already infinite. The norm follows, and every gradient becomes "
        "0, on just the steps that needed clipping.",
    ),
    Mistake(
        "A cap that drops NaN",
        {", propagate_nan=tl.PropagateNan.ALL": ""},
        "wrong-values",
        "A plain `tl.minimum` passes over a NaN, where `torch.clamp` keeps it. A broken step then "
        "goes through unclipped, and most of its gradients look healthy.",
    ),
]


def as_parameters(grads: list[Any], max_norm: float) -> dict[str, Any]:
    parameters = [grad.new_empty(grad.shape) for grad in grads]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = grad
    return {"parameters": parameters, "max_norm": max_norm}


def eager(parameters: list[Any], max_norm: float, foreach: bool = True) -> Any:
    import torch

    return torch.nn.utils.clip_grad_norm_(parameters, max_norm, foreach=foreach)


def one_by_one(parameters: list[Any], max_norm: float) -> Any:
    return eager(parameters, max_norm, foreach=False)


def workload(name: str, shapes: Sequence[tuple[int, ...]], dtype: str) -> Workload:
    grads = [Tensor(shape, dtype) for shape in shapes]
    args = {"grads": grads, "max_norm": 1.0}
    return Workload(f"{name}, {len(grads)} tensors, {dtype}", args, 3 * common.nbytes(*grads))


GPT_2_LAYER = [(768, 2304), (2304,), (768, 768), (768, 3072), (3072,), (3072, 768), *[(768,)] * 6]
GPT_2 = [(50257, 768), (1024, 768), *GPT_2_LAYER * 12, (768,), (768,)]

BENCH = Bench(
    workloads=[
        workload("GPT-2", GPT_2, "float32"),
        workload("GPT-2", GPT_2, "bfloat16"),
        workload("LoRA adapters", [(16, 4096), (4096, 16)] * 128, "float32"),
    ],
    peers=[
        Peer("eager", eager, setup=as_parameters),
        Peer("a loop over tensors", one_by_one, setup=as_parameters),
    ],
)
