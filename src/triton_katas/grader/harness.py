"""Runs pieces of a file under the interpreter's checks, and turns what stops them into findings."""

import contextlib
import math
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import torch
import triton

from triton_katas import interpreter
from triton_katas.errors import Code
from triton_katas.grader.findings import LOADING, Finding, Lacking, OutOfTime, Rejected
from triton_katas.grader.transcript import Overheard
from triton_katas.interpreter import Launch, Watch
from triton_katas.plumbing.advice import Advice
from triton_katas.submission.file import Submission, causes, describe
from triton_katas.submission.starter import is_blank
from triton_katas.submission.syntax import calls

# These depend on which device the file picks, and it may pick another when it is interpreted.
DEVICE_NOTICES = (Code.CPU_TENSOR, Code.MIXED_DEVICES, Code.NO_ALLOCATOR)
_LARGEST_SPOILED = 2**26
_FRAMES_SHOWN = 8
_FULL_GPU = 2**29  # bytes free
_CUDA_OUT_OF_MEMORY = 2


@dataclass
class Seen:
    """What all the launches so far have in common, without their tensors.

    Attributes:
        grids: By kernel, every grid that it was given.
        tuned: Whether a kernel had several autotune configs.
        tuned_in_place: Whether timing runs could change what a tuned kernel's real launch reads.
    """

    grids: dict[str, set[tuple[int, ...]]] = field(default_factory=dict)
    dots: set[interpreter.Dot] = field(default_factory=set)
    tuned: bool = False
    tuned_in_place: bool = False

    def add(self, launch: Launch) -> None:
        self.grids.setdefault(launch.kernel, set()).add(launch.grid)
        self.dots.update(launch.dots)
        if tuning := launch.tuning:
            updates = any(region.accumulates for region in launch.tensors.values())
            self.tuned |= tuning.count > 1
            self.tuned_in_place |= updates or tuning.hooked or bool(tuning.protected)

    @property
    def tf32_line(self) -> int | None:
        """The first line with a float32 `tl.dot` that the target would round to TF32."""
        rounded = (dot.line for dot in self.dots if (dot.dtype, dot.precision) == ("fp32", "tf32"))
        return min(rounded, default=None)


