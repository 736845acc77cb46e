"""How `swiglu` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import training
from triton_katas.families.common import nbytes, refusals
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Waste,
    ends,
    normal,
    unit_roundoff,
)

FLUSHED = 1e-30  # a GPU flushes a sigmoid below 1e-38 to zero


def sigmoid(gate: Array) -> tuple[Array, Array]:
    """Return the sigmoid, and the relative error allowed to whatever is made from it."""
    return np.exp(-np.logaddexp(0, -gate)), unit_roundoff("float32") * (12 + 2 * abs(gate))


def reference(gate: Array, up: Array) -> Expect:
    s, relative = sigmoid(gate)
    return Expect(gate * s * up, relative * abs(gate * s * up) + FLUSHED)


def gradients(dout: Array, gate: Array, up: Array) -> dict[str, Expect]:
    s, relative = sigmoid(gate)
    slack = relative * abs(dout * up * s) * (1 + abs(gate)) + FLUSHED
    return {
        "gate": Expect(dout * up * s * (1 + gate * (1 - s)), slack),
        "up": reference(gate, dout),
    }


def slices(gate: Big, up: Big, grad: Big) -> Iterator[tuple[slice, Any]]:
    for rows in ends(gate.shape[0], 4):
        yield rows, reference(gate[rows], up[rows])
        yield rows, gradients(grad[rows], gate[rows], up[rows])


def both(
    shape: tuple[int, ...], dtype: str = "float32", layout: Any = "contiguous", **options: Any
) -> list[Case]:
    tensor = Tensor(shape, dtype, layout, normal(3))
    return training.both_passes({"gate": tensor, "up": tensor}, tensor, **options)


def eager(gate: Any, up: Any) -> Any:
    import torch

    return torch.nn.functional.silu(gate) * up


def liger(gate: Any, up: Any) -> Any:
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    return LigerSiLUMulFunction.apply(gate, up)


SMALL = {"gate": Tensor((2, 11)), "up": Tensor((2, 11))}
LOUD = {"gate": Tensor((3, 37), fill=normal(100)), "up": Tensor((3, 37))}
HUGE = Tensor((2**17 + 5, 16400), "bfloat16")
LLAMA = Tensor((4096, 14336), "bfloat16")

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        r"A result may miss the float64 one by $(12 + 2|\text{gate}|) \cdot 2^{-24}$ of its terms, "
        "plus one rounding to its dtype. `exp` magnifies the rounding of its argument, which is "
        "why the bound grows with the gate."
    ),
    cases=[
        *both(()),
        *both((5,)),
        *both((3, 37)),
        *both((2, 2053)),
        *both((2, 3, 19)),
        training.backward(SMALL, Tensor((2, 11), layout="broadcast")),
        *both((5, 7), layout="transposed"),
        *both((5, 7), layout="sliced"),
        *both((3, 37), "float16", "padded"),
        *both((3, 37), "bfloat16"),
        *training.both_passes(LOUD, Tensor((3, 37)), "gates in the hundreds"),
        *both((0, 3), advisory=True),
        *both((3, 0), advisory=True),
        *both((3, 5), "bfloat16", "far", advisory=True),
        *refusals(SMALL, "up"),
        *both((129, 14336), "bfloat16", gpu_only=True),
        training.huge({"gate": HUGE, "up": HUGE}, HUGE, slices),
    ],
    trace=training.backward(SMALL, Tensor((2, 11))),
    trace_constants={"BLOCK": 8},
    rules=Rules(
        max_launches=1,
        backward_launches=1,
        stored_gradients=True,
        uncopied=("gate", "up", "grad"),
        uncopied_axes=2,
    ),
)

MISTAKES = [
    Mistake(
        "Half of the product rule",
        {"s * (1 + gate * (1 - s))": "s"},
        "wrong-gradient",
        "The gate appears twice in `gate * sigmoid(gate)`, and this differentiates only the first. "
        "The forward pass is right, so only a check of the gradients shows it.",
    ),
    Mistake(
        "Assuming that the incoming gradient is contiguous",
        {"row * stride_dm + cols * stride_dn": "row * N + cols"},
        "out-of-bounds",
        "Autograd hands over whatever view it has. After a sum, that is a broadcast with a stride "
        "of 0, which holds far fewer numbers than its shape says.",
    ),
    Mistake(
        "Gradients in the wrong order",
        {"return dgate, dup": "return dup, dgate"},
        "wrong-gradient",
        "Autograd matches gradients to the arguments of `forward` by position. The shapes are "
        "equal, so it cannot notice.",
    ),
]

BUGS = [
    Bug(
        "Assuming that the incoming gradient is contiguous",
        "The simplest backward pass fails",
        "Gradients are right inside our model. But the smallest test that we could think of, "
        "`swiglu(gate, up).sum().backward()`, gives junk, and sometimes a crash.",
        "Print the shape and the strides of what `backward` is handed in that test.",
    ),
]

WASTES = [
    Waste(
        "Fused, and still heavy on memory",
        "We fused the activation to save memory traffic in training. Both passes are right and "
        "each is one launch, but they move more bytes than their inputs and outputs have.",
        "List what the backward kernel loads. Could it work any of that out from the rest?",
        "The sigmoid was stored for the backward pass, in float32. These kernels wait for memory "
        "and not for arithmetic, so it is cheaper to compute it again from `gate`, which is loaded "
        "anyway.",
        {
            "out_ptr, N, stride_gm, stride_gn, stride_um, stride_un, BLOCK: tl.constexpr\n": (
                "out_ptr, s_ptr, N,\n"
                "    stride_gm, stride_gn, stride_um, stride_un, BLOCK: tl.constexpr,\n"
            ),
            "    tl.store(out_ptr + row * N + cols, gate * tl.sigmoid(gate) * up": (
                "    s = tl.sigmoid(gate)\n"
                "    tl.store(s_ptr + row * N + cols, s, mask=cols < N)\n"
                "    tl.store(out_ptr + row * N + cols, gate * s * up"
            ),
            "up_ptr, dgate_ptr": "up_ptr, s_ptr, dgate_ptr",
            "tl.sigmoid(gate)  #": "tl.load(s_ptr + row * N + cols, cols < N, 0.0)  #",
            "ctx.save_for_backward(gate, up)": (
                "s = gate.new_empty(gate.shape, dtype=torch.float32)\n"
                "        ctx.save_for_backward(gate, up, s)"
            ),
            "(gate, up, out, N,": "(gate, up, out, s, N,",
            "gate, up = ctx": "gate, up, s = ctx",
            "dout, gate, up, dgate": "dout, gate, up, s, dgate",
        },
        par={"bytes_read": 1, "bytes_written": 1},
    ),
]

BENCH = Bench(
    workloads=training.workloads(
        "4096×14336 bfloat16",
        {"gate": LLAMA, "up": LLAMA},
        LLAMA,
        (3 * nbytes(LLAMA), 5 * nbytes(LLAMA)),
    ),
    peers=training.peers(eager, liger),
)
