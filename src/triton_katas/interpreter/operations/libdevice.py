"""The functions of `libdevice`, computed in float64 and rounded once."""

import contextlib
import functools
import importlib
import inspect
import math
import re
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import triton.language as tl

from triton_katas.interpreter.core.regions import Array
from triton_katas.interpreter.operations import special_functions as special
from triton_katas.interpreter.operations.arithmetic import saturate
from triton_katas.interpreter.operations.builder import builder, semantic
from triton_katas.interpreter.operations.handles import Handle, numbers, numpy_type, rounded


def _leading_zeros(x: Array) -> Array:
    lengths = np.vectorize(int.bit_length)(x.view(f"u{x.itemsize}").astype(object))
    return np.asarray(8 * x.itemsize - lengths)


_AS_IN_NUMPY = """abs floor ceil trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos
    tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh hypot pow fmod copysign fmax fmin"""
_FLOAT: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "divide": np.divide,
    "rcp": np.reciprocal,
    "nearbyint": np.rint,
    "round": special.round_half_away,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "logb": special.logb,
    "remainder": special.each(math.remainder),
    "exp10": lambda x: 10.0**x,
    "sinpi": special.sinpi,
    "cospi": special.cospi,
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "ldexp": lambda x, n: x * 2.0**n,
    "erf": special.each(math.erf),
    "erfc": special.each(math.erfc),
    "erfinv": special.each(special.erfinv),
    "erfcinv": special.each(special.erfcinv),
    "normcdfinv": special.each(special.normcdfinv),
    "normcdf": special.each(lambda x: math.erfc(-x / math.sqrt(2)) / 2),
    "lgamma": special.each(special.lgamma),
    "tgamma": special.each(special.tgamma),
}
_IN_OWN_TYPE: dict[str, Callable[..., Array]] = {"fma": special.fma, "nextafter": np.nextafter}
_OTHER: dict[str, tuple[Callable[..., Array], Any]] = {
    "isnan": (np.isnan, tl.int1),
    "isinf": (np.isinf, tl.int1),
    "finitef": (np.isfinite, tl.int1),
    "isfinited": (np.isfinite, tl.int1),
    "signbit": (np.signbit, tl.int32),
    "llrint": (np.rint, tl.int64),
    "llround": (special.round_half_away, tl.int64),
    "float2int": (np.rint, tl.int32),
    "float2int_rz": (np.trunc, tl.int32),
    "float2int_rd": (np.floor, tl.int32),
    "float2int_ru": (np.ceil, tl.int32),
    "float_as_int": (lambda x: x.view(np.int32), tl.int32),
    "int_as_float": (lambda x: x.view(np.float32), tl.float32),
    "popc": (lambda x: np.bitwise_count(x.view(f"u{x.itemsize}")), tl.int32),
    "ffs": (lambda x: 8 * x.itemsize - _leading_zeros(x & -x), tl.int32),
    "ilogb": (lambda x: np.where(np.isnan(x), -np.inf, special.logb(x)), tl.int32),
    "clz": (_leading_zeros, tl.int32),
}


def modules() -> Iterator[ModuleType]:
    """Yield every `libdevice` module that Triton has."""
    for package in ("", ".cuda", ".hip"):
        with contextlib.suppress(ImportError):
            yield importlib.import_module(f"triton.language.extra{package}.libdevice")


def install() -> None:
    """Replace their functions."""
    for module in modules():
        for name, member in list(vars(module).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(module, name, functools.partial(_call, name))


def _call(name: str, *args: Any, **_: Any) -> Any:
    plain = re.sub(r"^fast_(.*)f$|^(.*)_rn$|^(saturate)f$", r"\1\2\3", name)
    if all(plain not in table for table in (_FLOAT, _IN_OWN_TYPE, _OTHER)):
        raise builder.run.unsupported(f"`libdevice.{name}`")
    first, *others = (semantic.to_tensor(arg) for arg in args)
    if first.dtype.is_floating() and first.dtype.primitive_bitwidth < 32:
        raise ValueError(f"Expected dtype ['fp32', 'fp64'] but got {first.dtype}")
    for other in others:
        first = semantic.broadcast_impl_value(first, other)[0]
    if plain in _OTHER:
        function, dtype = _OTHER[plain]
        values = function(numbers(first.handle))
        if values.dtype.kind == "f" and dtype.is_int():
            values = saturate(values, numpy_type(dtype))
    elif plain in _IN_OWN_TYPE or first.dtype.is_int():
        function = _IN_OWN_TYPE.get(plain) or _FLOAT[plain]
        values, dtype = function(*(x.handle.data for x in (first, *others))), first.dtype
    else:
        operands = (numbers(x.handle).astype(np.float64) for x in (first, *others))
        values, dtype = _FLOAT[plain](*operands), first.dtype
    result: Handle = rounded(values, dtype)
    return tl.tensor(result, first.type.with_element_ty(dtype) if first.type.is_block() else dtype)
