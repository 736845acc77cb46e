"""Descriptions of input tensors. The grader and the benchmark turn them into real ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from triton_katas.spec.tolerances import Array

FLOATS = ("float32", "float16", "bfloat16")

Fill = Callable[[np.random.Generator, tuple[int, ...]], Array]
Layout = Literal["contiguous", "transposed", "sliced", "padded", "offset", "broadcast", "far"]


def normal(scale: float = 1.0, mean: float = 0.0) -> Fill:
    """Fill with normally distributed numbers."""
    return lambda rng, shape: rng.normal(mean, scale, shape)


def uniform(low: float, high: float) -> Fill:
    """Fill with numbers drawn evenly from `[low, high)`."""
    return lambda rng, shape: rng.uniform(low, high, shape)


def integers(low: int, high: int) -> Fill:
    """Fill with integers drawn evenly from `[low, high)`."""
    return lambda rng, shape: rng.integers(low, high, shape)


def planted(base: Fill, *plants: tuple[Any, float]) -> Fill:
    """Fill with `base`, then set each `(index, value)`: a NaN here, a row of `-inf` there."""

    def fill(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        values = base(rng, shape)
        for index, value in plants:
            values[index] = value
        return values

    return fill


@dataclass(frozen=True)
class Tensor:
    """An input tensor.

    Attributes:
        layout: How it lies in memory.
            `transposed`: the last two axes are swapped.
            `sliced`: every other element on each axis of a larger tensor, from an offset.
            `padded`: dense rows with a gap between them.
            `offset`: contiguous, but one element past an aligned address.
            `broadcast`: the first axis has stride 0.
            `far`: the first axis has a stride so large that its last index lies past element
            2^31, which shows 32-bit overflow while touching little memory.
        fill: Makes the values, which are then rounded to `dtype`.
        requires_grad: Whether autograd tracks it.
        device: `"cpu"` or `"meta"` for a tensor that is on the wrong device on purpose.
    """

    shape: tuple[int, ...]
    dtype: str = "float32"
    layout: Layout = "contiguous"
    fill: Fill = normal()  # noqa: RUF009 - a function, so nothing mutable is shared
    requires_grad: bool = False
    device: str | None = None


class Big(Protocol):
    """A tensor too large to copy to the host, as `Case.slices` sees it.

    In row-major order its elements repeat `pattern`, whose length is a prime, so that an offset
    which wrapped at 2^31 or 2^32 reads another value.
    """

    shape: tuple[int, ...]
    pattern: Array

    def __getitem__(self, index: Any) -> Array:
        """Copy these elements to the host, as float64 or int64."""


def ends(length: int, width: int = 64) -> list[slice]:
    """Return the slices of an axis that a large case checks: the first, middle and last."""
    starts = sorted({0, max(0, (length - width) // 2), max(0, length - width)})
    return [slice(start, min(length, start + width)) for start in starts]
