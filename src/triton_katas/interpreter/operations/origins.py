"""Looks into a running kernel: what its variables hold, and where bad values are born."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import triton.language as tl

from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.regions import Array
from triton_katas.interpreter.operations.builder import builder
from triton_katas.interpreter.operations.handles import Handle, numbers, rounded

SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_CANCELLED = 2**10  # how many times smaller than its operands a sum must be


def glance(value: Any) -> tuple[str, int, object] | None:
    """Return a kernel value's kind (`pointer`, `mask`, `int` or `float`), rank and scalar value."""
    if type(value) is tl.constexpr:
        value = value.value
    if isinstance(value, int | float):
        return "mask" if isinstance(value, bool) else type(value).__name__, 0, value
    if type(value) is not tl.tensor:
        return None
    dtype, rank = value.dtype, len(value.shape)
    kind = "pointer" if dtype.is_ptr() else "float" if dtype.is_floating() else "int"
    return "mask" if dtype.is_bool() else kind, rank, None if rank else value.handle.data.item()


@dataclass(frozen=True)
class Birth:
    """The first NaN, or the first infinity, that a line made from values that were neither."""

    file: str
    line: int
    is_nan: bool
    how: str  # the operation on that lane, such as `inf / inf`
    loaded: bool = False  # whether it came from memory

    @property
    def site(self) -> tuple[int, bool]:
        return self.line, self.is_nan


@contextlib.contextmanager
def births(healed: Collection[tuple[int, bool]] = ()) -> Iterator[list[Birth]]:
    """List the births in this block, in order. At the `healed` sites, 1 takes their place."""
    found: list[Birth] = []

    def note(result: Handle, nan: Array, inf: Array, tell: Callable[[Any], Any]) -> Handle:
        for is_nan, born in ((True, nan), (False, inf)):
            if not born.any():
                continue
            file, line = user_line()
            if all(birth.site != (line, is_nan) for birth in found):
                found.append(Birth(file, line, is_nan, *tell(tuple(np.argwhere(born)[0]))))
            if (line, is_nan) in healed:
                result = rounded(np.where(born, 1.0, numbers(result)), result.dtype)
        return result

    def watched(describe: Callable[..., Any]) -> Any:
        def call(method: Callable[..., Handle], *args: Any, **keywords: Any) -> Handle:
            result = method(*args, **keywords)
            if not result.dtype.is_floating() or np.isfinite(values := numbers(result)).all():
                return result
            fresh_nan, fresh_inf, tell = describe(values, *args)
            return note(result, np.isnan(values) & fresh_nan, np.isinf(values) & fresh_inf, tell)

        return call

    hooks: dict[str, Callable[..., Any]] = {
        "binary_op": _binary,
        "unary_op": _unary,
        "create_fp_to_fp": _cast,
        "cast_impl": _cast,
        "create_dot": _dot,
        "create_masked_load": _load,
    }
    with hooked(**{name: watched(describe) for name, describe in hooks.items()}):
        yield found


@contextlib.contextmanager
def hooked(**hooks: Callable[..., Any]) -> Iterator[None]:
    """In this block, call each hook in place of that method of the builder, which it gets first."""
    for name, hook in hooks.items():
        setattr(builder, name, partial(hook, getattr(builder, name)))
    try:
        yield
    finally:
        for name in hooks:
            delattr(builder, name)


@contextlib.contextmanager
def cancellations(nudged: int | None = None) -> Iterator[dict[tuple[str, int], str]]:
    """Note each line with a float32 sum that loses most of its digits, and its operands.

    On the line `nudged`, those sums come out as if an operand had been rounded the other way.
    """
    found: dict[tuple[str, int], str] = {}

    def binary(method: Callable[..., Handle], left: Handle, right: Handle, op: Any) -> Handle:
        result = method(left, right, op)
        if result.dtype.name != "fp32" or op not in (np.add, np.subtract):
            return result
        a, b = np.broadcast_arrays(left.data, right.data)
        if not (lost := np.abs(result.data) * _CANCELLED < np.abs(a)).any():
            return result
        place = user_line()
        found.setdefault(place, f"{a[lost][0]:.9g} {SIGNS[op.__name__]} {b[lost][0]:.9g}")
        if place[1] != nudged:
            return result
        return Handle(result.data + np.where(lost, np.spacing(a), 0), result.dtype)

    with hooked(binary_op=binary):
        yield found


# Each of these returns the lanes on which a NaN would be new, the same for an infinity, and a
# function that tells of one lane.


def _elementwise(values: Array, operands: Sequence[Handle], form: str) -> Any:
    stack = np.stack([np.broadcast_to(numbers(each), values.shape) for each in operands])

    def tell(lane: Any) -> tuple[str]:
        return (form.format(*(f"{float(each[lane]):.4g}" for each in stack)),)

    return ~np.isnan(stack).any(0), np.isfinite(stack).all(0), tell


def _binary(values: Array, left: Handle, right: Handle, op: Any) -> Any:
    form = f"{{}} {SIGNS[name]} {{}}" if (name := op.__name__) in SIGNS else f"{name}({{}}, {{}})"
    return _elementwise(values, (left, right), form)


def _unary(values: Array, operand: Handle, op: Any) -> Any:
    return _elementwise(values, (operand,), f"{op.__name__ if type(op) is np.ufunc else 'f'}({{}})")


def _cast(values: Array, source: Handle, dtype: Any, *_: Any) -> Any:
    return _elementwise(values, (source,), f"{{}} as {dtype.scalar.name}")


def _dot(values: Array, a: Handle, b: Handle, accumulator: Handle, *_: Any) -> Any:
    def fed(test: Callable[[Array], Array]) -> Array:
        rows = test(numbers(a)).any(-1, keepdims=True)
        columns = test(numbers(b)).any(-2, keepdims=True)
        return np.asarray(rows | columns | test(numbers(accumulator)))

    return ~fed(np.isnan), ~fed(np.isinf) & ~fed(np.isnan), lambda lane: ("a `tl.dot`",)


def _load(values: Array, pointers: Handle, mask: Handle | None, *_: Any) -> Any:
    live = np.broadcast_to(True if mask is None else mask.data.astype(bool), values.shape)

    def tell(lane: Any) -> tuple[str, bool]:
        space, pointer = builder.run.space, int(pointers.data[lane])
        region = space.region_at(pointer)
        assert region is not None, "the load has been checked"
        index = region.index((pointer - space.base(region)) // region.itemsize)
        return f"{region.name}{list(index)}", True

    return live, live, tell