@dataclass
class Harness:
    """One file being run in this process.

    Attributes:
        target: The GPU that the interpreter imitates.
        interpreted: False on a real GPU, where launches are seen but their accesses are not.
        progress: Hears what is being run, in words that can follow "it happened".
        overheard: Gets what the file prints where that is not shown at once.
        warnings: Those found so far.
        seen: A summary of every launch so far.
    """

    submission: Submission
    target: str = interpreter.DEFAULT_TARGET
    interpreted: bool = True
    progress: Callable[[str], None] = lambda what: None
    overheard: Overheard = field(default_factory=Overheard)
    warnings: list[Finding] = field(default_factory=list, init=False)
    seen: Seen = field(default_factory=Seen, init=False)

    def lookup(self, name: str) -> Any:
        """Return what the file defines under this name, or `None`."""
        return getattr(self.submission.module, name, None)

    def warn(self, code: Code, message: str, line: int | None = None) -> None:
        self.warnings.append(Finding(code, message, line, "warning"))

    def notice(self, notice: interpreter.Notice) -> None:
        """Add one of the interpreter's notices as a warning."""
        line = self.own(notice.file, notice.line)
        elsewhere = "" if line else f"\nThat is on line {notice.line} of {notice.file}."
        self.warn(notice.code, notice.message + elsewhere, line)

    def own(self, file: str, line: int) -> int | None:
        """Return `line` if it is a line of the judged file."""
        return line if file == self.submission.filename else None

    @contextlib.contextmanager
    def running(
        self, during: str, *, quiet: bool = True, spoil_empty: bool = True, **settings: Any
    ) -> Iterator[Watch]:
        """Watch the file's code in this block, and turn what stops it into `Rejected`.

        `during` completes "it happened". `quiet` hides what it prints, and `spoil_empty` fills new
        uninitialised tensors, so that no stale value passes by luck. `settings` are the watch's.
        """
        self.progress(during)
        settings["before"] = _ours(self._check_grid, settings.get("before"))
        settings["after"] = _ours(settings.get("after"))

        with contextlib.ExitStack() as stack:
            if quiet:
                stack.enter_context(contextlib.redirect_stdout(self.overheard.during(during)))
                stack.enter_context(contextlib.redirect_stderr(self.overheard))
            stack.enter_context(no_debugger())
            if spoil_empty:
                stack.enter_context(_spoiled_empties())
            try:
                with interpreter.watch(**settings) as watch:
                    try:
                        yield watch
                    finally:
                        self._note(watch)
            except (Rejected, OutOfTime):
                raise
            except BaseException as error:
                raise self._rejection(error, during) from error

    @contextlib.contextmanager
    def stopped_by(self, number: signal.Signals) -> Iterator[None]:
        """In this block, turn that signal into `OutOfTime`, with the line that is running."""
        began, doings, progress = time.monotonic(), [LOADING], self.progress

        def note(what: str) -> None:
            doings.append(what)
            progress(what)

        def ring(number: int, frame: FrameType | None) -> None:
            seconds = round(time.monotonic() - began, 1)
            message = f"it was still running after {seconds:g} s, {doings[-1]}."
            message += f"\nIf no loop is endless, {Advice.MORE_TIME.words()}."
            raise OutOfTime(message, self.submission.line_in(frame))

        self.progress = note
        signal.signal(number, ring)
        try:
            yield
        finally:
            signal.signal(number, signal.SIG_IGN)

    def launch_line(self, launch: Launch) -> int | None:
        """Return the line of the judged file that made this launch."""
        return self.own(launch.call_file, launch.call_line)

    def _rejection(self, error: BaseException, during: str) -> Rejected:
        if lack := _lack_in(error):
            frames = self.submission.frames(error)
            return Lacking(lack.message, frames[-1].lineno if frames else None)
        if _wanted_a_debugger(error):
            frames = self.submission.frames(error)
            return Rejected(Code.CRASH, str(NoDebugger()), frames[-1].lineno if frames else None)
        located = (interpreter.Fault, interpreter.KernelError)
        fault = next((link for link in causes(error) if isinstance(link, located)), None)
        if fault is None:
            return self._host_error(error, during)
        line, message = self.own(fault.file, fault.line), fault.message
        if line is None:  # in a kernel that the file imports
            line = self.launch_line(fault.launch) if fault.launch else None
            message += f"\nThat is on line {fault.line} of {fault.file}."
        if isinstance(fault, interpreter.Unsupported):
            message = f"cannot judge without a GPU.\n{message}"
        return Rejected(fault.code, message, line)

    def _host_error(self, error: BaseException, during: str) -> Rejected:
        frames, what = self.submission.frames(error), describe(error)
        line = frames[-1].lineno if frames else None
        if isinstance(error, triton.OutOfResources):
            return Rejected(Code.SHARED_MEMORY, what, line)
        if isinstance(error, ModuleNotFoundError):
            return Rejected(Code.CANNOT_JUDGE, f"{what}\nInstall it, or drop the import.", line)
        if isinstance(error, NotImplementedError) and is_blank(self.submission.refusal_at(line)):
            return Rejected(Code.NOT_IMPLEMENTED, f"this part is still to write. {error}", line)
        if isinstance(error, SystemExit):
            what = f"the file called sys.exit({'' if error.code is None else repr(error.code)})"
        elif isinstance(error, EOFError) and any(calls(self.submission.tree, "input")):
            what = "the file waits for input(), and nobody is there to type"
        stack = [f"  line {f.lineno}, in {f.name}: {f.line}" for f in frames[-_FRAMES_SHOWN:]]
        trace = ["Traceback, innermost last:", *stack] if len(stack) > 1 else []
        return Rejected(Code.CRASH, "\n".join([what, f"It happened {during}.", *trace]), line)

    def _check_grid(self, launch: Launch) -> None:
        if too_long := interpreter.find_target(self.target).grid_refusal(launch.grid):
            raise Rejected(Code.GRID_LIMIT, too_long, self.launch_line(launch))

    def _note(self, watch: Watch) -> None:
        for notice in watch.notices:
            if notice.code not in DEVICE_NOTICES:
                self.notice(notice)
        for launch in watch.launches:
            self.seen.add(launch)


