"""The builder that Triton's own language layer drives while a kernel is interpreted."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime import interpreter as stock

from triton_katas.errors import Code
from triton_katas.interpreter.core import floats
from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import DeviceAssertion, Misaligned
from triton_katas.interpreter.core.launches import Dot
from triton_katas.interpreter.core.regions import Array
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.operations import memory
from triton_katas.interpreter.operations.arithmetic import Arithmetic, matmul
from triton_katas.interpreter.operations.handles import Handle, numbers, numpy_type, rounded
from triton_katas.interpreter.operations.lateness import MISSES
from triton_katas.interpreter.operations.running import Running

_ATOMICS: dict[str, Callable[..., Array]] = {
    "ADD": np.add,
    "FADD": np.add,
    "MAX": np.fmax,
    "MIN": np.fmin,
    "UMAX": np.maximum,
    "UMIN": np.minimum,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "XCHG": lambda old, new: new,
    "KEEP": lambda old, new: old,
}


class Builder(Arithmetic):
    """Adds checked memory accesses, descriptors and `tl.dot` to the repaired arithmetic.

    The arguments for cache hints differ between Triton versions, and mean nothing here.
    """

    run: Running
    skims = False  # whether a loop takes only its first and last turns

    def begin(self, run: Running) -> None:
        self.run = run
        self.grid_dim = (*run.launch.grid, 1, 1)[:3]
        self.options: Any = replace(
            self.options,
            debug=True,  # so that tl.device_assert is checked
            sanitize_overflow=False,  # integers wrap, as on a GPU
            default_dot_input_precision="tf32" if state.target.backend == "cuda" else "ieee",
            allowed_dot_input_precisions=("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"),
        )

    def create_load(self, pointers: Handle, *_: Any) -> Handle:
        return self.create_masked_load(pointers, None, None, *_)

    def create_masked_load(
        self, pointers: Handle, mask: Handle | None, other: Handle | None, *hints: Any, **_: Any
    ) -> Handle:
        dtype = pointers.dtype.element_ty
        lanes = _lanes(pointers, mask)
        values = np.zeros(pointers.data.shape, numpy_type(dtype))
        if other is not None:
            values[...] = other.data
        elif lanes is not None and not lanes.all():
            message = (
                "This load has a mask but no `other=`, so its masked lanes are undefined. "
                "Give it one if they reach a sum, a maximum or a `tl.dot`."
            )
            self.run.notice(Code.MASKED_UNDEFINED, message)
            if self.run.watch.poison:
                values[...] = _poison(dtype)
        volatile = bool(hints) and hints[-1] is True
        memory.load(self.run, pointers.data, lanes, values, volatile)
        self.run.polled |= volatile
        return Handle(values, dtype)

    def create_store(self, pointers: Handle, values: Handle, *_: Any) -> None:
        self.create_masked_store(pointers, values, None)

    def create_masked_store(
        self, pointers: Handle, values: Handle, mask: Handle | None, *_: Any
    ) -> None:
        memory.store(self.run, pointers.data, _lanes(pointers, mask), _spread(values, pointers))

    def create_atomic_rmw(
        self, op: Any, pointers: Handle, values: Handle, mask: Handle | None, *_: Any
    ) -> Handle:
        dtype, function = values.dtype, _ATOMICS[op.name]

        def combine(old: Array, new: Array) -> Array:
            result = function(numbers(Handle(old, dtype)), numbers(Handle(new, dtype)))
            return rounded(result, dtype).data

        operands, lanes = [_spread(values, pointers)], _lanes(pointers, mask)
        adds = op.name in ("ADD", "FADD", "XOR")
        return Handle(memory.update(self.run, pointers.data, lanes, operands, combine, adds), dtype)

    def create_atomic_cas(self, pointers: Handle, expected: Handle, new: Handle, *_: Any) -> Handle:
        def swap(old: Array, wanted: Array, value: Array) -> Array:
            return np.where(old == wanted, value, old)

        bits = [
            _spread(handle, pointers).view(f"u{new.data.itemsize}") for handle in (expected, new)
        ]
        old = memory.update(self.run, pointers.data, None, bits, swap, False)
        return Handle(old.view(new.data.dtype), new.dtype)

    def create_atomic_load(self, pointers: Handle, mask: Handle | None, *_: Any) -> Handle:
        zero = self.get_null_value(pointers.dtype.element_ty)
        return self.create_atomic_rmw(SimpleNamespace(name="KEEP"), pointers, zero, mask)

    def create_atomic_store(
        self, pointers: Handle, values: Handle, mask: Handle | None, *_: Any
    ) -> None:
        self.create_atomic_rmw(SimpleNamespace(name="XCHG"), pointers, values, mask)

    def create_atomic_poll(
        self, pointers: Handle, expected: Handle, timeout: Any, *_: Any
    ) -> Handle:
        for _miss in range(MISSES if self.run.lateness else 0):
            self.create_atomic_load(pointers, None)
        matched = self.create_atomic_load(pointers, None).data == expected.data
        if timeout is None and not matched.all():
            raise self.run.stalled()
        return Handle(matched, tl.int1)

    def create_addptr(self, pointers: Handle, offsets: Handle) -> Handle:
        size = max(1, getattr(pointers.dtype.element_ty, "primitive_bitwidth", 64) // 8)
        return Handle(pointers.data + offsets.data.astype(np.uint64) * size, pointers.dtype)

    def create_ptr_to_int(self, pointers: Handle, dtype: Any) -> Handle:
        return rounded(self.run.space.to_real(pointers.data), dtype.scalar)

    def create_int_to_ptr(self, addresses: Handle, dtype: Any) -> Handle:
        return Handle(self.run.space.from_real(addresses.data), dtype.scalar)

    def create_tensor_pointer_load(
        self, block: Any, checked_axes: Any, padding: Any, *_: Any
    ) -> Handle:
        pointers, mask = _block(block, checked_axes)
        other = None if padding is None else _padding(padding, pointers)
        return self.create_masked_load(pointers, mask if checked_axes else None, other)

    def create_tensor_pointer_store(
        self, block: Any, values: Handle, checked_axes: Any, *_: Any
    ) -> None:
        pointers, mask = _block(block, checked_axes)
        self.create_masked_store(pointers, values, mask if checked_axes else None)

    def create_descriptor_load(self, descriptor: Any, offsets: Any, *_: Any, **__: Any) -> Handle:
        pointers, mask = self._described(descriptor, offsets)
        values = self.create_masked_load(pointers, mask, _padding(descriptor.padding, pointers))
        if getattr(descriptor, "round_f32_to_tf32", False):
            return Handle(floats.to_tf32(values.data, nearest=True), values.dtype)
        return values

    def create_descriptor_store(self, descriptor: Any, values: Handle, offsets: Any) -> None:
        pointers, mask = self._described(descriptor, offsets)
        self.create_masked_store(pointers, values, mask)

    def create_descriptor_reduce(
        self, op: Any, descriptor: Any, values: Handle, offsets: Any
    ) -> None:
        pointers, mask = self._described(descriptor, offsets)
        self.create_atomic_rmw(op, pointers, values, mask)

    def _described(self, descriptor: Any, offsets: Any) -> tuple[Handle, Handle]:
        last = int(offsets[-1].data.item())
        if (size := last * descriptor.base.dtype.element_ty.primitive_bitwidth // 8) % 16:
            message = (
                f"A descriptor's last offset must come to a multiple of 16 bytes, and {last} is "
                f"{size} bytes. Offsets count elements, not blocks."
            )
            raise Misaligned(message, *self.run.where())
        return _block(descriptor, offsets)

    def create_dot(self, a: Handle, b: Handle, accumulator: Handle, asked: Any, *_: Any) -> Handle:
        precision = asked.name.lower() if a.dtype.is_fp32() and state.target.has_tf32 else "ieee"
        (m, k), n = a.data.shape[-2:], b.data.shape[-1]
        dot = Dot(user_line()[1], a.dtype.name, precision, (m, n, k))
        if dot not in self.run.launch.dots:
            self.run.launch.dots.append(dot)
        self.run.launch.dot_flops += 2 * accumulator.data.size * k
        exact = precision == "tf32" and not self.run.watch.tf32
        return matmul(a, b, accumulator, "ieee" if exact else precision)

    def create_dot_scaled(self, *args: Any) -> Any:
        if not hasattr(stock.InterpreterBuilder, "create_dot_scaled"):
            raise self.run.unsupported("On this version of Triton, `tl.dot_scaled`")
        return super().create_dot_scaled(*args)

    def create_assert(self, condition: Handle, message: str) -> None:
        if not condition:
            raise DeviceAssertion(message)

    def create_assume(self, condition: Handle) -> None:
        if not condition:
            raise self.run.false_promise("assume", "that its condition holds", "it does not")

    def create_barrier(self) -> None:
        self.run.unfenced.clear()

    def create_histogram(self, values: Handle, bins: int, mask: Handle | None) -> Handle:
        counted = values.data if mask is None else values.data[_lanes(values, mask)]
        if (outside := counted[(counted < 0) | (counted >= bins)]).size:
            raise self.run.undefined(
                f"`tl.histogram` is given {outside[0]}, and its bins are 0 to {bins - 1}. "
                "A GPU may count such a value in any bin. Leave it out with `mask=`."
            )
        return rounded(np.bincount(counted.astype(np.intp), minlength=bins), tl.int32)

    def create_inline_asm(self, *_: Any) -> NoReturn:
        raise self.run.unsupported("Inline assembly")

    def create_extern_elementwise(self, library: str, path: str, symbol: str, *_: Any) -> NoReturn:
        raise self.run.unsupported(f"The external function `{symbol}`")

    def create_grid_dependency_wait(self) -> None:
        """Launches run one after another here, so there is nothing to wait for."""

    create_grid_dependency_launch_dependents = create_grid_dependency_wait


def _lanes(pointers: Handle, mask: Handle | None) -> Array | None:
    return None if mask is None else _spread(mask, pointers).astype(bool, copy=False)


def _spread(values: Handle, pointers: Handle) -> Array:
    shape = pointers.data.shape
    return values.data if values.data.shape == shape else np.broadcast_to(values.data, shape)


def _block(block: Any, where: Any) -> tuple[Handle, Handle]:
    pointers, mask = block.materialize_pointers(where)
    return pointers, Handle(mask, tl.int1) if isinstance(mask, np.ndarray) else mask


def _padding(option: Any, pointers: Handle) -> Handle:
    value = np.nan if option == stock._ir.PADDING_OPTION.PAD_NAN else 0
    return rounded(np.array([value]), pointers.dtype.element_ty)


def _poison(dtype: Any) -> Array:
    return rounded(np.array([np.nan if dtype.is_floating() else 0x5A5A5A5A]), dtype).data


builder = Builder()
semantic = TritonSemantic(builder)
