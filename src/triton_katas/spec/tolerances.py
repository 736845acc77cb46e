"""What an output should be, how far from that it may land, and whether it did."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# dtype: (bits of precision, smallest subnormal)
_FORMATS = {
    "float64": (53, 2.0**-1074),
    "float32": (24, 2.0**-149),
    "float16": (11, 2.0**-24),
    "bfloat16": (8, 2.0**-133),
    "float8_e4m3fn": (4, 2.0**-9),
}


def unit_roundoff(dtype: str) -> float:
    """Return the largest relative error of one rounding to `dtype`; zero for integers."""
    return 2.0 ** -_FORMATS[dtype][0] if dtype in _FORMATS else 0.0


def sum_slack(magnitudes: Array | float, terms: int) -> Array:
    """Return the error allowed to a float32 sum of `terms` numbers, added in any order.

    `magnitudes` is the sum of the terms' absolute values. Rounding errors add up like a random
    walk, so they grow with the square root of the count; 8 more roundings cover short sums and
    the arithmetic that made each term. At 128 terms, TF32 misses this bound about 100 times over.
    """
    return np.asarray(unit_roundoff("float32") * (8 + terms**0.5) * magnitudes)


@dataclass(frozen=True)
class Expect:
    """One expected output. NaN and infinities must appear exactly where `value` has them.

    Attributes:
        value: The result, computed in float64 (or int64) from the inputs as they were stored.
        slack: The absolute error allowed to the arithmetic, for each element or for all. The
            output's own rounding is allowed on top.
        dtype: The output's dtype, if it is not that of the first floating-point argument.
        exact: Allow no error at all: `value` must be representable in the output's dtype.
    """

    value: Array
    slack: Array | float = 0.0
    dtype: str | None = None
    exact: bool = False

    def bound(self, dtype: str) -> Array:
        """Return the largest error allowed to each element of an output of this dtype."""
        if self.exact:
            return np.zeros(np.shape(self.value))
        smallest = _FORMATS[dtype][1] if dtype in _FORMATS else 0.0
        rounding = unit_roundoff(dtype) * (np.abs(self.value) + self.slack)
        return np.asarray(self.slack + rounding + smallest)


@dataclass(frozen=True)
class Comparison:
    """An output beside its reference.

    Attributes:
        wrong: Marks the elements that miss their bound.
        ratio: The largest error as a share of its bound; infinite where no error is allowed.
    """

    got: Array
    want: Array
    bound: Array
    wrong: Array
    ratio: float

    @property
    def passed(self) -> bool:
        """Whether every element is within its bound."""
        return not self.wrong.any()


def compare(got: Array, expect: Expect, dtype: str) -> Comparison:
    """Compare `got`, which was stored as `dtype` and has the expected shape, with `expect`.

    A NaN or an infinity passes only where the reference has the same one. A value beyond the
    dtype's range must be the infinity that it rounds to.
    """
    want = np.asarray(expect.value)
    with np.errstate(all="ignore"):
        bound = np.broadcast_to(expect.bound(dtype), want.shape)
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        if dtype in ("float16", "float32"):
            same |= np.isinf(got) & (got == (want + np.sign(want) * bound).astype(dtype))
        # Where the reference is finite but its bound is not, only a finite output is asked for.
        bound = np.where(np.isfinite(bound), bound, np.where(np.isfinite(want), np.inf, 0.0))
        finite = np.isfinite(got) & np.isfinite(want)
        ratios = np.where(same, 0.0, np.where(finite, np.abs(got - want) / bound, np.inf))
    return Comparison(got, want, bound, ~(ratios <= 1), float(ratios.max(initial=0.0)))