def gpu_ran_out(error: BaseException) -> bool:
    """Return whether a real GPU's memory ran out. Only torch has a type for that error."""
    if any(isinstance(link, torch.OutOfMemoryError) for link in causes(error)):
        return True
    try:
        raised = any(isinstance(link, RuntimeError) for link in causes(error))
        return raised and torch.cuda.mem_get_info()[0] < _FULL_GPU
    except RuntimeError as again:
        return getattr(again, "error_code", None) == _CUDA_OUT_OF_MEMORY


def _lack_in(error: BaseException) -> interpreter.Unavailable | None:
    """Return what the browser lacks, if that is what stopped the file."""
    if isinstance(error, interpreter.Unavailable):
        return error
    if sys.platform == "emscripten":
        if isinstance(error, ModuleNotFoundError):
            return interpreter.unavailable(f"The module `{error.name}`")
        if isinstance(error, OSError):
            return interpreter.unavailable("The operating system", describe(error))
    return None


def _ours(*callbacks: Callable[[Launch], None] | None) -> Callable[[Launch], None]:
    """Join the grader's callbacks. They run inside the file's call, but their errors are ours."""

    def joined(launch: Launch) -> None:
        try:
            for callback in filter(None, callbacks):
                callback(launch)
        except Exception as error:
            message = f"the grader cannot follow this launch: {describe(error)}"
            raise Rejected(Code.CANNOT_JUDGE, message, launch.call_line) from error

    return joined


class NoDebugger(Exception):
    """The file asked for a debugger."""

    def __str__(self) -> str:
        what = "the file stops at a breakpoint, and there is no debugger here to type into."
        return f"{what}\n{Advice.DEBUGGER.words()}"


def no_debugger() -> contextlib.AbstractContextManager[None]:
    """In this block, `breakpoint()` raises `NoDebugger`."""

    def refuse(*args: object, **keywords: object) -> NoReturn:
        raise NoDebugger

    return patched(sys, "breakpointhook", lambda hook: refuse)


def _wanted_a_debugger(error: BaseException) -> bool:
    """Return whether it comes of `breakpoint()`, or of a `pdb` that found nobody to talk to."""
    return any(
        isinstance(link, NoDebugger)
        or any(
            Path(frame.f_code.co_filename).name in ("bdb.py", "pdb.py")
            for frame, _ in traceback.walk_tb(link.__traceback__)
        )
        for link in causes(error)
    )


@contextlib.contextmanager
def patched(owner: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Replace `owner.name` by `wrap` of it, in this block."""
    original, own = getattr(owner, name), name in vars(owner)
    setattr(owner, name, wrap(original))
    try:
        yield
    finally:
        if own:
            setattr(owner, name, original)
        else:
            delattr(owner, name)


@contextlib.contextmanager
def _spoiled_empties() -> Iterator[None]:
    def wrap(empty: Callable[..., Any]) -> Callable[..., Any]:
        def spoiled(*args: Any, **keywords: Any) -> Any:
            tensor = empty(*args, **keywords)
            if tensor.numel() <= _LARGEST_SPOILED:
                tensor.detach().fill_(math.nan if tensor.is_floating_point() else 101)
            return tensor

        return spoiled

    if not hasattr(torch, "STAND_IN"):
        # torch lists its factories when it first applies a default device, and keeps that list. If
        # it met our `empty` there, the real one would ignore `set_default_device` ever after.
        with torch.device("cpu"):
            torch.empty(0)
    with contextlib.ExitStack() as stack:
        for owner, name in ((torch, "empty"), (torch, "empty_like"), (torch.Tensor, "new_empty")):
            stack.enter_context(patched(owner, name, wrap))
        yield
