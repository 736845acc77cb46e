"""How `fast_adamw` is judged and timed."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from triton_katas.families import common, models
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Peer,
    Spec,
    Tensor,
    Workload,
    ends,
    normal,
    planted,
    uniform,
    unit_roundoff,
)
from triton_katas.spec.usage import Contract, Usage

U = unit_roundoff("float32")
Shape = tuple[int, ...]
MOMENTS = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
SETTINGS = {"lr": 0.05, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0.1}


def updated(
    row: Sequence[Array], step: int, dtype: str,
    lr: float, betas: tuple[float, float], eps: float, weight_decay: float,
    amsgrad: bool = False, maximize: bool = False,
) -> Iterator[Expect]:  # fmt: skip
    """Yield a parameter and its moments after the step with this number."""
    param, grad, exp_avg, exp_avg_sq, *most = row
    m = betas[0] * exp_avg + (1 - betas[0]) * (-grad if maximize else grad)
    v = betas[1] * exp_avg_sq + (1 - betas[1]) * grad**2
    divisor = np.maximum(v, most[0]) if amsgrad else v
    factor = lr / (1 - betas[0] ** step) / (np.sqrt(divisor / (1 - betas[1] ** step)) + eps)
    m_slack = 4 * U * (abs(exp_avg) + (1 - betas[0]) * abs(grad))
    p_slack = 2 * U * abs(param) + factor * (m_slack + 12 * U * abs(m))
    yield Expect(param * (1 - lr * weight_decay) - factor * m, p_slack, dtype)
    yield Expect(m, m_slack, dtype)
    yield Expect(v, 4 * U * v, dtype)
    if amsgrad:
        yield Expect(divisor, 4 * U * v, dtype)


@np.errstate(all="ignore")
def reference(
    rows: Sequence[Sequence[Array]], steps: Sequence[int], dtypes: Sequence[str], **settings: Any
) -> tuple[Expect, ...]:
    each = zip(rows, steps, dtypes, strict=True)
    return tuple(expect for one in each for expect in updated(*one, **settings))


def one_step(
    optimizer: Any,
    rows: Sequence[Sequence[Any]],
    steps: Sequence[int],
    dtypes: Any,
    **settings: Any,
) -> list[Any]:
    """Step from this state, given as rows of a parameter, its gradient and its moments."""
    import torch

    stepper = optimizer([row[0] for row in rows], **settings)
    for (param, grad, *moments), step in zip(rows, steps, strict=True):
        param.grad = grad
        stepper.state[param] = dict(zip(MOMENTS, moments, strict=False))
        stepper.state[param]["step"] = torch.tensor(step - 1.0, device=param.device)
    stepper.step()
    return [x for param, _, *moments in rows for x in (param, *moments)]


def row(
    shape: Shape,
    dtype: str = "float32",
    layouts: tuple[Any, Any, Any] = ("contiguous",) * 3,
    scale: float = 1.0,
    moments: int = 2,
) -> list[Tensor]:
    """Return a parameter, its gradient and its moments, with a layout for each of the three."""
    squares = [Tensor(shape, dtype, layouts[2], uniform(0, scale**2))] * (moments - 1)
    grad, average = (Tensor(shape, dtype, layout, normal(scale)) for layout in layouts[1:])
    return [Tensor(shape, dtype, layouts[0]), grad, average, *squares]


def case(
    name: str, rows: list[list[Tensor]], first: int = 1, settings: Any = None, **options: Any
) -> Case:
    """Return a case in which the first tensor takes its step number `first`, the next one more."""
    steps, dtypes = [*range(first, first + len(rows))], [row[0].dtype for row in rows]
    args = {"rows": rows, "steps": steps, "dtypes": dtypes} | SETTINGS | (settings or {})
    return Case(name, args, call=one_step, **options)


def huge_step(optimizer: Any, **row: Any) -> list[Any]:
    return one_step(optimizer, [[*row.values()]], [3], None, **SETTINGS)


def slices(**row: Big) -> Iterator[tuple[slice, tuple[Expect, ...]]]:
    for part in ends(row["param"].shape[0], 4096):
        yield part, reference([[x[part] for x in row.values()]], [3], ["bfloat16"], **SETTINGS)


HUGE = dict(zip(("param", "grad", *MOMENTS), row((2**31 + 4099,), "bfloat16"), strict=False))
SPOILED = Tensor((37,), fill=planted(normal(), (1, math.nan), (2, math.inf)))
C, T = "contiguous", "transposed"
LAYOUTS = ((T, T, T), (T, C, T), (C, T, C), ("sliced", C, C), (C, "broadcast", T))

SPEC = Spec(
    reference=reference,
    tolerance=(
        "The moments may miss the float64 result by four float32 roundings of their terms, and "
        "the update by twelve more, plus one rounding to each tensor's dtype."
    ),
    cases=[
        case("one number", [row(())]),
        case("sizes around a block", [row((n,)) for n in (1024, 0, 2051, 5, 0)]),
        case("three dtypes", [row((37,), dtype) for dtype in ("bfloat16", "float32", "float16")]),
        case("gradients near eps", [row((37,), scale=1e-8)], 100_000),
        case("a beta of zero", [row((37,))], 3, {"betas": (0.0, 0.5), "weight_decay": 0.0}),
        case("amsgrad", [row((1030,), moments=3)], 2, {"amsgrad": True, "maximize": True}),
        case("NaN and infinity", [[row((37,))[0], SPOILED, *row((37,))[2:]]]),
        case("views", [row((3, 5), layouts=layouts) for layouts in LAYOUTS[1::2]]),
        case("a misaligned gradient", [row((1030,), layouts=(C, "offset", C))]),
        case("moments of another shape", [row((5,))[:2] + row((6,))[2:]], raises="shape"),
        case(
            "moments of another dtype", [row((5,))[:2] + row((5,), "float16")[2:]], raises="dtype"
        ),
        case("a negative rate", [row((5,))], 1, {"lr": -1.0}, raises="learning rate"),
        case("every layout", [row((67, 131), layouts=each) for each in LAYOUTS], gpu_only=True),
        case("300 tensors", [row((n * 37,), "bfloat16") for n in range(300)], gpu_only=True),
        case("a table that must be pinned", [row((3,))] * 1200, gpu_only=True),
        case(
            "amsgrad on long tensors",
            [row((100_003,), dtype, moments=3) for dtype in ("float32", "float16")],
            settings={"amsgrad": True},
            gpu_only=True,
        ),
        Case("2147487747 elements", HUGE, call=huge_step, slices=slices, gpu_only=True),
    ],
    trace=case("two tensors", [row((21,)), row((5,))]),
)

MISTAKES = [
    Mistake(
        "Bisecting to the tensor before",
        {"<= block, half, 0)": "< block, half, 0)"},
        "unwritten-output",
        "A tensor's first block then looks for its elements past the end of the one before.",
    ),
    Mistake(
        "One step count for all",
        {"columns + tensor, factors_ptr + 8 * tensor": "columns + tensor, factors_ptr"},
        "wrong-values",
        "A parameter that had no gradient for a while, or was unfrozen late, has its own count.",
    ),
    Mistake(
        "Updating only the copy",
        {"        x.copy_(copy)": "        pass"},
        "wrong-values",
        "A parameter with gaps is updated in a dense copy, and the model never learns it.",
    ),
]


def tensors(shapes: Sequence[Shape], dtype: str, scale: float = 1.0) -> dict[str, Tensor]:
    return {
        f"{kind}{i}": Tensor(shape, dtype, fill=normal(scale))
        for i, shape in enumerate(shapes)
        for kind in ("param", "grad")
    }


def split(args: dict[str, Any]) -> tuple[list[Any], list[Any], dict[str, Any]]:
    """Return the parameters, their gradients and the settings."""
    params, grads = ([args[n] for n in args if n.startswith(kind)] for kind in ("param", "grad"))
    return params, grads, {n: x for n, x in args.items() if not n.startswith(("param", "grad"))}


def drive(optimizer: Callable[..., Any], **args: Any) -> Callable[[], list[Any]]:
    params, grads, settings = split(args)
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad
    stepper = optimizer(params, **settings)

    def step() -> list[Any]:
        stepper.step()
        return params

    return step


def adamw(params: Any, **settings: Any) -> Any:
    import torch

    return torch.optim.AdamW(params, **settings)


def usage(name: str, **settings: Any) -> Usage:
    def args(length: int) -> dict[str, Any]:
        return tensors([(length, 24), (7,)], "float32") | {"lr": 0.05} | settings

    return Usage(name, "fast_adamw", adamw, args, overwrites=("param0", "param1"), drive=drive)


CONTRACT = Contract([usage("AdamW"), usage("AMSGrad, maximizing", amsgrad=True, maximize=True)])


def stepping(name: str, **kind: bool) -> Peer:
    optimizer = functools.partial(adamw, **kind)
    return Peer(name, lambda step: step(), setup=lambda **args: {"step": drive(optimizer, **args)})


def with_state(**args: Any) -> dict[str, Any]:
    params, grads, settings = split(args)
    state = [[param.new_zeros(param.shape) for param in params] for _ in range(2)]
    steps = [param.new_zeros(()).float() for param in params]
    return {"lists": (params, grads, *state, [], steps), **settings}


def foreach_step(lists: Any, lr: float) -> list[Any]:
    """What compiling `AdamW.step` traces, without compiling again for each optimizer object."""
    from torch.optim.adamw import adamw

    defaults = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 1e-2}
    flags = {"amsgrad": False, "maximize": False, "foreach": True, "capturable": True}
    adamw(*lists, lr=lr, **defaults, **flags)
    return lists[0]


def layers(model: models.Model, most: int = 160_000_000) -> list[Shape]:
    """Return the shapes in four of a model's layers, less those that would pass `most` elements."""
    hidden, q, kv = model.hidden, model.heads * model.head_size, model.kv_heads * model.head_size
    attention = [(hidden,), (q, hidden), (kv, hidden), (kv, hidden), (hidden, q)]
    mlp = [(hidden,), (model.mlp, hidden), (model.mlp, hidden), (hidden, model.mlp)]
    shapes: list[Shape] = []
    for shape in 4 * (attention + mlp):
        if sum(map(math.prod, [*shapes, shape])) <= most:
            shapes.append(shape)
    return shapes


def timed(name: str, group: str, shapes: Sequence[Shape], dtype: str = "bfloat16") -> Workload:
    args = tensors(shapes, dtype, 0.02)  # so small that a step left out would be seen
    size, count = sum(map(math.prod, shapes)), len(shapes)
    label = f"{name}, {size / 1e6:.3g}M {dtype} in {count} tensor{'s' * (count > 1)}"
    return Workload(label, args | {"lr": 0.01}, 7 * size * common.ITEMSIZE[dtype], group=group)


BENCH = Bench(
    workloads=[
        *(timed(model.name, model.group, layers(model)) for model in models.MODELS),
        *(timed(m.name, m.group, layers(m, 80_000_000), "float32") for m in models.MODELS[1::3]),
        timed("Tiny tensors", models.EXTREMES, [(64 + 24 * i,) for i in range(64)]),
        timed("An embedding", models.EXTREMES, [(50257, 3072)]),
        models.host_time(tensors([(1024,)] * 4, "bfloat16", 0.02) | {"lr": 0.01}, 7 * 2 * 4096),
    ],
    peers=[
        stepping("eager", foreach=True),
        stepping("fused AdamW", fused=True),
        Peer("torch.compile", foreach_step, compiled=True, setup=with_state),
    ],
)
