"""What the two normalisations share. RMS norm is layer norm without the centring or the bias."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from triton_katas.spec import Array, Expect, sum_slack

TOLERANCE = (
    r"Each result may miss the float64 one by $(8 + \sqrt{n}) \cdot 2^{-24}$ of the absolute sum "
    "of its terms, where $n$ counts the elements that were added up on the way, plus one rounding "
    "to its dtype. The input's gradient passes through two sums in a row, and gets twice that."
)
# (M, N): a single element, ragged rows, more rows than programs, and a row just over a block.
SHAPES = ((1, 1), (2, 3), (7, 37), (3, 1025))


@dataclass(frozen=True)
class Rows:
    """Normalised rows, in float64.

    Attributes:
        hat: The rows before weight and bias.
        scale: What a rounding error in `hat` is relative to. A large mean makes it large.
    """

    hat: Array
    rstd: Array
    scale: Array
    centred: bool
    axes: tuple[int, ...]
    length: int

    def mean(self, values: Array) -> Array:
        """Return the mean of each row of `values`."""
        return np.asarray(values.mean(self.axes, keepdims=True))

    def output(self, weight: Array | None, bias: Array | None = None) -> Expect:
        """Return the expected output."""
        w, b = 1.0 if weight is None else weight, 0.0 if bias is None else bias
        return Expect(self.hat * w + b, sum_slack(self.scale * abs(w) + abs(b), self.length))

    def input_gradient(self, dy: Array, weight: Array | None, plus: Array | float = 0.0) -> Expect:
        """Return the expected gradient of the input, with `plus` added to it."""
        g = dy if weight is None else dy * weight
        value = g - self.hat * self.mean(g * self.hat) - self.centred * self.mean(g)
        size = abs(g) + self.centred * self.mean(abs(g))
        size += self.scale * self.mean(abs(g * self.hat))
        size += abs(self.hat) * self.mean(abs(g) * self.scale)
        slack = 2 * sum_slack(self.rstd * size + abs(plus), self.length)
        return Expect(self.rstd * value + plus, slack)

    def across_rows(self, terms: Array, sizes: Array) -> Expect:
        """Return the expected sum of `terms` over all rows."""
        rows = tuple(range(terms.ndim - len(self.axes)))
        count = terms.size // self.length + self.length
        return Expect(terms.sum(rows), sum_slack(sizes.sum(rows), count))

    def weight_gradient(self, dy: Array) -> Expect:
        """Return the expected gradient of the weight."""
        return self.across_rows(dy * self.hat, abs(dy) * self.scale)


def normalise(x: Array, shape: Sequence[int], eps: float, centred: bool) -> Rows:
    """Normalise `x` over its last axes, which have this shape."""
    axes = tuple(range(-len(shape), 0))
    shifted = x - centred * x.mean(axes, keepdims=True)
    rstd = 1 / np.sqrt((shifted**2).mean(axes, keepdims=True) + eps)
    scale = rstd * (abs(shifted) + centred * abs(x).mean(axes, keepdims=True))
    return Rows(shifted * rstd, rstd, scale, centred, axes, math.prod(shape))
