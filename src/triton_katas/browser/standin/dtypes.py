"""torch's dtypes, their limits, and its rules of promotion."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from triton_katas.browser.standin.registry import PROVIDED, provide, refusal, require
from triton_katas.interpreter import Array
from triton_katas.interpreter.core import floats

BOOL, INTEGER, FLOAT = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """One dtype."""

    name: str
    stored: np.dtype[Any]  # the type of its memory; what NumPy lacks is kept as raw bits
    computed: np.dtype[Any]  # the type in which it is computed with
    packed: str = ""  # Triton's name for it, if NumPy lacks it

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __deepcopy__(self, memo: object) -> "DType":
        return self

    @property
    def itemsize(self) -> int:
        return self.stored.itemsize

    @property
    def category(self) -> int:
        """`BOOL`, `INTEGER` or `FLOAT`."""
        return {"b": BOOL, "f": FLOAT}.get(self.computed.kind, INTEGER)

    @property
    def is_floating_point(self) -> bool:
        return self.category == FLOAT

    @property
    def is_signed(self) -> bool:
        return self.computed.kind in "if"

    @property
    def is_reduced(self) -> bool:
        """Whether it is a float of 16 bits or fewer."""
        return self.stored != self.computed

    @property
    def is_storage_only(self) -> bool:
        """Whether it is an 8-bit float, which torch moves and casts but hardly computes with."""
        return self.is_floating_point and self.itemsize == 1

    is_complex = False

    def decode(self, raw: Array) -> Array:
        """Return the values that this memory holds."""
        if self.packed:
            return floats.decode(np.atleast_1d(raw), self.packed).reshape(raw.shape)
        return raw.astype(self.computed, copy=False)

    def check_holds(self, value: Any) -> None:
        """Refuse a single number that is beyond this dtype, as torch does where it fills."""
        value = value.item() if hasattr(value, "item") else value
        if self.category == INTEGER:
            limits = np.iinfo(self.stored)
            wraps = not self.is_signed and isinstance(value, int)
            fits = (-limits.max if wraps else limits.min) <= value <= limits.max
        else:
            fits = self is boolean or not finfo(self).max < abs(value) < math.inf
        require(fits, f"value cannot be converted to type {self} without overflow")

    def encode(self, values: Any) -> Array:
        """Return the memory that holds these values, rounded."""
        values = np.asarray(values)
        with np.errstate(all="ignore"):
            if self.packed:
                return floats.encode(np.atleast_1d(values), self.packed).reshape(values.shape)
            if self is float16:  # torch rounds twice
                values = values.astype(np.float32, copy=False)
            elif self.category == INTEGER and values.dtype.kind == "f":
                values = values.astype(np.int64)
            return np.asarray(values.astype(self.stored, copy=False))


def _define(
    name: str, *aliases: str, stored: str = "", computed: str = "", packed: str = ""
) -> DType:
    dtype = DType(name, np.dtype(stored or name), np.dtype(computed or name), packed)
    PROVIDED.update(dict.fromkeys((name, *aliases), dtype))
    return dtype


boolean = _define("bool")
uint8, int8, int16 = _define("uint8"), _define("int8"), _define("int16", "short")
int32, int64 = _define("int32", "int"), _define("int64", "long")
float16 = _define("float16", "half", computed="float32")
bfloat16 = _define("bfloat16", stored="uint16", computed="float32", packed="bf16")
float8_e4m3fn = _define("float8_e4m3fn", stored="uint8", computed="float32", packed="fp8e4nv")
float32, float64 = _define("float32", "float"), _define("float64", "double")
for _name in ("uint16", "uint32", "uint64"):
    _define(_name)
PROVIDED["dtype"] = DType


def from_numpy(dtype: np.dtype[Any]) -> DType:
    """Return the dtype that goes with one of NumPy's."""
    found: DType = PROVIDED[dtype.name]
    return found


@provide("promote_types")
def promote(a: DType, b: DType) -> DType:
    """Return the dtype in which two tensors of these dtypes are combined."""
    mixed = a is not b and (a.is_storage_only or b.is_storage_only)
    require(not mixed, f"Promotion for Float8 Types is not supported, but got {a} and {b}")
    if a is b or a.category != b.category:
        return max(a, b, key=lambda dtype: dtype.category)
    if a.is_floating_point:
        return float64 if float64 in (a, b) else float32
    return from_numpy(np.promote_types(a.stored, b.stored))


def check_kind(name: str, dtype: DType, *categories: int) -> None:
    """Refuse an operation that torch has only for dtypes of these categories."""
    if dtype.category not in categories:
        raise refusal(f'"{name}" not implemented for {dtype}', NotImplementedError)


def check_same(name: str, *tensors: Any) -> None:
    """Refuse an operation that does not promote, unless the tensors share a dtype."""
    if len(found := dict.fromkeys(tensor.dtype for tensor in tensors if tensor is not None)) > 1:
        got = " and ".join(map(str, found))
        raise refusal(f"{name} expected its operands to have the same dtype, but got {got}")


@provide("finfo")
def finfo(dtype: DType = float32) -> SimpleNamespace:
    require(dtype.is_floating_point, "torch.finfo() requires a floating point type", TypeError)
    if dtype is bfloat16:
        eps, largest, tiny = 2.0**-7, (2 - 2.0**-7) * 2.0**127, 2.0**-126
    elif dtype is float8_e4m3fn:
        eps, largest, tiny = 2.0**-3, 448.0, 2.0**-6
    else:
        info = np.finfo(dtype.stored)
        eps, largest, tiny = float(info.eps), float(info.max), float(info.tiny)
    return SimpleNamespace(
        bits=8 * dtype.itemsize,
        dtype=dtype.name,
        eps=eps,
        max=largest,
        min=-largest,
        tiny=tiny,
        smallest_normal=tiny,
        resolution=10.0 ** -int(-np.log10(eps)),
    )


@provide("iinfo")
def _iinfo(dtype: DType) -> SimpleNamespace:
    require(dtype.category == INTEGER, "torch.iinfo() requires an integer type", TypeError)
    info = np.iinfo(dtype.stored)
    return SimpleNamespace(bits=info.bits, dtype=dtype.name, max=int(info.max), min=int(info.min))
