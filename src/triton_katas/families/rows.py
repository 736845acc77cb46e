"""What the kernels share that reduce or scan one axis of a tensor."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.spec import (
    Array,
    Big,
    Case,
    Expect,
    Tensor,
    Workload,
    ends,
    integers,
    normal,
    sum_slack,
)
from triton_katas.spec.inputs import Fill, Layout

# (M, N)
SHAPES = ((1, 1), (2, 3), (5, 37), (7, 64), (3, 257), (67, 19), (2, 1031), (3, 4099))
HUGE = (2**19 + 77, 4099)
NORMAL = normal()
SMALL_INTEGERS = integers(-1, 2)
SUM_TOLERANCE = (
    r"A sum of $N$ elements may miss the float64 result by $(8 + \sqrt{N}) \cdot 2^{-24}$ of "
    r"$\sum |x|$, plus one rounding to the output's dtype. That is what float32 needs, in any "
    "order. The longest cases hold small integers, which add exactly, so that one lost element "
    "shows."
)


def slack(x: Array, magnitudes: Array, terms: int) -> Array | float:
    """Return the error allowed to float32 sums of `x`: none where they can only be exact."""
    exact = np.array_equal(x, np.round(x)) and np.all(magnitudes < 2**24)
    return 0.0 if exact else sum_slack(np.nan_to_num(magnitudes, posinf=0.0), terms)


def pattern_sum(x: Big) -> Array:
    """Return the sum of a vector, or of a matrix, that is too large to copy."""
    repeats, rest = divmod(int(np.prod(x.shape)), len(x.pattern))
    return np.asarray(repeats * x.pattern.sum() + x.pattern[:rest].sum())


class Cases:
    """Makes the cases of a launcher whose first argument is `input`; `extra` are its others."""

    def __init__(self, reference: Callable[..., Expect], **extra: Any) -> None:
        self.reference, self.extra = reference, extra

    def one(
        self,
        shape: tuple[int, ...],
        dtype: str = "float32",
        layout: Layout = "contiguous",
        fill: Fill = NORMAL,
        **options: Any,
    ) -> Case:
        """Return the case for one input. `options` go to `common.case`."""
        return common.case({"input": Tensor(shape, dtype, layout, fill), **self.extra}, **options)

    def small(self) -> list[Case]:
        """Return the sizes, views and dtypes that every such kernel must take, smallest first."""
        views: list[Layout] = ["transposed", "sliced", "padded", "offset", "broadcast"]
        return [
            *(self.one(shape) for shape in SHAPES),
            self.one((45,)),
            self.one((2, 3, 11), layout="transposed"),
            *(self.one((3, 45), layout=view) for view in views),
            *(self.one((3, 300), dtype) for dtype in ("float16", "bfloat16")),
            self.one((0, 3), advisory=True),
            self.one((3, 5), "float16", "far", advisory=True),
            self.one((2, 3), "float64", raises="dtype", advisory=True),
        ]

    def other_axes(self) -> list[Case]:
        """Return the cases for a `dim` that is not the last, and for a tensor with no axes."""
        return [
            common.case({"input": Tensor(shape), "dim": dim}, advisory=True)
            for shape, dim in (((7, 3), 0), ((2, 5, 3), -2), ((), 0))
        ]

    def large(self, shape: tuple[int, int], dtype: str, **options: Any) -> Case:
        """Return a GPU case that is checked on its first, middle and last rows."""

        def slices(input: Big, **extra: Any) -> Iterator[tuple[slice, Expect]]:
            for part in ends(input.shape[0], 4):
                yield part, self.reference(input[part], **extra)

        return self.one(shape, dtype, gpu_only=True, slices=slices, **options)

    def workload(self, M: int, N: int, dtype: str, written: int | None = None) -> Workload:
        """Return a timed call that writes `written` bytes a row, or else as many as it reads."""
        args = self.one((M, N), dtype).args
        read = common.nbytes(args["input"])
        return Workload(f"{M}×{N} {dtype}", args, read + (read if written is None else M * written))
