"""Runs a launch that is far too large to interpret, only to see whether an offset overflows.

The programs at the grid's corners run, each with only the first and last turn of its loops.
Nothing is stored, so the values mean nothing. An access counts only if it misses its tensor after
a 32-bit operation of that program has wrapped.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.launches import Launch, Program, spell
from triton_katas.interpreter.core.regions import Array
from triton_katas.interpreter.operations.builder import builder
from triton_katas.interpreter.operations.handles import Handle, numpy_type
from triton_katas.interpreter.operations.origins import SIGNS, hooked

_BACK = (1, 2, 4, 8)  # programs before the last, which may be idle if the grid is an upper bound


@dataclass(frozen=True)
class Overflow:
    """The operation that wrapped, and the access that it then sent astray."""

    file: str
    line: int
    how: str  # such as `2097155 * 1024`
    program: str
    tensor: str
    access_line: int


def corners(launch: Launch) -> list[int]:
    """Return the numbers of the programs at and near the grid's corners, for `Watch.order`."""
    if not math.prod(launch.grid):
        return []
    ids = {*itertools.product(*({0, size - 1} for size in launch.grid))}
    last = [size - 1 for size in launch.grid]
    for axis, back in itertools.product(range(len(last)), _BACK):
        ids.add((*last[:axis], max(0, last[axis] - back), *last[axis + 1 :]))
    return sorted(1 + int(np.ravel_multi_index(each, launch.grid)) for each in ids)


@contextlib.contextmanager
def overflows(heard: Callable[[Overflow], None]) -> Iterator[None]:
    """Skim the launches in this block. `heard` is told of each access that an overflow spoils."""
    wrapped: dict[tuple[Launch, Program], tuple[str, int, str]] = {}

    def binary(method: Callable[..., Handle], left: Handle, right: Handle, op: Any) -> Handle:
        result, run = method(left, right, op), builder.run
        if result.dtype.name == "int32" and (sign := SIGNS.get(getattr(op, "__name__", ""))):
            a, b = np.broadcast_arrays(left.data.astype(np.int64), right.data.astype(np.int64))
            if (lost := op(a, b) != result.data).any():
                how = f"{a[lost][0]} {sign} {b[lost][0]}"
                wrapped.setdefault((run.launch, run.program), (*user_line(), how))
        return result

    def access(pointers: Handle, mask: Handle | None) -> Array:
        """Return what the live lanes point at, and 0 for the others."""
        run, addresses = builder.run, pointers.data.view(np.int64)
        values = np.zeros(addresses.shape, numpy_type(pointers.dtype.element_ty))
        for region, lanes in run.space.split(addresses):
            if region is None:
                continue
            live = lanes if mask is None else lanes & mask.data.astype(bool)
            memory = region.memory(values.dtype)
            places = (addresses - run.space.base(region)) // values.itemsize
            inside = live & (places >= 0) & (places < memory.size)
            values[inside] = memory[places[inside]]
            if (live & ~inside).any() and (first := wrapped.get((run.launch, run.program))):
                heard(Overflow(*first, spell(run.program), region.name, user_line()[1]))
        return values

    def load(_: Any, pointers: Handle, mask: Handle | None, *rest: Any, **__: Any) -> Handle:
        return Handle(access(pointers, mask), pointers.dtype.element_ty)

    def store(_: Any, pointers: Handle, values: Handle, mask: Handle | None, *rest: Any) -> None:
        access(pointers, mask)

    def atomic(_: Any, op: Any, at: Handle, values: Handle, mask: Any, *rest: Any) -> Handle:
        return Handle(access(at, mask).view(values.data.dtype), values.dtype)

    def swap(_: Any, pointers: Handle, expected: Handle, *rest: Any) -> Handle:
        return expected

    builder.skims = True
    try:
        with hooked(
            binary_op=binary,
            create_masked_load=load,
            create_masked_store=store,
            create_atomic_rmw=atomic,
            create_atomic_cas=swap,
        ):
            yield
    finally:
        builder.skims = False
