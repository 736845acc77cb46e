"""The watch that is open, and the GPU that is imitated."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from triton_katas.errors import Code
from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import Fault, Unavailable
from triton_katas.interpreter.core.launches import Launch, Notice
from triton_katas.interpreter.core.targets import DEFAULT_TARGET, TARGETS, Target
from triton_katas.plumbing.advice import Advice


@dataclass
class Watch:
    """How to run launches, and what they did. `watch` takes the settings as keywords.

    Attributes:
        before: Called with each launch before it runs.
        after: Called with each launch that ran to its end.
        tf32: Round float32 `tl.dot` inputs to TF32 wherever the target would.
        poison: Fill masked lanes that have no `other=` with NaN or a large integer, not zero.
        reverse: Run the programs from last to first. A GPU promises no order.
        late: Judge programs that wait for each other. Each finds the one before it late, and a
            wait that does not end is a `Deadlock`.
        order: Gives the numbers, from 1, of the programs of a launch to run, in place of all.
        config: Which autotune config to take, modulo their number. By default the interpreter
            takes the first, and a GPU really tunes.
        every_config: Launch once with each autotune config that is left after pruning.
        tuning_runs: Imitate the autotuner's timing runs and their hooks, for each new key.
        constants: Values that replace `tl.constexpr` arguments of the same names, before a grid
            function is called.
        dry: Run nothing, so that only the host code is tried and outputs stay unwritten.
        trace: Keep every access in `Launch.accesses`.
        keep: List the launches, which keeps their tensors alive.
        launches: The launches so far, a stopped one included.
        notices: The notices so far, one for each code and line.
        fault: What stopped a launch, if anything did.
    """

    before: Callable[[Launch], None] | None = None
    after: Callable[[Launch], None] | None = None
    tf32: bool = False
    poison: bool = False
    reverse: bool = False
    late: bool = False
    order: Callable[[Launch], Iterable[int]] | None = None
    config: int | None = None
    every_config: bool = False
    tuning_runs: bool = False
    constants: Mapping[str, Any] = field(default_factory=dict)
    dry: bool = False
    trace: bool = False
    keep: bool = True
    launches: list[Launch] = field(default_factory=list, init=False)
    notices: list[Notice] = field(default_factory=list, init=False)
    fault: Fault | None = field(default=None, init=False)
    tuned: set[Any] = field(default_factory=set, init=False, repr=False)

    def notice(self, code: Code, file: str, line: int, message: str) -> None:
        """Add a notice, unless this line already has one of its kind."""
        if all((seen.code, seen.file, seen.line) != (code, file, line) for seen in self.notices):
            self.notices.append(Notice(code, file, line, message))


@dataclass
class _State:
    watch: Watch
    target: Target
    on_host: Callable[[Any], bool] = lambda tensor: False


UNWATCHED = Watch(keep=False)
state = _State(UNWATCHED, TARGETS[DEFAULT_TARGET])


def unavailable(what: str, *details: str) -> Unavailable:
    """Return the fault for something that a browser lacks. Catching it cannot hide it."""
    advice = f"That is no fault of the file: {Advice.ELSEWHERE.words()}"
    message = "\n".join([f"{what} is not available in the browser.", *details, advice])
    fault = Unavailable(message, *user_line(), (), None)
    state.watch.fault = state.watch.fault or fault
    return fault
