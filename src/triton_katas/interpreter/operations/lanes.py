"""Follows the lanes that a load's mask leaves out, up to the reductions that they enter.

A call runs several times. The first run keeps what each reduction is given. In a later one, one
load fills its masked lanes with NaN, which arithmetic passes on and `tl.where` drops, so the new
NaNs in a reduction's input are those lanes.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import triton.language as tl

from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.regions import Array
from triton_katas.interpreter.operations.handles import Handle, numbers, rounded
from triton_katas.interpreter.operations.origins import hooked
from triton_katas.interpreter.operations.statements import value_of

Place = tuple[str, int]  # a file and a line
_Step = Callable[[int, "_Reduction"], tuple[Array, Array | None]]
# A word in the name of a combine function: its identity, and NumPy's own reduction.
_KINDS = {"sum": (0.0, np.add), "max": (-np.inf, np.fmax), "min": (np.inf, np.fmin)}


@dataclass(frozen=True)
class _Reduction:
    """One reduction as it ran. A `tl.dot` is one of each operand, along K."""

    place: Place
    kind: str
    values: Array
    axis: int | None
    weighs: Array | bool = True  # the lanes that the other operand does not multiply by 0


@dataclass
class Entry:
    """Spare lanes that count in the reductions of one line.

    Attributes:
        kind: `sum`, `max`, `min` or `dot`.
        value: What one of those lanes holds there.
        lanes: By the reduction's number in the call, which lanes they are.
    """

    place: Place
    kind: str
    value: float
    lanes: dict[int, Array] = field(default_factory=dict)


class Lanes:
    """The runs of one call. `recording` comes first, and finds the `loads` with masked lanes."""

    def __init__(self) -> None:
        self.loads: list[Place] = []
        self._usual: list[_Reduction] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        def load(method: Any, pointers: Handle, mask: Handle | None, *rest: Any, **_: Any) -> Any:
            result = method(pointers, mask, *rest)
            spare = mask is not None and not mask.data.all() and result.dtype.is_floating()
            if spare and (place := user_line()) not in self.loads:
                self.loads.append(place)
            return result

        def step(_: int, reduction: _Reduction) -> tuple[Array, None]:
            self._usual.append(reduction)
            return reduction.values, None

        with hooked(create_masked_load=load), _reductions(step):
            yield

    @contextlib.contextmanager
    def following(self, place: Place) -> Iterator[dict[Place, Entry]]:
        """Find where the masked lanes of the load at this place change a reduction's result."""
        found: dict[Place, Entry] = {}

        def load(method: Any, pointers: Handle, mask: Handle | None, *rest: Any, **_: Any) -> Any:
            result = method(pointers, mask, *rest)
            if mask is None or user_line() != place or not result.dtype.is_floating():
                return result
            return rounded(np.where(mask.data, numbers(result), np.nan), result.dtype)

        def step(number: int, now: _Reduction) -> tuple[Array, Array | None]:
            usual = self._usual[number] if number < len(self._usual) else None
            if usual is None or (usual.place, usual.values.shape) != (now.place, now.values.shape):
                return now.values, None  # the NaNs have changed the kernel's way
            spare = np.isnan(now.values) & ~np.isnan(usual.values)
            whole = np.asarray(spare.all(now.axis, keepdims=True))  # its result is a spare lane
            if (counting := _counting(usual, spare & ~whole)).any():
                entry = Entry(now.place, now.kind, float(usual.values[counting][0]))
                found.setdefault(now.place, entry).lanes[number] = counting
            return usual.values, whole

        with hooked(create_masked_load=load), _reductions(step):
            yield found

    @contextlib.contextmanager
    def blanking(self, entry: Entry) -> Iterator[None]:
        """Keep these lanes out of their reductions."""

        def step(number: int, now: _Reduction) -> tuple[Array, None]:
            lanes = entry.lanes.get(number)
            if lanes is None or lanes.shape != now.values.shape:
                return now.values, None
            return np.where(lanes, _identity(now.kind), now.values), None

        with _reductions(step):
            yield


def _identity(kind: str) -> float:
    return _KINDS["sum" if kind == "dot" else kind][0]


def _counting(reduction: _Reduction, spare: Array) -> Array:
    """Return those of the spare lanes that change the result."""
    values, kind = reduction.values, reduction.kind
    lanes = np.asarray(spare & (values != _identity(kind)) & reduction.weighs)
    if kind in ("max", "min"):
        best = _KINDS[kind][1].reduce
        others = best(np.where(spare, _identity(kind), values), reduction.axis, keepdims=True)
        lanes &= best(values, reduction.axis, keepdims=True) != others
    return lanes


@contextlib.contextmanager
def _reductions(step: _Step) -> Iterator[None]:
    """Let `step` give each reduction of floats its input, and mark results to be made NaN."""
    count, reduce = itertools.count(), tl.core.reduce

    def stepped(given: Handle, kind: str, axis: int | None, weighs: Any = True) -> Any:
        values, marked = step(
            next(count), _Reduction(user_line(), kind, numbers(given), axis, weighs)
        )
        return rounded(values, given.dtype), marked

    def spoiled(result: Handle, marked: Array) -> Handle:
        return rounded(np.where(marked, np.nan, numbers(result)), result.dtype)

    def reducing(input: Any, axis: Any, combine_fn: Any, *rest: Any, **keywords: Any) -> Any:
        first, *others = [input] if isinstance(input, tl.tensor) else input
        name = getattr(getattr(combine_fn, "fn", None), "__name__", "")
        kind = next((kind for kind in _KINDS if kind in name), None)
        if kind is None or not first.dtype.is_floating():
            return reduce(input, axis, combine_fn, *rest, **keywords)
        handle, marked = stepped(first.handle, kind, value_of(axis))
        results = reduce(
            (tl.tensor(handle, first.type), *others), axis, combine_fn, *rest, **keywords
        )
        if marked is not None:
            results[0].handle = spoiled(
                results[0].handle, marked.reshape(results[0].handle.data.shape)
            )
        return results[0] if isinstance(input, tl.tensor) else results

    def dot(method: Any, a: Handle, b: Handle, *rest: Any) -> Any:
        if not a.dtype.is_floating():
            return method(a, b, *rest)
        left, rows = stepped(a, "dot", -1, (numbers(b) != 0).any(-1)[..., None, :])
        right, columns = stepped(b, "dot", -2, (numbers(a) != 0).any(-2)[..., None])
        result = method(left, right, *rest)
        return result if rows is None or columns is None else spoiled(result, rows | columns)

    tl.reduce = tl.core.reduce = reducing
    try:
        with hooked(create_dot=dot):
            yield
    finally:
        tl.reduce = tl.core.reduce = reduce
