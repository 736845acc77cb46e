"""A file and the problem that it is judged against."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from triton_katas.grader.findings import LOADING, SEARCH_SECONDS, Finding, Unchecked
from triton_katas.grader.harness import Harness
from triton_katas.spec import Mistake, Spec
from triton_katas.submission.file import Submission

DEVICE = "cuda"  # real or pretended


@dataclass(frozen=True)
class Task:
    """The problem, as the judging core needs it."""

    slug: str
    spec: Spec
    solution: str  # the text of our solution
    mistakes: Sequence[Mistake] = ()
    launched: str | None = None  # the main kernel's name, if only a launch could tell it

    @property
    def kernel(self) -> str:
        return self.launched or f"{self.slug}_kernel"


@dataclass(kw_only=True)
class Session(Harness):
    """One file being judged in this process."""

    task: Task
    failed: Callable[[Finding], None] = lambda finding: None  # hears of an error before its cause
    unchecked: Callable[[Unchecked], None] = lambda what: (
        None
    )  # hears of what there was no time for
    searching: Callable[[bool], None] = lambda begun: None  # hears a search begin, and end
    titled: Callable[[str], None] = lambda title: None  # hears whose prints come next
    search: float = SEARCH_SECONDS
    began: float = field(default_factory=time.process_time)
    tf32: bool = False  # give float32 inputs only the bits that TF32 keeps
    bare: bool = False  # the file has no launcher to judge, so the adapter makes one

    def loading(self, submission: Submission, **changes: Any) -> "Session":
        """Return a session of its own for another file, loaded. Raise what stops that."""
        other = replace(self, submission=submission, **changes)
        with other.running(LOADING, spoil_empty=False):
            submission.load()
        return other


Probe = Callable[..., object]
"""Runs one test of a `Session`, and raises `Rejected` if it fails. Keywords go to the watch."""
