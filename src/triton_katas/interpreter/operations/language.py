"""Points `triton.language` at our builder, once for the whole process.

Triton does this around every launch and again for every call of a helper, which takes longer than
most of the kernels here.
"""

import functools
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import triton
import triton.language as tl
from triton.runtime import _allocation
from triton.runtime import interpreter as stock

from triton_katas.errors import Code
from triton_katas.interpreter.core.faults import BlockPointersRemoved, StaticAssertion
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.operations import (
    libdevice,
    promises,
    reductions,
    shortcuts,
    statements,
)
from triton_katas.interpreter.operations.builder import builder, semantic
from triton_katas.interpreter.operations.handles import Handle, numbers
from triton_katas.interpreter.operations.rewriting import rewritten
from triton_katas.interpreter.operations.swapping import ABSENT, Change, swapped

_VERSION = tuple(map(int, triton.__version__.split(".")[:2]))
_undoing: list[Change] = []
_own_by_id: dict[int, Any] = {}


def install() -> None:
    """Make the language's functions run at once, on NumPy arrays."""
    stock.TensorHandle = Handle
    stock.InterpretedFunction.__call__ = _call_helper
    classes = [kind for kind in vars(tl.core).values() if isinstance(kind, type)]
    cuda = getattr(tl.extra, "cuda", None)
    owners = [tl, tl.core, tl.math, *classes, *([cuda] if cuda else [])]
    tl.constexpr.__new__ = staticmethod(_new_constexpr)  # for good: Python cannot take it back
    before = [(owner, dict(vars(owner))) for owner in (*owners, *libdevice.modules())]
    for owner in owners:
        for name, member in list(vars(owner).items()):
            if callable(member) and tl.core.is_builtin(member):
                setattr(owner, name, _bound(member))
    for name, replacement in _replacements().items():
        for owner in (tl, tl.core):
            setattr(owner, name, replacement)
    if cuda:
        cuda.gdc_wait = cuda.gdc_launch_dependents = lambda: None
    for kind in (tl.dtype, tl.block_type, tl.pointer_type):
        kind.to_ir = lambda self, builder: self
    tl.tensor.reduce = reductions.reduce
    tl.tensor.associative_scan = reductions.associative_scan
    tl.tensor.__index__ = lambda self: int(self.handle.data.item())
    tl.tensor.__str__ = tl.tensor.__repr__ = lambda self: str(numbers(self.handle))
    tl.tensor.T = property(lambda self: tl.trans(self))
    libdevice.install()
    shortcuts.install()
    for owner, own in before:
        for name, ours in vars(owner).items():
            if ours is not own.get(name, ABSENT):
                _undoing.append((owner, name, own.get(name, ABSENT)))
                _own_by_id[id(ours)] = own.get(name, ours)


def as_tritons_own() -> AbstractContextManager[None]:
    """In this block, the language is as it was before `install`."""
    return swapped(_undoing)


def own_of(value: Any) -> Any:
    """Return what `install` replaced by this value, or else the value."""
    return _own_by_id.get(id(value), value)


def _call_helper(helper: Any, /, *args: Any, **keywords: Any) -> Any:
    if not hasattr(builder, "run"):
        raise RuntimeError("Cannot call @triton.jit'd outside of the scope of a kernel")
    result = rewritten(helper.fn)(*args, **keywords)
    # Before Triton 3.7, a constant that a helper returns becomes a run-time scalar.
    return statements.assigned(result) if _VERSION < (3, 7) else result


def _bound(builtin: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(builtin)
    def call(*args: Any, **keywords: Any) -> Any:
        keywords["_semantic"] = semantic
        return builtin(*args, **keywords)

    return call


def _new_constexpr(kind: type, value: Any = None) -> Any:
    # `CONSTANT + tensor` goes to the constant's operator first, which would wrap the tensor.
    return value if isinstance(value, tl.tensor) else object.__new__(kind)


def _replacements() -> dict[str, Any]:
    make_block_ptr, make_descriptor = getattr(tl, "make_block_ptr", None), tl.make_tensor_descriptor

    def block_pointer(*args: Any, **keywords: Any) -> Any:
        if make_block_ptr is None or _VERSION >= (3, 9):
            advice = "Use a block of pointers with a mask, or a tensor descriptor."
            message = f"block pointers were removed in Triton 3.9. {advice}"
            raise BlockPointersRemoved(message, *builder.run.where())
        with warnings.catch_warnings(action="ignore"):  # the notice says it, with the right line
            block = make_block_ptr(*args, **keywords)
        message = "Triton 3.9 removes block pointers. Use tensor descriptors or plain pointers."
        builder.run.notice(Code.BLOCK_POINTERS, message)
        return block

    def descriptor(*args: Any, **keywords: Any) -> Any:
        needs_memory = state.target.backend == "cuda" and state.target.capability >= (9, 0)
        if needs_memory and isinstance(_allocation._allocator.get(), _allocation.NullAllocator):
            message = (
                "A descriptor made in a kernel needs `triton.set_allocator` before the launch."
            )
            builder.run.notice(Code.NO_ALLOCATOR, message)
        return make_descriptor(*args, **keywords)

    return {
        "range": statements.Loop,
        "static_range": statements.static_range,
        "static_assert": _static_assert,
        "static_print": print,
        "multiple_of": promises.multiple_of,
        "max_contiguous": promises.max_contiguous,
        "max_constancy": promises.max_constancy,
        "reduce": reductions.reduce,
        "associative_scan": reductions.associative_scan,
        "map_elementwise": reductions.map_elementwise,
        "make_tensor_descriptor": descriptor,
        "make_block_ptr": block_pointer,
    }


def _static_assert(cond: Any, msg: str = "", **_: Any) -> None:
    if not statements.holds(cond):
        raise StaticAssertion(
            f"tl.static_assert failed: {msg}" if msg else "tl.static_assert failed"
        )
