"""How `rope` is judged and timed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    uniform,
    unit_roundoff,
)


def reference(x: Array, cos: Array, sin: Array) -> Expect:
    cos, sin = (np.expand_dims(np.concatenate([t, t], axis=-1), -3) for t in (cos, sin))
    x1, x2 = np.split(x, 2, axis=-1)
    along, across = x * cos, np.concatenate([-x2, x1], axis=-1) * sin
    return Expect(along + across, 2 * unit_roundoff("float32") * (abs(along) + abs(across)))


def gradients(grad: Array, x: Array, cos: Array, sin: Array) -> dict[str, Expect]:
    return {"x": reference(grad, cos, -sin)}


def sequences(x: Big, cos: Big, sin: Big) -> Iterator[tuple[Any, Expect]]:
    for part in ends(x.shape[0], 1):
        yield part, reference(x[part], cos[:], sin[:])


def operands(
    shape: tuple[int, int, int, int],
    dtype: str = "float32",
    layout: str = "contiguous",
    batch: tuple[int, ...] = (),
    **table: Any,
) -> dict[str, Tensor]:
    angles = Tensor((*batch, shape[2], shape[3] // 2), fill=uniform(-1, 1), **table)
    return {"x": Tensor(shape, dtype, layout), "cos": angles, "sin": angles}


def case(args: dict[str, Tensor], back: str | None = None, **options: Any) -> Case:
    """Return a forward case or, given the incoming gradient's layout, a backward one."""
    if back is None:
        return common.case(args, **options)
    x = replace(args["x"], requires_grad=True)
    grad = Tensor(x.shape, x.dtype, back)
    return common.case(args | {"x": x}, f"backward from a {back} gradient", grad=grad, **options)


GOOD = operands((2, 3, 5, 8))
HALF_TABLE = Tensor((5, 32), "bfloat16", fill=uniform(-1, 1))

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance="Each of the two products may be rounded to float32, and so may their sum, before "
    "one rounding to the output's dtype. Arithmetic in 16 bits misses that.",
    cases=[
        case(operands((1, 1, 1, 2))),
        case(GOOD),
        case(operands((1, 35, 2, 8))),
        case(operands((1, 1, 131, 8))),
        case(operands((1, 2, 3, 80))),
        case(operands((2, 3, 5, 8), batch=(2,))),
        case(operands((2, 3, 5, 8), batch=(1,))),
        case(operands((2, 3, 5, 8), layout="transposed")),
        case(operands((2, 3, 5, 8), layout="sliced") | {"sin": Tensor((5, 4), layout="sliced")}),
        case(operands((1, 3, 5, 128), "float16")),
        case(operands((1, 3, 5, 64), "bfloat16") | {"cos": HALF_TABLE, "sin": HALF_TABLE}),
        *(case(GOOD, back) for back in ("contiguous", "transposed", "broadcast")),
        case(operands((1, 3, 5, 128), "bfloat16"), "contiguous"),
        case(operands((2, 3, 0, 8)), advisory=True),
        case(operands((3, 3, 5, 128), "float16", "far"), advisory=True),
        *common.refusals(GOOD, "sin"),
        case(operands((1, 1, 2, 7)), raises="even", advisory=True),
        case(operands((1, 1, 2, 1026)), raises="limit", advisory=True),
        case(operands((1, 1, 2, 8), requires_grad=True), raises="gradient", advisory=True),
        case(operands((2, 7, 1031, 128), "bfloat16"), "contiguous", gpu_only=True),
        case(
            operands((4700, 7, 521, 128), "bfloat16"),
            slices=sequences,
            gpu_only=True,
            advisory=True,
        ),
    ],
    trace=case(operands((1, 3, 3, 6))),
    trace_constants={"BLOCK_H": 2, "BLOCK_L": 2},
    rules=Rules(
        max_launches=1, backward_launches=1, stored_gradients=True, uncopied=("x", "cos", "sin")
    ),
)

MISTAKES = [
    Mistake(
        "Splitting the head at the block's size",
        {"(d + half) * stride_xd": "(d + BLOCK_D) * stride_xd"},
        "out-of-bounds",
        "`BLOCK_D` is `half` rounded up to a power of two. They are equal for heads of 64 and "
        "128, and not for the 80 or 96 of some models.",
    ),
    Mistake(
        "One table for the whole batch",
        {"cos_ptr + b * stride_cb": "cos_ptr", "sin_ptr + b * stride_sb": "sin_ptr"},
        "wrong-values",
        "In training every sequence starts at position 0. In decoding each is somewhere else.",
    ),
    Mistake(
        "Turning the gradient the same way",
        {"sin.to(tl.float32) * sign": "sin.to(tl.float32)"},
        "wrong-gradient",
        "The gradient has the right length and the wrong direction, so its norm looks healthy.",
    ),
    Mistake(
        "Writing with the input's strides",
        {"+ d * stride_od": "+ d * stride_xd", "(d + half) * stride_od": "(d + half) * stride_xd"},
        "race",
        "`empty_like` keeps the order of a view's axes, but not its gaps. The stores for one "
        "row land in the next.",
    ),
]

BUGS = [
    Bug(
        "Splitting the head at the block's size",
        "One model of three talks nonsense",
        "Our models with heads of 64 and of 128 are fine. The one with heads of 96 talks nonsense "
        "from its first token on.",
        "Which two numbers in the kernel are equal for 64 and 128, and differ for 96?",
    ),
    Bug(
        "One table for the whole batch",
        "Answers get worse in a batch",
        "Training is fine, and so is serving one request at a time. When we decode several "
        "together, the first request's answer is as before, and the others lose their thread.",
        "In decoding, each sequence is at a position of its own. Follow `b` through the kernel.",
    ),
]


def eager(x: Any, cos: Any, sin: Any) -> Any:
    import torch

    x1, x2 = x.chunk(2, dim=-1)
    return torch.cat([x1 * cos - x2 * sin, x2 * cos + x1 * sin], dim=-1)


def liger(x: Any, cos: Any, sin: Any) -> Any:
    from liger_kernel.ops.rope import rope_forward

    rope_forward(*x.chunk(2), cos, sin)  # it turns two tensors in place: give it half of x in each
    return x


def full_tables(x: Any, cos: Any, sin: Any) -> dict[str, Any]:
    return {"x": x, "cos": cos.repeat(1, 2)[None], "sin": sin.repeat(1, 2)[None]}


def from_a_projection(x: Any, cos: Any, sin: Any) -> dict[str, Any]:
    """Return x as a model has it, with the heads of a position side by side, and real angles."""
    angles = cos.float() * np.pi
    return {"x": x.transpose(1, 2), "cos": angles.cos().to(x), "sin": angles.sin().to(x)}


def workload(B: int, H: int, L: int, D: int) -> Workload:
    table = Tensor((L, D // 2), "bfloat16", fill=uniform(-1, 1))
    args = {"x": Tensor((B, L, H, D), "bfloat16"), "cos": table, "sin": table}
    moved = common.nbytes(*args.values(), args["x"])
    return Workload(f"{B}×{H}×{L}×{D} bfloat16", args, moved, setup=from_a_projection)


BENCH = Bench(
    workloads=[workload(4, 32, 8192, 128), workload(4, 8, 8192, 128), workload(16, 12, 2048, 64)],
    peers=[
        *common.torch_peers(eager),
        Peer("Liger Kernel", liger, needs="liger_kernel", setup=full_tables),
    ],
)
