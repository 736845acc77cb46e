"""Python's own statements and operators, as Triton's compiler reads them.

`rewriting` makes a kernel call these in their place.
"""

import builtins
import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import triton.language as tl

from triton_katas.errors import Code
from triton_katas.interpreter.operations.builder import builder, semantic

# A bounded loop that polls without effect for this long is not worth telling from a deadlock.
_PATIENCE = 2000
_SKIMMED_TURNS = 64  # of all the `while` loops of a program, whose last turns are unknown


class BlockCondition(ValueError):
    """`if` or `while` was given a whole block."""


class Loop:
    """`range` and `tl.range`, whose index is a run-time scalar."""

    def __init__(self, arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any) -> None:
        start, end = (0, arg1) if arg2 is None else (arg1, arg2)
        self.bounds = [semantic.to_tensor(x) for x in (start, end, 1 if step is None else step)]
        self.constant_step = not isinstance(step, tl.tensor)

    def __iter__(self) -> Iterator[Any]:
        types = [bound.type for bound in self.bounds]
        if not all(kind.is_int() and not kind.is_block() for kind in types):
            raise TypeError(f"For loop bounds and step must all be scalar ints, are {types}")
        dtype = functools.reduce(semantic.integer_promote_impl, types)
        start, end, step = map(operator.index, self.bounds)
        if step <= 0 and not self.constant_step:
            if start == end:
                return
            raise builder.run.undefined(
                f"This loop's step is {step}, and is not a constant. A GPU counts down only by a "
                "constant step, and takes any other to be positive. Write the step as a literal "
                "or a `tl.constexpr`, or count up and work the index out."
            )
        turns = range(start, end, step)
        for index in turns[:: max(1, len(turns) - 1)] if builder.skims else turns:
            yield semantic.scalar_constant(index, dtype)


def static_range(arg1: Any, arg2: Any = None, step: Any = None) -> range:
    """`tl.static_range`, whose index is a constant."""
    start, end = (0, arg1) if arg2 is None else (arg1, arg2)
    return range(start, end, 1 if step is None else step)


def assigned(value: Any) -> Any:
    """A number that is assigned to a plain variable becomes a run-time scalar."""
    return value if type(value) is tl.tensor else semantic.to_tensor(value, False)


def unpacked(values: Iterable[Any]) -> list[Any]:
    """The same, for `a, b = ...`."""
    return [assigned(value) for value in values]


def value_of(owner: Any) -> Any:
    """`x.value`, where constants are plain Python values."""
    return getattr(owner, "value", owner)


def truth(condition: Any) -> bool:
    """The test of an `if`."""
    if not isinstance(condition, tl.tensor):
        return bool(condition)
    if condition.handle.data.size != 1:
        raise BlockCondition(
            "Boolean value of Tensor with more than one value is ambiguous: "
            "`if` takes a scalar, and `tl.where` chooses lane by lane"
        )
    return bool(semantic.cast(condition, tl.int1).handle.data.item())


def keep_going(condition: Any) -> bool:
    """The test of a `while`, which must not spin on a program that has yet to start."""
    run = builder.run
    run.idle_turns = run.idle_turns + 1 if run.polled or builder.skims else 0
    if builder.skims and run.idle_turns > _SKIMMED_TURNS:
        return False
    run.polled = False
    if run.idle_turns > _PATIENCE:
        raise run.stalled()
    return truth(condition.condition if isinstance(condition, tl.condition) else condition)


def holds(condition: Any) -> bool:
    """The test of an `assert`."""
    return bool(condition.handle if isinstance(condition, tl.tensor) else condition)


def negated(value: Any) -> Any:
    """`not`, which is element-wise on tensors."""
    return semantic.not_(value) if isinstance(value, tl.tensor) else not value


def joined(word: str, *operands: Callable[[], Any]) -> Any:
    """`and` or `or`: constants short-circuit, and tensors combine element-wise."""
    tensors = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) == (word == "or"):
            return value
    if not builder.run.combining and any(tensor.type.is_block() for tensor in tensors):
        sign = "&" if word == "and" else "|"
        message = f"Triton deprecates `{word}` between blocks. Join masks with `{sign}`."
        builder.run.notice(Code.PYTHON_AND, message)
    combine = semantic.logical_and if word == "and" else semantic.logical_or
    return functools.reduce(combine, tensors) if tensors else value


def chained(names: tuple[str, ...], *operands: Any) -> Any:
    """`a < b < c`, which Triton compiles from version 3.9 on."""
    pairs = zip(names, operands, operands[1:], strict=False)
    results = [getattr(operator, name)(left, right) for name, left, right in pairs]
    tensors = [result for result in results if isinstance(result, tl.tensor)]
    if not all(results):
        return False
    return functools.reduce(semantic.logical_and, tensors) if tensors else True


def _extreme(name: str, *values: Any, **options: Any) -> Any:
    if not any(isinstance(value, tl.tensor) for value in values):
        return getattr(builtins, name)(*values)
    return functools.reduce(functools.partial(getattr(tl, f"{name}imum"), **options), values)


BUILTINS: dict[str, Any] = {
    "min": functools.partial(_extreme, "min"),
    "max": functools.partial(_extreme, "max"),
}
