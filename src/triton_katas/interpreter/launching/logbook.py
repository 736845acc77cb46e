"""Notes how each interpreted launch is specialised, so that another process can compile it."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from triton.runtime.interpreter import InterpretedFunction

from triton_katas.errors import Code
from triton_katas.interpreter.compiler import pipeline
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.core.faults import Unsupported
from triton_katas.interpreter.core.launches import Launch
from triton_katas.interpreter.core.regions import is_descriptor
from triton_katas.interpreter.core.targets import Target
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.device.driver import NoBinary
from triton_katas.interpreter.launching import interception, shipping
from triton_katas.interpreter.operations import execution

_packed, _unpacked = cache(shipping.pack), cache(pickle.loads)


@dataclass(frozen=True)
class Entry:
    """One specialisation of a kernel, with the first launch that needed it. It can be pickled."""

    launch: Launch
    kernel: bytes
    arguments: bytes

    def belongs_with(self, earlier: list["Entry"]) -> bool:
        """Tell whether it is one more config of the autotuned launch that those entries are of."""
        first, tuning = earlier[0], self.launch.tuning
        same = self.kernel == first.kernel and self.launch.call_line == first.launch.call_line
        return same and tuning is not None and len(earlier) < tuning.count

    def compiled(self, target: Target) -> Compiled:
        """Compile it all the way, in a process in which Triton is not interpreting."""
        arguments, options = pickle.loads(self.arguments)
        launch = replace(self.launch, arguments=arguments, options=options)
        report = pipeline.compile_launch(_unpacked(self.kernel), launch, target, True, set())
        assert report is not None
        return report


@contextmanager
def logging(write: Callable[[Entry], None]) -> Iterator[None]:
    """Interpret the launches in this block, and first `write` each that needs a new binary."""
    seen: set[str] = set()

    def execute(kernel: Any, launch: Launch) -> NoBinary:
        if not isinstance(kernel, InterpretedFunction):
            message = f"`{launch.kernel}` is a Gluon kernel, which Triton cannot interpret."
            raise Unsupported(message, launch.call_file, launch.call_line, (), launch)
        kinds = [_kind(v) for name, v in launch.arguments.items() if name not in launch.constexprs]
        constants = [launch.arguments[name] for name in launch.constexprs]
        too_long = bool(state.target.grid_refusal(launch.grid))
        key = repr((id(kernel), kinds, constants, launch.options, too_long))
        if key not in seen:
            seen.add(key)
            _write(write, kernel, launch)
        execution.execute(kernel, launch)
        return NoBinary(kernel, launch.options)

    with interception.routed(execute=execute):
        yield


def _write(write: Callable[[Entry], None], kernel: Any, launch: Launch) -> None:
    try:
        packed = _packed(kernel), shipping.pack((launch.arguments, launch.options))
    except Exception as error:  # pickling fails in whatever way the object chooses
        message = f"`{launch.kernel}` was not compiled: {error}"
        state.watch.notice(Code.SKIPPED, launch.call_file, launch.call_line, message)
        return
    bare = replace(launch, arguments={}, options={}, tensors={}, _again=None)  # type: ignore[arg-type]
    write(Entry(bare, *packed))


def _kind(value: Any) -> Any:
    """Return all that the compiler may learn from a run-time argument."""
    if isinstance(value, tuple):
        return [*map(_kind, value)]
    if is_descriptor(value):
        return value.base.dtype, [*value.block_shape]
    if hasattr(value, "data_ptr"):
        return value.dtype, value.data_ptr() % 16 == 0
    if type(value) is int:
        return value == 1, value % 16 == 0, -(2**31) <= value < 2**31, value < 2**63
    return type(value) if isinstance(value, bool | float) else value
