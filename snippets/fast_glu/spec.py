"""How `fast_glu` is judged and timed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common, models, training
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
    planted,
    unit_roundoff,
)
from triton_katas.spec.usage import Contract, Usage

U = unit_roundoff("float32")
FLUSHED = 1e-30  # a GPU flushes a share below 1e-38 to zero
ACTIVATIONS = ("silu", "gelu", "gelu_tanh")


def shares(gate: Array, activation: str) -> tuple[Array, Array, Array, Array]:
    """Return the share of the gate that passes and its slope, then the error allowed to each."""
    if activation == "gelu":
        share = np.vectorize(math.erfc, otypes=[float])(-gate / math.sqrt(2)) / 2
        rise = np.exp(-(gate**2) / 2) / math.sqrt(2 * math.pi)
        return share, rise, U * (4 + 4 * share), U * (12 + 2 * gate**2) * rise
    scale, bend = (1, 0) if activation == "silu" else (math.sqrt(8 / math.pi), 0.044715 * gate**2)
    inner, slope = scale * gate * (1 + bend), scale * (1 + 3 * bend)
    share = np.exp(-np.logaddexp(0, -inner))
    slack = U * (12 + 6 * abs(inner)) * share
    return share, share * (1 - share) * slope, slack, slack * slope


@np.errstate(all="ignore")
def reference(gate: Array, up: Array, activation: str = "silu") -> Expect:
    share, _, slack, _ = shares(gate, activation)
    return Expect(gate * share * up, slack * abs(gate * up) + FLUSHED)


@np.errstate(all="ignore")
def gradients(dout: Array, gate: Array, up: Array, activation: str = "silu") -> dict[str, Expect]:
    share, rise, share_slack, rise_slack = shares(gate, activation)
    slack = abs(dout * up) * (share_slack + abs(gate) * rise_slack) + FLUSHED
    return {
        "gate": Expect(dout * up * (share + gate * rise), slack),
        "up": reference(gate, dout, activation),
    }


def slices(gate: Big, up: Big, grad: Big) -> Iterator[tuple[slice, Any]]:
    for rows in ends(gate.shape[0], 4):
        yield rows, reference(gate[rows], up[rows])
        yield rows, gradients(grad[rows], gate[rows], up[rows])


def operands(
    shape: tuple[int, ...],
    dtype: str = "float32",
    layout: Any = "contiguous",
    activation: str = "silu",
) -> dict[str, Any]:
    tensor = Tensor(shape, dtype, layout, normal(3))
    return {"gate": tensor, "up": tensor, "activation": activation}


def both(args: dict[str, Any], layout: Any = "contiguous", note: str = "", **options: Any) -> Case:
    """Return the case that checks both passes, from a gradient of this layout."""
    grad = Tensor(args["gate"].shape, args["gate"].dtype, layout)
    return training.backward(args, grad, note, **options)


def with_gate(fill: Any, activation: str) -> dict[str, Any]:
    return operands((3, 37), activation=activation) | {"gate": Tensor((3, 37), fill=fill)}


def only(name: str) -> Case:
    args = SMALL | {name: replace(SMALL[name], requires_grad=True)}
    return common.case(args, f"a gradient for {name} alone", grad=Tensor((2, 11)))


def eager(gate: Any, up: Any, activation: str = "silu") -> Any:
    import torch.nn.functional as F

    if activation == "silu":
        return F.silu(gate) * up
    return F.gelu(gate, approximate="tanh" if activation == "gelu_tanh" else "none") * up


def liger(gate: Any, up: Any, activation: str = "silu") -> Any:
    from liger_kernel.ops.geglu import LigerGELUMulFunction
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    return (LigerSiLUMulFunction if activation == "silu" else LigerGELUMulFunction).apply(gate, up)


def halves(projected: Any, activation: str) -> dict[str, Any]:
    gate, up = projected.chunk(2, dim=-1)
    return {"gate": gate, "up": up, "activation": activation}


SMALL = operands((2, 11))
ODD = planted(normal(), ((0, 1), math.nan), ((1, 2), math.inf), ((2, 3), -math.inf))
HUGE = Tensor((2**17 + 5, 16400), "bfloat16")
HUGE_ROWS = replace(HUGE, layout="padded")

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        r"A sigmoid of $x$ may miss the float64 one by $(12 + 6|x|) \cdot 2^{-24}$ of itself, "
        r"since `exp` magnifies the rounding of its argument. GELU's $(1 + \text{erf}) / 2$ "
        "may miss by eight roundings of 1. One rounding to the result's dtype comes on top."
    ),
    cases=[
        both(operands(())),
        *(both(operands((3, 347), activation=name)) for name in ACTIVATIONS),
        both(SMALL, "broadcast"),
        both(operands((2, 3, 24), "bfloat16", "padded")),
        both(operands((5, 7), "float16", "transposed", "gelu_tanh")),
        both(operands((2, 3, 5), layout="sliced")),
        both(operands((5, 7)) | {"up": Tensor((5, 7), "bfloat16", "sliced")}),
        common.case(operands((5, 7)) | {"up": Tensor((7,))}),
        *map(only, ("gate", "up")),
        *(both(with_gate(normal(100), name), note="gates in the hundreds") for name in ACTIVATIONS),
        *(both(with_gate(ODD, name), note="NaN and infinities") for name in ACTIVATIONS),
        both(operands((0, 3))),
        both(operands((3, 5), "bfloat16", "far")),
        *common.refusals(SMALL, "up", ("shape", "device")),
        common.case(SMALL | {"up": Tensor((2, 11), "int64")}, raises="dtype"),
        common.case(SMALL | {"activation": "relu"}, raises="activation"),
        *(
            both(operands((67, width), dtype, layout, name), gpu_only=True)
            for width, dtype, layout, name in (
                (14336, "bfloat16", "contiguous", "silu"),
                (4864, "bfloat16", "padded", "gelu"),
                (1004, "float16", "padded", "gelu_tanh"),
                (4099, "float32", "offset", "gelu"),
                (1024, "float32", "padded", "gelu_tanh"),
            )
        ),
        training.huge({"gate": HUGE, "up": HUGE_ROWS}, HUGE, slices),
    ],
    trace=both(SMALL),
    rules=Rules(max_launches=1, backward_launches=1, uncopied=("gate", "up"), uncopied_axes=2),
)

MISTAKES = [
    Mistake(
        "Half of the product rule",
        {"share + x * rise": "share"},
        "wrong-gradient",
        "The gate appears twice in `x * share`. The forward pass is right all the same.",
    ),
    Mistake(
        "Taking rows to be dense",
        {"row * between": "row * width"},
        "out-of-bounds",
        "The rows of one half of a projection lie twice their width apart.",
    ),
    Mistake(
        "The tanh's factor in a sigmoid",
        {"x * (1.5957691216057308 +": "x * (0.7978845608028654 +"},
        "wrong-values",
        "`(1 + tanh(u)) / 2` is the sigmoid of `2 * u`, not of `u`.",
    ),
]


CONTRACT = Contract(
    usages=[
        Usage("SwiGLU", "fast_glu", eager, lambda n: training.tracked(operands((2, n, 24)))),
        Usage(
            "GELU on the halves of one projection",
            "fast_glu",
            eager,
            lambda n: {"projected": Tensor((2, n, 40), requires_grad=True), "activation": "gelu"},
            setup=halves,
        ),
    ],
)


def timed(
    name: str, group: str, shape: tuple[int, int], activation: str = "silu", fused: bool = False
) -> list[Workload]:
    x = Tensor(shape, "bfloat16")
    inputs = {"projected": Tensor((shape[0], 2 * shape[1]), "bfloat16")}
    args = (inputs if fused else {"gate": x, "up": x}) | {"activation": activation}
    label = f"{name}{shape[0]}×{shape[1]} {activation}{' from one projection' * fused}"
    moved = (3 * common.nbytes(x), 5 * common.nbytes(x))
    peers = common.torch_peers(eager) if activation == "gelu" else None  # Liger has no such form
    return models.passes(label, group, args, x, moved, setup=halves if fused else None, peers=peers)


def of_model(model: models.Model) -> list[Workload]:
    activation = "gelu_tanh" if model.name.startswith(("Gemma", "GPT")) else "silu"
    shape, fused = (model.tokens, model.mlp), model.name.startswith("Phi")
    return timed(f"{model.name}, ", model.group, shape, activation, fused)


TINY = operands((8, 1024), "bfloat16")

BENCH = Bench(
    workloads=[
        *(workload for model in models.MODELS for workload in of_model(model)),
        *timed("", models.EXTREMES, (1, 2**25)),
        *timed("", models.EXTREMES, (2**20, 8), fused=True),
        *timed("", models.EXTREMES, (16, 14336), fused=True),
        *timed("", models.EXTREMES, (4097, 10243), "gelu"),
        models.host_time(TINY, 3 * common.nbytes(TINY["gate"])),
    ],
    peers=training.peers(eager, liger),
)
