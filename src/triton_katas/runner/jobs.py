"""The caller's side of a job: start it, listen to it, stop it."""

import codecs
import contextlib
import os
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, Literal

from triton_katas.errors import KatasError
from triton_katas.runner import servers
from triton_katas.runner.child import Request

Status = Literal["returned", "raised", "exited", "crashed", "timeout", "memory", "flood"]


@dataclass(frozen=True)
class Limits:
    """What a job may use.

    Attributes:
        seconds: Wall time, from the moment that torch and Triton are imported.
        memory: Bytes of resident memory, beyond what those imports take.
        output: Bytes printed.
    """

    seconds: float = 60.0
    memory: int = 4 * 2**30
    output: int = 2**20


@dataclass(frozen=True)
class Outcome:
    """How a job ended.

    Attributes:
        value: What the function returned, if `status` is `returned`.
        output: What it printed, standard error included.
        detail: For any other status, the cause in words, or the traceback.
    """

    status: Status
    value: Any = None
    output: str = ""
    detail: str = ""


def run_job(
    target: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    mode: servers.Mode,
    limits: Limits = Limits(),
    on_output: Callable[[str], None] | None = None,
    on_event: Callable[[Any], None] | None = None,
    cwd: Path | None = None,
) -> Outcome:
    """Call `target(**arguments)` in a child process. Safe to call from several threads.

    Args:
        target: `module:function`, or `path/to/file.py:function`.
        arguments: These, the result and any events must be picklable.
        mode: How Triton runs in the child.
        limits: The child is killed when it passes one.
        on_output: Called with text as the child prints it.
        on_event: Called with whatever the child passes to `emit`.
        cwd: The child's folder, if not this process's.

    Raises:
        KatasError: The function raised one, or no child could be started.
    """
    folder = str(Path(cwd or ".").resolve())
    request = Request(target, arguments or {}, servers.environment(mode), folder, limits.memory)
    (control, messages, output), theirs = zip(Pipe(), Pipe(False), Pipe(False), strict=True)
    with control, messages, output:
        try:
            servers.fork(mode, [end.fileno() for end in theirs])
            for end in theirs:
                end.close()
            control.send(request)
            control.recv()
        except (EOFError, OSError):
            raise KatasError("could not start Python with torch and Triton imported") from None
        listener = _Listener(limits, on_output, on_event)
        try:
            listener.listen(control, messages, output)
        finally:
            exit_code, too_big = _stop(control)
    return listener.outcome(exit_code, too_big)


def _stop(control: Connection) -> tuple[int, bool]:
    """End the child and all that it started. Return its exit code, and whether it was too big."""
    with contextlib.suppress(OSError):
        control.send("stop")
    try:
        exit_code, too_big = control.recv()
    except (EOFError, OSError):
        return -signal.SIGKILL, False
    return exit_code, too_big


class _Listener:
    """Collects a child's output and messages until it ends or passes a limit."""

    def __init__(
        self,
        limits: Limits,
        on_output: Callable[[str], None] | None,
        on_event: Callable[[Any], None] | None,
    ) -> None:
        self.limits = limits
        self.on_output = on_output
        self.on_event = on_event
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.text: list[str] = []
        self.room = limits.output
        self.ending: tuple[Any, Any] | None = None

    def listen(self, control: Connection, messages: Connection, output: Connection) -> None:
        deadline = time.monotonic() + self.limits.seconds
        readers = {output: self._read_output, messages: self._read_message}
        while readers:
            if (left := deadline - time.monotonic()) <= 0:
                self.ending = "timeout", f"it was still running after {self.limits.seconds:g} s"
                return
            ready = wait([*readers, control], min(left, 3600))
            if ready == [control]:  # the child is gone and its pipes are empty
                return
            for pipe, read in list(readers.items()):
                if pipe in ready and not read(pipe):
                    del readers[pipe]
            if self.room < 0:
                self.ending = "flood", f"it printed more than {self.limits.output:,} bytes"
                return
        # Both pipes are closed; let the child finish dying, so that its own exit code is seen.
        control.poll(max(0.0, min(deadline - time.monotonic(), 3600)))

    def _read_output(self, pipe: Connection) -> bool:
        data = os.read(pipe.fileno(), 2**16)
        text = self.decoder.decode(data[: self.room], final=not data)
        self.room -= len(data)
        self.text.append(text)
        if text and self.on_output:
            self.on_output(text)
        return bool(data)

    def _read_message(self, pipe: Connection) -> bool:
        try:
            kind, value = pipe.recv()
        except (EOFError, OSError):
            return False
        if kind != "event":
            self.ending = kind, value
        elif self.on_event:
            self.on_event(value)
        return True

    def outcome(self, exit_code: int, too_big: bool) -> Outcome:
        output = "".join(self.text)
        if too_big:
            detail = f"it used more than {self.limits.memory / 2**30:g} GiB of memory"
            return Outcome("memory", None, output, detail)
        match self.ending:
            case ("returned", value):
                return Outcome("returned", value, output)
            case ("refused", message):
                raise KatasError(message)
            case (status, detail):
                return Outcome(status, None, output, detail)
        if exit_code < 0:
            cause = signal.strsignal(-exit_code) or f"signal {-exit_code}"
            return Outcome("crashed", None, output, f"the process crashed ({cause})")
        return Outcome("exited", None, output, f"the process exited with status {exit_code}")
