"""What the grader runs inside child processes.

The caller names these functions, so each imports what needs torch or Triton only once it runs.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from triton_katas import interpreter, runner, spec
from triton_katas.catalog import Problem
from triton_katas.grader.cost.ledger import Cost
from triton_katas.grader.findings import LOADING, SEARCH_SECONDS, Finding, OutOfTime
from triton_katas.grader.transcript import send_title
from triton_katas.submission.file import Submission

if TYPE_CHECKING:
    from triton_katas.grader.harness import Harness
    from triton_katas.grader.session import Session


@dataclass(frozen=True)
class Settings:
    """How a file is checked.

    Attributes:
        timeout: Seconds that the file may run in the interpreter.
        target: The architecture to compile for; by default the GPU at hand, else `sm_90`.
        gpu: Also run on the GPU, if there is one.
        explain: Look for the likely cause of a failure, by trying repairs.
        run_first: Call `run()` before the cases, so that its output shows even if one fails.
        cost: Count what a file that passes costs. It needs `run_first` too.
        search: Seconds of processor time, from the start, after which no further repair is tried.
        later: How many times `timeout` the compiler may take, and likewise the GPU. The file is
            known to end by then.
        reveal: Give the line and the cause even for a drill's file.
    """

    timeout: float = runner.Limits.seconds
    target: str | None = None
    gpu: bool = True
    explain: bool = True
    run_first: bool = True
    cost: bool = True
    search: float = SEARCH_SECONDS
    later: float = 5
    reveal: bool = False


def interpret(file: Submission, problem: Problem, settings: Settings) -> list[Finding]:
    from triton_katas.grader.judge import judge

    target = settings.target or interpreter.DEFAULT_TARGET
    interpreter.pretend_cuda(target)
    session = replace(
        open_session(file, problem, target), search=settings.search, titled=send_title
    )
    try:
        with time_limit(session, settings.timeout):
            return judge(session, explain=settings.explain, run_first=settings.run_first)
    except OutOfTime as late:
        return [late.finding]


def compile_all(file: Submission, problem: Problem, target: str, thorough: bool) -> list[Finding]:
    from triton_katas.grader.compiling import compile_calls

    return compile_calls(open_session(file, problem, target), thorough)


def count_cost(file: Submission, problem: Problem, target: str) -> None:
    """Emit the cost of a file that has passed, as far as the interpreter can count it."""
    from triton_katas.grader.cost.counting import count

    runner.emit(count(_loaded(file, problem, target)))


def find_overflows(file: Submission, problem: Problem, target: str) -> None:
    """Emit a warning for each offset that a file which has passed would let overflow."""
    from triton_katas.grader import overflow

    if not (session := _loaded(file, problem, target)).bare:
        overflow.look(session, runner.emit)


def _loaded(file: Submission, problem: Problem, target: str) -> "Session":
    from triton_katas.grader.adapter import bare

    interpreter.pretend_cuda(target)
    session = open_session(file, problem, target)
    with session.running(LOADING, spoil_empty=False):
        file.load()
    session.bare = bare.is_bare(session)
    return session


def count_registers(file: Submission, problem: Problem, cost: Cost) -> None:
    """Emit the cost each time that the compiler has added to it."""
    from triton_katas.grader.cost.registers import with_registers

    for fuller in with_registers(open_session(file, problem, cost.target), cost):
        runner.emit(fuller)


def on_gpu(file: Submission, problem: Problem, tf32: bool) -> list[Finding]:
    from triton_katas.grader.judge import judge

    session = open_session(file, problem, gpu_target())
    return judge(replace(session, tf32=tf32, titled=send_title))


def gpu_fault() -> str | None:
    """Return why even a kernel that is known to be right cannot run on the GPU, if it cannot."""
    from triton_katas.interpreter.compiler import control

    fault = control.fault()
    return f"Triton cannot run a kernel on this machine's GPU: {fault}" if fault else None


def gpu_target() -> str:
    """Return the target that is nearest to the GPU."""
    import torch

    backend, capability = "hip" if torch.version.hip else "cuda", torch.cuda.get_device_capability()
    known = [target for target in interpreter.TARGETS.values() if target.backend == backend]
    older = [target for target in known if target.capability <= capability] or known[:1]
    return max(older, key=lambda target: target.capability).name


def open_session(file: Submission, problem: Problem, target: str) -> "Session":
    """Prepare this process for the file, and return its session."""
    from triton_katas.grader.session import Session, Task

    loaded = spec.load(problem.spec_path)
    task = Task(problem.slug, loaded.spec, problem.solution(), loaded.mistakes)
    interpreted = settle_in(file.filename)
    return Session(
        file, target, interpreted, runner.emit, task=task, failed=runner.emit, unchecked=runner.emit
    )


def settle_in(filename: str) -> bool:
    """Make the process look as the file expects. Return whether Triton is interpreting."""
    import triton

    # Pinned, since a file that sets the variable itself would switch modes halfway.
    interpreted = triton.knobs.runtime.interpret = bool(triton.knobs.runtime.interpret)
    if not interpreted:
        os.environ.pop("TRITON_INTERPRET", None)  # files test whether it is set, and "0" is
    sys.argv = [filename]
    sys.dont_write_bytecode = True
    if Path(filename).is_absolute():
        sys.path.append(str(Path(filename).parent))  # last, so that no neighbour hides a library
    return interpreted


@contextlib.contextmanager
def time_limit(harness: "Harness", seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in this block once it has taken that long."""
    with harness.stopped_by(signal.SIGALRM):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
