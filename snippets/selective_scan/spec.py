"""How `selective_scan` is judged and timed."""

from collections.abc import Iterator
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
    sum_slack,
    uniform,
    unit_roundoff,
)
from triton_katas.spec.inputs import Fill, Layout

U = unit_roundoff("float32")


def reference(x: Array, delta: Array, A: Array, B: Array, C: Array) -> Expect:
    """Carry the state, the sum of its terms' sizes, and the error that it may have gathered."""
    out, slack = np.zeros(x.shape), np.zeros(x.shape)
    h = size = error = np.zeros((len(x), *A.shape))
    for t in range(x.shape[2]):
        exponent, c = delta[:, :, t, None] * A, C[:, None, :, t]
        decay, drive = np.exp(exponent), (delta[:, :, t] * x[:, :, t])[..., None] * B[:, None, :, t]
        error = decay * (error + U * (8 + 4 * abs(exponent)) * size) + 8 * U * abs(drive)
        h, size = decay * h + drive, decay * size + abs(drive)
        out[:, :, t] = (c * h).sum(2)
        slack[:, :, t] = (abs(c) * (error + sum_slack(size, A.shape[1]))).sum(2)
    return Expect(out, slack)


def sequences(x: Big, delta: Big, A: Big, B: Big, C: Big) -> Iterator[tuple[slice, Expect]]:
    for part in ends(x.shape[0], 1):
        yield part, reference(x[part], delta[part], A[:], B[part], C[part])


USUAL, SLOW, FAST = uniform(0.001, 0.1), uniform(0.0001, 0.001), uniform(0, 20)


def operands(
    sizes: tuple[int, int, int, int],
    dtype: str = "float32",
    layout: Layout = "contiguous",
    steps: Fill = USUAL,
) -> dict[str, Tensor]:
    """Return the arguments for (batch, D, L, N), with deltas drawn by `steps`."""
    batch, D, L, N = sizes
    return {
        "x": Tensor((batch, D, L), dtype, layout),
        "delta": Tensor((batch, D, L), dtype, layout, steps),
        "A": Tensor((D, N), "float32", layout, uniform(-16, -1)),
        "B": Tensor((batch, N, L), dtype, layout),
        "C": Tensor((batch, N, L), dtype, layout),
    }


def case(args: dict[str, Tensor], note: str = "", **options: Any) -> Case:
    x = args["x"]
    name = "batch={}, D={}, L={}, N={}".format(*x.shape, args["A"].shape[1])
    parts = [name, x.dtype, "" if x.layout == "contiguous" else x.layout, note]
    return Case(", ".join(filter(None, parts)), args, **options)


GOOD = operands((1, 2, 3, 4))

SPEC = Spec(
    reference=reference,
    tolerance=(
        r"At each token a state may gather 8 float32 roundings, and $4 |\Delta A|$ more for a "
        "GPU's exponential. That error decays with the state, and is carried to the output. "
        "Arithmetic in 16 bits misses this bound."
    ),
    cases=[
        case(operands((1, 1, 1, 4))),
        case(operands((1, 1, 5, 4))),
        case(operands((2, 3, 5, 16))),
        case(operands((1, 1, 263, 8))),
        case(operands((1, 1, 521, 4), steps=SLOW), "a long memory"),
        case(operands((1, 1, 37, 4), steps=FAST), "decays that round to 0"),
        case(operands((2, 2, 5, 4), layout="transposed")),
        case(operands((1, 3, 37, 64), "float16")),
        case(operands((1, 3, 131, 16), "bfloat16")),
        case(operands((1, 2, 0, 4)), advisory=True),
        *common.refusals(GOOD, "A"),
        *common.refusals(GOOD, "C", ("shape",)),
        case(operands((1, 2, 3, 5)), raises="state size", advisory=True),
        case(operands((3, 37, 4099, 16)), gpu_only=True),
        case(operands((2, 5, 2048, 16), "bfloat16", steps=SLOW), "a long memory", gpu_only=True),
        case(
            operands((8200, 512, 521, 4), "bfloat16"),
            slices=sequences,
            gpu_only=True,
            advisory=True,
        ),
    ],
    trace=case(operands((1, 2, 10, 4))),
    trace_constants={"BLOCK_L": 4},
    rules=Rules(max_launches=1, uses=("tl.associative_scan",)),
)

MISTAKES = [
    Mistake(
        "Composing the steps backwards",
        {"decay_2 * drive_1 + drive_2": "decay_1 * drive_2 + drive_1"},
        "wrong-values",
        "The function is associative, but the order of its arguments matters. The earlier step "
        "comes first, and it is the earlier drive that decays.",
    ),
    Mistake(
        "Adding the carry as it is",
        {"decay * carry + drive": "carry + drive"},
        "wrong-values",
        "That is right for a running total. Here the carry has decayed by a different amount at "
        "each token, and the scan's first result says by how much.",
    ),
    Mistake(
        "Carrying only what this block added",
        {"BLOCK_L - 1, h, 0.0)": "BLOCK_L - 1, drive, 0.0)"},
        "wrong-values",
        "The model then remembers nothing from more than two blocks back. A test needs three "
        "blocks to show it, and a decay so slow that something survives a whole one.",
    ),
    Mistake(
        "One B and C for the whole batch",
        {"(sequence * N + offs_n) * L": "offs_n * L"},
        "wrong-values",
        "`A` is a weight, but `B` and `C` are computed from the tokens. The channels share them, "
        "and the sequences do not.",
    ),
]


def doubling(x: Any, delta: Any, A: Any, B: Any, C: Any) -> Any:
    """The same scan on whole (batch, D, N, L) tensors, in log2(L) rounds."""
    step = delta.float()[:, :, None]
    decay, h = (step * A.float()[:, :, None]).exp(), step * x[:, :, None] * B[:, None]
    for reach in (2**i for i in range((x.shape[2] - 1).bit_length())):
        h[..., reach:] += decay[..., reach:] * h[..., :-reach]
        decay[..., reach:] = decay[..., reach:] * decay[..., :-reach]
    return (h * C[:, None]).sum(2).to(x.dtype)


def workload(batch: int, D: int, L: int, N: int) -> Workload:
    args = operands((batch, D, L, N), "bfloat16")
    moved = common.nbytes(*args.values(), args["x"])
    return Workload(f"{batch}×{D}×{L} bfloat16, N={N}", args, moved)


BENCH = Bench(
    workloads=[
        workload(4, 1536, 2048, 16),
        workload(1, 5120, 2048, 16),
        workload(1, 1536, 8192, 16),
    ],
    peers=[Peer("eager", doubling)],
)
