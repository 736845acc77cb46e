"""Runs one step of a check in a child process, and turns any way of ending into findings."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from triton_katas import runner
from triton_katas.errors import Code, KatasError
from triton_katas.grader.findings import LOADING, Finding, our_fault
from triton_katas.grader.jobs import Settings
from triton_katas.runner import Ending

_GRACE_SECONDS = 5  # the child stops itself at the limit, which lets it name the line
_Event = TypeVar("_Event")


class Progress:
    """Hears how a check goes. This one ignores it all."""

    def step(self, title: str) -> None:
        """A step has begun, such as compiling."""

    def doing(self, what: str) -> None:
        """The step has moved on, such as to the next case."""

    def titled(self, title: str) -> None:
        """What is `printed` next comes from this call."""

    def left_out(self, note: str) -> None:
        """The file has statements that a check does not run."""

    def printed(self, text: str) -> None:
        """The file printed something."""

    def failed(self, finding: Finding) -> None:
        """The file has failed for certain, and the search for the cause begins."""


def emitted(
    job: Callable[[], None], kind: type[_Event], mode: runner.Mode, limits: runner.Limits
) -> list[_Event]:
    """Return what a job emits of this kind. However it ends, that is no fault of the file."""
    events: list[object] = []
    with contextlib.suppress(KatasError):
        runner.Child(mode, limits=limits, on_event=events.append).call(job)
    return [event for event in events if isinstance(event, kind)]


def step(
    job: Callable[[], list[Finding]],
    mode: runner.Mode,
    settings: Settings,
    progress: Progress,
    on_output: Callable[[str], None],
    on_result: Callable[[Any], None] = lambda result: None,
) -> list[Finding]:
    """Return the findings of a job, or the finding for how its process ended.

    `on_result` hears of whatever the job emits that is neither a finding nor words of progress.
    """
    doings, certain = [LOADING], list[Finding]()

    def on_event(event: object) -> None:
        if isinstance(event, Finding):
            certain.append(event)
            if event.code != Code.COMPILE_ERROR:  # on which the compiler has the last word
                progress.failed(event)
        elif isinstance(event, str):
            doings.append(event)
            progress.doing(event)
        else:
            on_result(event)

    seconds = settings.timeout * (1 if mode == "interpreter" else settings.later)
    limits = runner.Limits(seconds + _GRACE_SECONDS, (16 if mode == "gpu" else 4) * 2**30)
    try:
        return runner.Child(mode, limits=limits, on_output=on_output, on_event=on_event).call(job)
    except runner.CallFailed as failed:
        if failed.ending is Ending.RAISED:
            fault = our_fault(failed.detail)
            return [*certain, fault.as_warning()] if certain else [fault]
        if certain:  # one of our trial repairs ended it, and not the file
            return certain
        crash = Code.COMPILE_ERROR if mode == "compiler" else Code.CRASH
        code = Code.TIMEOUT if failed.ending is Ending.TIMEOUT else crash
        return [Finding(code, f"{failed.detail}\nIt happened {doings[-1]}.")]
