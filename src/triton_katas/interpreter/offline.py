"""Compiles launches for GPUs that are not there, instead of running them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal

from triton_katas.interpreter.launches import Launch, Tuning
from triton_katas.interpreter.session import pretend_cuda, watch
from triton_katas.interpreter.targets import DEFAULT_TARGET, Target, find_target


@dataclass(frozen=True)
class Refusal:
    """Why a GPU would not run a launch.

    Attributes:
        message: The compiler's own words, where it had any.
        line: The line to blame: in the kernel, or else the launch.
    """

    code: Literal["compile-error", "shared-memory", "grid-limit"]
    message: str
    line: int


@dataclass(frozen=True)
class Compiled:
    """What the compiler made of one launch for one target.

    Attributes:
        line: The line of the kernel's `def`.
        call_line: The line of the launch.
        constants: The `tl.constexpr` arguments and the launch options, as text.
        tuning: Which autotune config this is. The autotuner skips a config that needs too much
            shared memory or fails a `tl.static_assert`.
        shared: Bytes of shared memory for one program, if the compiler got that far.
        registers: For one thread. This and the rest are found only by a full compile.
        spills: Bytes of one thread's values that did not fit in registers.
        matrix: The matrix instruction, if any is used.
    """

    kernel: str
    target: str
    line: int
    call_line: int
    constants: dict[str, str]
    tuning: Tuning | None
    shared_limit: int
    refusal: Refusal | None = None
    shared: int | None = None
    registers: int | None = None
    spills: int | None = None
    matrix: str | None = None


@contextmanager
def compiling(
    targets: Sequence[str | Target] = (DEFAULT_TARGET,),
    *,
    full: bool = False,
    config: int | None = None,
    on_report: Callable[[Compiled], None] | None = None,
) -> Iterator[list[Compiled]]:
    """Compile the launches made in this block, with every autotune config, and run none.

    It needs a process in which Triton is not interpreting. The host code sees the first target,
    through `pretend_cuda`, and its outputs stay unwritten. Each launch is specialised on its
    arguments as a real one would be; one that needs no new binary gives no new report.

    Args:
        targets: The GPUs to compile for.
        full: Go on to machine code. Otherwise stop once the shared memory is known, which is
            many times faster.
        config: Take only this autotune config, modulo their number.
        on_report: Called with each report as soon as it is made.

    Yields:
        The reports so far.
    """
    from triton_katas.interpreter import compiler, hooks
    from triton_katas.interpreter.driver import NoBinary

    found = [find_target(target) for target in targets]
    reports: list[Compiled] = []
    seen: set[str] = set()

    def execute(kernel: Any, launch: Launch) -> NoBinary:
        for target in found:
            if report := compiler.compile_launch(kernel, launch, target, full, seen):
                reports.append(report)
                if on_report:
                    on_report(report)
        return NoBinary()

    pretend_cuda(found[0])
    with (
        hooks.routed(execute=execute, every_config=config is None),
        nullcontext() if config is None else watch(config=config, keep=False),
    ):
        yield reports
