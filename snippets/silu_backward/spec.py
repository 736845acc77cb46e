"""How `silu_backward` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, pointwise, training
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
    ends,
    normal,
    unit_roundoff,
)

FLUSHED = 1e-30  # a GPU flushes a sigmoid below 1e-38 to zero


def sigmoid(x: Array) -> tuple[Array, Array]:
    """Return the sigmoid, and the error allowed to it."""
    s = np.exp(-np.logaddexp(0, -x))
    return s, s * unit_roundoff("float32") * (12 + 2 * abs(x))


def reference(input: Array) -> Expect:
    s, error = sigmoid(input)
    return Expect(input * s, abs(input) * error + FLUSHED)


def gradients(dout: Array, input: Array) -> dict[str, Expect]:
    s, error = sigmoid(input)
    slack = abs(dout) * (1 + abs(input)) * error + FLUSHED
    return {"input": Expect(dout * s * (1 + input * (1 - s)), slack)}


def slices(input: Big, grad: Big) -> Iterator[tuple[slice, Any]]:
    for part in ends(input.shape[0], 8192):
        yield part, reference(input[part])
        yield part, gradients(grad[part], input[part])


def both(
    shape: tuple[int, ...], dtype: str = "float32", layout: Any = "contiguous", **options: Any
) -> list[Case]:
    tensor = Tensor(shape, dtype, layout, normal(3))
    return training.both_passes({"input": tensor}, tensor, **options)


def eager(input: Any) -> Any:
    import torch

    return torch.nn.functional.silu(input)


LOUD = {"input": Tensor((37,), fill=normal(100))}
HUGE = Tensor((pointwise.HUGE,), "bfloat16")
TIMED = Tensor((4096, 14336), "bfloat16")

SPEC = Spec(
    reference=reference,
    gradients=gradients,
    tolerance=(
        r"A result may miss the float64 one by $(12 + 2|x|) \cdot 2^{-24}$ of its terms, plus one "
        "rounding to its dtype. `exp` magnifies the rounding of its argument, which is why the "
        "bound grows with $x$."
    ),
    cases=[
        *both((1,)),
        *both((37,)),
        *both((2, 3, 7)),
        *both((2053,)),
        training.backward({"input": Tensor((3, 11))}, Tensor((3, 11), layout="broadcast")),
        *both((5, 7), layout="transposed"),
        *both((301,), "float16", "sliced"),
        *both((301,), "bfloat16"),
        *training.both_passes(LOUD, Tensor((37,)), "inputs in the hundreds"),
        *both((), advisory=True),
        *both((0, 3), advisory=True),
        common.case({"input": Tensor((3,), "float64")}, raises="dtype", advisory=True),
        *both((129, 14336), "bfloat16", gpu_only=True),
        training.huge({"input": HUGE}, HUGE, slices),
    ],
    trace=training.backward({"input": Tensor((21,))}, Tensor((21,))),
    trace_constants={"BLOCK": 8},
    rules=Rules(max_launches=1, backward_launches=1, stored_gradients=True),
)

MISTAKES = [
    Mistake(
        "Returning the slope alone",
        {"dout * slope": "slope"},
        "wrong-gradient",
        "The chain rule is a product. A test by `out.sum().backward()` cannot tell, since there "
        "every element of `dout` is 1.",
    ),
    Mistake(
        "Saving the output",
        {"ctx.save_for_backward(x)": "ctx.save_for_backward(out)"},
        "wrong-gradient",
        "That works for ReLU, whose output tells its slope. SiLU has the same output at two "
        "negative inputs with different slopes, so the backward pass needs the input.",
    ),
    Mistake(
        "Assuming that the incoming gradient is contiguous",
        {"dout.contiguous()": "dout"},
        "out-of-bounds",
        "The output was contiguous, but its gradient is whatever view the next operation hands "
        "back. After a sum, that is a broadcast, which holds fewer numbers than its shape says.",
    ),
    Mistake(
        "A sigmoid that overflows",
        {"s = tl.sigmoid(x)": "s = tl.exp(x) / (1 + tl.exp(x))"},
        "wrong-gradient",
        "From an input of 89 on, this is infinity over infinity. The loss is still finite, and "
        "the next step makes the weights NaN.",
    ),
]

BENCH = Bench(
    workloads=training.workloads(
        "4096×14336 bfloat16",
        {"input": TIMED},
        TIMED,
        (2 * common.nbytes(TIMED), 3 * common.nbytes(TIMED)),
    ),
    peers=common.torch_peers(eager),
)
