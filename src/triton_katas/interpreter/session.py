"""The entry points, and the watch that is open. Triton and torch are imported on first use."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from triton_katas.interpreter.faults import Fault, Unavailable
from triton_katas.interpreter.frames import user_line
from triton_katas.interpreter.launches import Launch, Notice
from triton_katas.interpreter.targets import DEFAULT_TARGET, TARGETS, Target, find_target


@dataclass
class Watch:
    """How to run launches, and what they did. `watch` takes the settings as keywords.

    Attributes:
        before: Called with each launch before it runs.
        after: Called with each launch that ran to its end.
        tf32: Round float32 `tl.dot` inputs to TF32 wherever the target would.
        poison: Fill masked lanes that have no `other=` with NaN or a large integer, not zero.
        reverse: Run the programs from last to first. A GPU promises no order.
        config: Which autotune config to take, modulo their number. By default the interpreter
            takes the first, and a GPU really tunes.
        tuning_runs: Imitate the autotuner's timing runs with one extra run for each new key.
        benign_races: Give only a notice when two programs store the same value to one element.
        constants: Values that replace `tl.constexpr` arguments of the same names, before a grid
            function is called.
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
    config: int | None = None
    tuning_runs: bool = False
    benign_races: bool = False
    constants: Mapping[str, Any] = field(default_factory=dict)
    trace: bool = False
    keep: bool = True
    launches: list[Launch] = field(default_factory=list, init=False)
    notices: list[Notice] = field(default_factory=list, init=False)
    fault: Fault | None = field(default=None, init=False)
    tuned: set[Any] = field(default_factory=set, init=False, repr=False)

    def notice(self, code: str, file: str, line: int, message: str) -> None:
        """Add a notice, unless this line already has one of its kind."""
        if all((seen.code, seen.file, seen.line) != (code, file, line) for seen in self.notices):
            self.notices.append(Notice(code, file, line, message))


@dataclass
class _State:
    watch: Watch
    target: Target
    on_host: Callable[[Any], bool] = lambda tensor: False


state = _State(Watch(keep=False), TARGETS[DEFAULT_TARGET])


def install(target: str | Target | None = None) -> None:
    """Hook every launch and, if Triton is interpreting, repair the interpreter.

    Call it before the kernels' file is imported. Calling it again can only change the target.

    Raises:
        KatasError: The target is unknown.
    """
    from triton_katas.interpreter import hooks

    if target is not None:
        state.target = find_target(target)
    hooks.install()


def pretend_cuda(target: str | Target = DEFAULT_TARGET, sms: int | None = None) -> None:
    """Make torch and Triton act as if this GPU were present, for the rest of the process.

    Tensors stay in host memory. It implies `install`.

    Args:
        target: The GPU to imitate.
        sms: How many multiprocessors it reports. A few make a persistent kernel loop even on
            small inputs.
    """
    from triton_katas.interpreter import driver, pretend_module

    found = find_target(target)
    install(replace(found, sms=sms or found.sms))
    driver.install()
    if torch_is_stand_in():  # whose tensors can be given any device as it is
        pretend_module.install()
        state.on_host = lambda tensor: bool(getattr(tensor, "is_cpu", False))
    else:
        from triton_katas.interpreter import pretend

        pretend.install()
    pretend_module.name_vendor()


def torch_is_stand_in() -> bool:
    """Tell whether `import torch` gives the browser's stand-in."""
    import torch

    return hasattr(torch, "STAND_IN")


def unavailable(what: str, *details: str) -> Unavailable:
    """Return the fault for something that a browser lacks. Catching it cannot hide it."""
    advice = "That is no fault of the file: download it, and run `katas check` on your machine."
    message = "\n".join([f"{what} is not available in the browser.", *details, advice])
    fault = Unavailable(message, *user_line(), (), None)
    state.watch.fault = state.watch.fault or fault
    return fault


@contextmanager
def watch(**settings: Any) -> Iterator[Watch]:
    """Record the launches made in this block, interpreted or on a GPU. It implies `install`.

    Args:
        **settings: Any of the settings of `Watch`.

    Raises:
        Fault: A launch was stopped, even if the code in the block caught that.
    """
    install()
    outer, inner = state.watch, Watch(**settings)
    state.watch = inner
    try:
        yield inner
    except Exception:
        if inner.fault is None:
            raise
    finally:
        state.watch = outer
    if inner.fault is not None:
        raise inner.fault
