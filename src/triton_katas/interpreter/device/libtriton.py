"""Stands in for `triton._C.libtriton`, so that Triton's Python source imports in a browser.

Our builder does every load, store and atomic itself, so little more than names is needed.
"""

import enum
import os
import sys
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from triton_katas.interpreter.core.regions import is_descriptor
from triton_katas.interpreter.core.watching import unavailable

_ATOMICS = "ADD FADD AND OR XOR XCHG MAX MIN UMIN UMAX"
_ORDERS = "ACQUIRE_RELEASE ACQUIRE RELEASE RELAXED"
ENUMS = {
    "ir": {
        "ATOMIC_OP": _ATOMICS,
        "CACHE_MODIFIER": "NONE CA CG WB CS WT CV",
        "DESCRIPTOR_REDUCE_KIND": "ADD AND OR XOR MAX MIN INC DEC",
        "EVICTION_POLICY": "NORMAL EVICT_FIRST EVICT_LAST",
        "INPUT_PRECISION": "TF32 TF32x3 IEEE BF16x3 BF16x6",
        "MEM_SEMANTIC": _ORDERS,
        "MEM_SYNC_SCOPE": "GPU CTA SYSTEM",
        "PADDING_OPTION": "PAD_ZERO PAD_NAN",
        "PROPAGATE_NAN": "NONE ALL",
        "ROUNDING_MODE": "RTZ RTNE",
        "ScaleDotElemTypeTY": "E4M3 E5M2 E2M3 E3M2 E2M1 BF16 FP16",
    },
    "interpreter": {"MEM_SEMANTIC": _ORDERS, "RMW_OP": _ATOMICS},
    "linear_layout": {},
}


class _Compiler:
    """Any other class or function of the binary. It can be named, but not called."""

    def __new__(cls, *_: Any, **__: Any) -> NoReturn:
        raise unavailable("Triton's compiler")


class _Binary(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Compiler


def _getenv_bool(name: str, default: bool | None) -> bool | None:
    value = os.environ.get(name)
    return default if value is None else value.lower() in ("1", "y", "on", "yes", "true")


def specialize(
    backend: Any, argument: Any, is_const: bool, by_value: bool, aligned: bool
) -> tuple[Any, Any]:
    """Return an argument's type as Triton spells it, and its value if it becomes a constant.

    The binary also tells what is a multiple of 16, which matters only to later stages.
    """
    from triton._utils import canonicalize_dtype, canonicalize_ptr_dtype
    from triton.language import constexpr
    from triton.runtime.jit import JITCallable

    if hasattr(argument, "data_ptr"):
        return canonicalize_ptr_dtype(argument.dtype, is_const), None
    if isinstance(argument, bool | float):
        return "u1" if isinstance(argument, bool) else "fp32", None
    if isinstance(argument, int) and not (argument == 1 and by_value):
        return "i32" if -(2**31) <= argument < 2**31 else "i64" if argument < 2**63 else "u64", None
    if argument is None or isinstance(argument, int | constexpr | JITCallable):
        return "constexpr", argument
    if isinstance(argument, tuple):
        pairs = [specialize(backend, item, False, True, aligned) for item in argument]
        like = getattr(argument, "_make", tuple)
        return like(kind for kind, _ in pairs), like(value for _, value in pairs)
    if is_descriptor(argument):
        dtype = canonicalize_dtype(argument.base.dtype)
        return f"tensordesc<{dtype}{list(argument.block_shape)}>", None
    raise TypeError(f"failed to specialize argument of type: {type(argument).__name__}")


def _fma_fp32(x: Any, y: Any, z: Any) -> Any:
    return (x.astype(np.float64) * y + z).astype(np.float32)


def install() -> None:
    """Take the binary's place. Call it before Triton is imported."""
    package, binary = ModuleType("triton._C"), _Binary("triton._C.libtriton")
    vars(package).update(__path__=[], libtriton=binary)
    vars(binary).update(
        __path__=[],
        getenv=os.environ.get,
        getenv_bool=_getenv_bool,
        get_cache_invalidating_env_vars=dict,
        native_specialize_impl=specialize,
    )
    sys.modules.update({package.__name__: package, binary.__name__: binary})
    for part, enums in ENUMS.items():
        module = sys.modules[f"{binary.__name__}.{part}"] = _Binary(f"{binary.__name__}.{part}")
        vars(module).update({name: enum.Enum(name, members) for name, members in enums.items()})
        setattr(binary, part, module)
    binary.interpreter.fma_fp32 = _fma_fp32
