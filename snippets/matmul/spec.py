"""How `matmul` is judged and timed."""

from typing import Any

from triton_katas.families import matmul
from triton_katas.spec import Bench, Bug, Mistake, Peer, Rules, Spec


def eager(a: Any, b: Any) -> Any:
    return a @ b


SPEC = Spec(
    reference=matmul.product,
    tolerance=matmul.TOLERANCE,
    cases=[*matmul.cases(), *matmul.tiled_limits()],
    trace=matmul.case(7, 6, 10),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(grid_rank=2, tiled=True, dot="required", strides=True, uncopied=("a", "b")),
    bare=matmul.bare(),
)

MISTAKES = [
    *matmul.unmasked_k_mistakes(),
    Mistake(
        "Dropping the accumulator",
        {"tl.dot(a, b, acc, ": "tl.dot(a, b, "},
        "wrong-values",
        "Each step replaces the sum instead of adding to it, so only the last slice of K counts.",
    ),
    Mistake(
        "Assuming that B is row-major",
        {"* stride_bk + offs_n[None, :] * stride_bn": "* N + offs_n[None, :]"},
        "wrong-values",
        "It works until someone passes `weight.T`, which is what a linear layer does.",
    ),
    Mistake(
        "Leaving `tl.dot` at its default precision",
        {', input_precision="ieee")': ")"},
        "tf32-tolerance",
        "On Ampere and later GPUs the default for float32 is TF32, good to about three digits. "
        "Triton's interpreter ignores the setting, so the file passes on a laptop.",
    ),
]

BUGS = [
    Bug(
        "No mask along K",
        "A NaN spreads to the row before",
        "One row of A was all NaN, so that row of C is NaN, as it should be. But so is the row "
        "before it, which belongs to another customer's request. Here K is 100.",
        "Zero times NaN is NaN. In the loop's last step, which elements does each load fetch?",
    ),
]

BENCH = Bench(
    workloads=matmul.tiled_workloads(),
    peers=[Peer("eager", eager), Peer("torch.compile", eager, compiled=True)],
)
