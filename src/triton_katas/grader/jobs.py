"""What the grader runs inside child processes."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import FrameType

import torch
import triton

from triton_katas import interpreter, runner, spec
from triton_katas.catalog import Problem
from triton_katas.grader.check import Settings
from triton_katas.grader.compiling import compile_calls
from triton_katas.grader.findings import Finding, OutOfTime, Rejected, ordered
from triton_katas.grader.harness import DEVICE_NOTICES, Harness
from triton_katas.grader.judge import judge
from triton_katas.grader.session import Session, Task
from triton_katas.grader.submission import Submission


def interpret(
    source: str, filename: str, problem: Problem, settings: Settings, seconds: float
) -> list[Finding]:
    """Judge the file in the interpreter."""
    target = settings.target or interpreter.DEFAULT_TARGET
    interpreter.pretend_cuda(target)
    session = open_session(source, filename, problem, target)
    try:
        with time_limit(session, seconds):
            return judge(session, explain=settings.explain, run_first=settings.run_first)
    except OutOfTime as late:
        return [late.finding]


def compile_all(
    source: str, filename: str, problem: Problem, target: str, thorough: bool, seconds: float
) -> list[Finding]:
    """Compile the file's launches for `target`."""
    return compile_calls(open_session(source, filename, problem, target), thorough)


def on_gpu(
    source: str, filename: str, problem: Problem, tf32: bool, seconds: float
) -> list[Finding]:
    """Judge the file on the GPU."""
    session = open_session(source, filename, problem, describe_gpu()[1])
    return judge(replace(session, tf32=tf32))


def script(
    source: str, filename: str, arguments: list[str], target: str, seconds: float
) -> list[Finding]:
    """Run any script as `python` would, but in the interpreter and under its checks."""
    interpreter.pretend_cuda(target)
    settle_in(filename)
    sys.argv += arguments
    sys.path.insert(0, str(Path(filename).parent))
    harness = Harness(Submission(source, filename), target)
    settings = {"quiet": False, "keep": False, "tf32": True, "tuning_runs": True}
    errors, notices = [], []
    try:
        with time_limit(harness, seconds), harness.running("in the script", **settings) as watch:
            notices = watch.notices
            try:
                harness.submission.load(as_script=True)
            except SystemExit as stop:
                if stop.code not in (None, 0):
                    raise
    except Rejected as rejected:
        errors = [rejected.finding]
    except OutOfTime as late:
        errors = [late.finding]
    for notice in notices:
        if notice.code in DEVICE_NOTICES:
            harness.notice(notice)
    return ordered(errors + harness.warnings)


def describe_gpu() -> tuple[str, str]:
    """Return the GPU's name, and the target that is nearest to it."""
    name, capability = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    backend = "hip" if torch.version.hip else "cuda"
    known = [target for target in interpreter.TARGETS.values() if target.backend == backend]
    older = [target for target in known if target.capability <= capability] or known[:1]
    return name, max(older, key=lambda target: target.capability).name


def open_session(source: str, filename: str, problem: Problem, target: str) -> Session:
    """Prepare this process for the file, and return its session."""
    interpreted = settle_in(filename)
    task = Task(problem.slug, spec.load(problem.spec_path).spec, problem.solution())
    return Session(Submission(source, filename), target, interpreted, runner.emit, task=task)


def settle_in(filename: str) -> bool:
    """Make the process look as the file expects. Return whether Triton is interpreting."""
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
def time_limit(session: Harness, seconds: float) -> Iterator[None]:
    """Raise `OutOfTime`, with the line that is running, once the time is up."""
    doings = ["while the file was loading"]
    progress = session.progress

    def note(what: str) -> None:
        doings.append(what)
        progress(what)

    def ring(number: int, frame: FrameType | None) -> None:
        message = (
            f"it was still running after {seconds:g} s, {doings[-1]}.\n"
            "If no loop is endless, allow more with --timeout, or use larger blocks: the "
            "interpreter's time goes with the number of programs and loop steps."
        )
        raise OutOfTime(message, session.submission.line_in(frame))

    session.progress = note
    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
