"""The names that the stand-in provides, and the line between torch's errors and our own gaps."""

import functools
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from triton_katas.browser.standin.overloads import Signature
from triton_katas.interpreter import Unavailable, unavailable

Function = TypeVar("Function", bound=Callable[..., Any])

PROVIDED: dict[str, Any] = {}
"""By dotted name below `torch`. Methods are under `Tensor.`."""

REAL_NAMES: dict[str, frozenset[str]] = {}
"""What real torch has in some namespaces, which tells a misspelling from a gap."""

_SIGNATURES: dict[str, Signature] = {}
# All that is covered for 8-bit floats: making, casting, describing and moving them.
_NO_ARITHMETIC = """empty zeros ones full empty_like zeros_like ones_like full_like new_empty
    new_zeros new_ones new_full empty_strided tensor as_tensor fill_ zero_ copy_ clone contiguous
    detach to type type_as cpu cuda float double half bfloat16 long int finfo promote_types numel
    nelement dim ndimension size stride element_size storage_offset untyped_storage data_ptr
    get_device is_floating_point is_complex is_contiguous requires_grad_ item tolist numpy
    as_strided view view_as reshape reshape_as flatten unflatten ravel permute transpose t movedim
    squeeze unsqueeze expand expand_as select narrow split chunk unbind __getitem__ __setitem__
    cat stack repeat repeat_interleave"""
_MARK = "torch_would_too"
_inside = False  # one of the stand-in's functions, whose own calls need no check


def learn(facts: Mapping[str, Any]) -> None:
    """Take in what `torch_facts.describe_torch` found."""
    REAL_NAMES.update({space: frozenset(names) for space, names in facts["names"].items()})
    _SIGNATURES.update({name: Signature(**each) for name, each in facts["signatures"].items()})


def refusal(message: str, kind: type[Exception] = RuntimeError) -> Exception:
    """Return an error that real torch raises as well, and that the file must answer for."""
    error = kind(message)
    setattr(error, _MARK, True)
    return error


def require(holds: Any, message: str, kind: type[Exception] = RuntimeError) -> None:
    """Refuse the call, as torch does, unless this holds."""
    if not holds:
        raise refusal(message, kind)


def covers(holds: Any, what: str) -> None:
    """Report a gap unless this holds. `what` says what the stand-in covers."""
    if not holds:
        raise ValueError(f"only {what} is covered")


def guarded(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Wrap `function` so that it has torch's signature, and any error but a `refusal` is a gap."""
    computes = name.rpartition(".")[2] not in _NO_ARITHMETIC.split()

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        global _inside
        if _inside:
            return function(*args, **keywords)
        try:
            _inside = True
            for value in (*args, *keywords.values()):
                if isinstance(value, ModuleType):  # what the stand-in lacks, such as a dtype
                    raise unavailable(f"`{value.__name__}`")
                if computes and getattr(getattr(value, "dtype", value), "is_storage_only", False):
                    raise unavailable(f"`torch.{name}` of an 8-bit float")
            if signature := _SIGNATURES.get(name):
                keywords = signature.renamed(keywords)
                if objection := signature.objection(args, keywords):
                    raise refusal(f"{name.rpartition('.')[2]}() {objection}", TypeError)
            out = keywords.pop("out", None)
            with np.errstate(all="ignore"):
                result = function(*args, **keywords)
                return result if out is None else _into(out, result)
        except (MemoryError, Unavailable):
            raise
        except Exception as error:
            if hasattr(error, _MARK):
                raise
            detail = f"The stand-in for torch got as far as {type(error).__name__}: {error}"
            raise unavailable(f"This use of `torch.{name}`", detail) from None
        finally:
            _inside = False

    return call


def _into(out: Any, result: Any) -> Any:
    covers(out.shape == result.shape, "an `out` with the shape of the result")
    castable = result.dtype.category <= out.dtype.category
    require(castable, f"result type {result.dtype} can't be cast to the output type {out.dtype}")
    covers(out.dtype.category == result.dtype.category, "an `out` of the result's kind")
    return out.copy_(result)


def provide(names: str, *, prefixes: tuple[str, ...] = ("",)) -> Callable[[Function], Function]:
    """Provide a function of `torch` under these names, which spaces separate."""

    def register(function: Function) -> Function:
        for name in (prefix + name for prefix in prefixes for name in names.split()):
            PROVIDED[name] = guarded(function, name)
        return function

    return register


method = functools.partial(provide, prefixes=("Tensor.",))
both = functools.partial(provide, prefixes=("", "Tensor."))
in_functional = functools.partial(provide, prefixes=("nn.functional.",))


def check_real(namespace: str, name: str) -> None:
    """Raise `AttributeError` if real torch lacks this name too."""
    if name.startswith("__") or name not in REAL_NAMES.get(namespace, (name,)):
        owner = "'Tensor' object" if namespace == "torch.Tensor" else f"module {namespace!r}"
        raise refusal(f"{owner} has no attribute {name!r}", AttributeError)
