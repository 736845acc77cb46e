"""Remembers what Triton's type rules said, which is most of the cost of interpreting.

The first `a + b` with a given pair of types goes through Triton, errors and all. Later ones go
straight to the builder, and take the first one's result type.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl

from triton_katas.interpreter.operations.builder import builder, semantic
from triton_katas.interpreter.operations.handles import Handle

# The builder's methods for integers serve for floats too.
_OPERATORS = {
    "__add__": "create_add",
    "__sub__": "create_sub",
    "__mul__": "create_mul",
    "__and__": "create_and",
    "__or__": "create_or",
    "__xor__": "create_xor",
    "__lt__": "create_icmpSLT",
    "__le__": "create_icmpSLE",
    "__gt__": "create_icmpSGT",
    "__ge__": "create_icmpSGE",
}
_COMPARISONS = [getattr(builder, name) for name in _OPERATORS.values() if "cmp" in name]
_WIDE = ("int32", "int64", "fp32")  # whose constants the builder makes with no cast
_MOST_CONSTANTS = 2**12  # each index of a loop is one
_Plan = Callable[[Any, Any], Any]


def install() -> None:
    """Put the shortcuts in place. The language must already be bound to our builder."""
    tl.block_type.__init__ = _block_init(tl.block_type.__init__)
    tl.block_type.with_element_ty = _retyping(tl.block_type.with_element_ty)
    tl.tensor.__init__ = _tensor_init(tl.tensor.__init__)
    tl.tensor.__getitem__ = _indexing(tl.tensor.__getitem__)
    for name, method in _OPERATORS.items():
        setattr(tl.tensor, name, _operator(getattr(tl.tensor, name), getattr(builder, method)))
    semantic.broadcast_impl_value = _broadcasting(semantic.broadcast_impl_value)
    semantic.scalar_constant = _constants(semantic.scalar_constant)


def _block_init(init: Callable[..., None]) -> Callable[..., None]:
    known: dict[Any, dict[str, Any]] = {}

    def quick(self: Any, element_ty: Any, shape: Any) -> None:
        sizes = [getattr(size, "value", size) for size in shape]
        key = (element_ty.name, *sizes) if all(type(size) is int for size in sizes) else None
        if key in known:
            self.__dict__.update(known[key])
        else:
            init(self, element_ty, shape)
            if key is not None:
                known[key] = dict(self.__dict__)

    return quick


def _retyping(slow: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[tuple[str, str], Any] = {}

    def quick(self: Any, scalar_ty: Any) -> Any:
        if (key := (self.name, scalar_ty.name)) not in known:
            known[key] = slow(self, scalar_ty)
        return known[key]

    return quick


def _tensor_init(init: Callable[..., None]) -> Callable[..., None]:
    known: dict[str, dict[str, Any]] = {}

    def quick(self: Any, handle: Any, type: Any) -> None:
        if (fields := known.get(type.name)) is None:
            init(self, None, type)
            fields = known[type.name] = dict(self.__dict__)
        self.__dict__.update(fields)
        self.handle = handle

    return quick


def _indexing(slow: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[tuple[str, str], Any] = {}

    def quick(self: Any, slices: Any, **_: Any) -> Any:
        key = (self.type.name, repr(slices))
        if (kind := known.get(key)) is None or not kind.is_block():
            result = slow(self, slices)
            known[key] = result.type
            return result
        return tl.tensor(Handle(self.handle.data.reshape(kind.shape.values), self.dtype), kind)

    return quick


def _broadcasting(slow: Callable[..., Any]) -> Callable[..., Any]:
    plans: dict[tuple[str, str], list[Callable[[Any], Any]]] = {}

    def quick(lhs: Any, rhs: Any) -> Any:
        if plan := plans.get(key := (lhs.type.name, rhs.type.name)):
            return plan[0](lhs), plan[1](rhs)
        results = slow(lhs, rhs)
        plans[key] = [*map(_spreader, (lhs, rhs), results)]
        return results

    return quick


def _spreader(given: Any, spread: Any) -> Callable[[Any], Any]:
    """Return what does to a tensor of this type what Triton did to this one."""
    if spread is given:
        return lambda tensor: tensor
    kind, shape = spread.type, spread.handle.data.shape

    def filled(tensor: Any) -> Any:
        data = np.empty(shape, tensor.handle.data.dtype)
        data[...] = tensor.handle.data
        return tl.tensor(Handle(data, tensor.handle.dtype), kind)

    return filled


def _constants(slow: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[tuple[str, str], Any] = {}

    def quick(value: Any, dtype: Any) -> Any:
        if type(value) not in (int, float) or getattr(dtype, "name", "") not in _WIDE:
            return slow(value, dtype)
        if (key := (dtype.name, repr(value))) not in known:  # as text, -0.0 is not 0.0
            if len(known) == _MOST_CONSTANTS:
                known.clear()
            known[key] = slow(value, dtype)
        return known[key]

    return quick


def _operator(slow: Callable[..., Any], method: Callable[..., Handle]) -> Callable[..., Any]:
    plans: dict[tuple[Any, ...], _Plan] = {}

    def quick(self: Any, other: Any, **_: Any) -> Any:
        kind = type(other)
        if kind is tl.tensor:
            key: tuple[Any, ...] = (self.type.name, other.type.name)
        elif kind is int or (kind is float and other == other):
            key = (self.type.name, kind, other)
        else:
            return slow(self, other)
        if (plan := plans.get(key)) is not None:
            return plan(self, other)
        result = slow(self, other)
        plans[key] = _plan(self, other, result.type, method) or slow
        return result

    return quick


def _plan(left: Any, right: Any, result: Any, method: Callable[..., Handle]) -> _Plan | None:
    """Return a direct way to compute this operation, if it is a plain one."""
    right_type = semantic.to_tensor(right).dtype
    if left.dtype.is_ptr() and method == builder.create_add:
        method, common = builder.create_addptr, None
    elif left.dtype.is_ptr() or right_type.is_ptr():
        return None
    elif method in _COMPARISONS:
        common = semantic.computation_type_impl(left.dtype, False, right_type, False, False)
        literal = not isinstance(right, tl.tensor)
        if common != semantic.computation_type_impl(left.dtype, False, right_type, literal, False):
            return None  # Triton's versions differ on whether a literal's own type counts
    else:
        common = result.scalar
    cast_left, cast_right = (_caster(dtype, common) for dtype in (left.dtype, right_type))
    if isinstance(right, tl.tensor):
        return lambda a, b: tl.tensor(method(cast_left(a.handle), cast_right(b.handle)), result)
    constant = semantic.scalar_constant(right, common or right_type).handle
    return lambda a, _: tl.tensor(method(cast_left(a.handle), constant), result)


def _caster(source: Any, target: Any) -> Callable[[Handle], Handle]:
    if target is None or source == target:
        return lambda handle: handle
    return lambda handle: builder.cast_impl(handle, target)
