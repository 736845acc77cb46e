"""What the grader says about a file."""

import textwrap
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from triton_katas.errors import Code
from triton_katas.grader import further_reading
from triton_katas.submission.file import InvalidPython

SEARCH_SECONDS = 8.5
BEYOND_THE_STATEMENT = "The problem does not ask for this, but production code would."
SMALLEST_CASE = "Smallest failing case:"
LOADING = "while the file was loading"
_LONGEST_LINE = 200


@dataclass(frozen=True)
class Cause:
    """The line that an experiment blames, and the evidence in words."""

    line: int
    text: str


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a file, or risky about it.

    Attributes:
        code: The kind of fault, such as `out-of-bounds`.
        message: What happened, on the first line; evidence and the likely cause on later ones.
        line: The line of the judged file, counted from 1, where there is one.
        severity: Only an `error` keeps the file from passing.
        page: What `see` gives, where a page is about this very mistake.
        cause: What the message ends with, if an experiment found the cause.
        call: What repeats the failure: the number of the spec's case, or the sizes for `run()`.
    """

    code: Code
    message: str
    line: int | None = None
    severity: Literal["error", "warning"] = "error"
    page: str | None = None
    cause: Cause | None = None
    call: int | dict[str, int] | None = field(default=None, compare=False)

    @property
    def see(self) -> str:
        """The page that explains it, as a URL relative to the site's root."""
        return self.page or further_reading.link(self.code, self.message)

    def as_warning(self) -> "Finding":
        """Return the same finding as a warning."""
        return replace(self, severity="warning")

    def blaming(self, cause: Cause | None) -> "Finding":
        """Return the finding moved to the line of its cause. The message keeps the other line."""
        if cause is None:
            return self
        what = "The access is" if self.code in (Code.OUT_OF_BOUNDS, Code.RACE) else "It shows"
        met = [f"{what} on line {self.line}."] if self.line not in (None, cause.line) else []
        message = "\n".join([self.message, *met, cause.text])
        return replace(self, message=message, line=cause.line, cause=cause)

    def to_json(self) -> dict[str, Any]:
        """Return it as `katas check --json` prints it."""
        names = ("code", "message", "line", "severity", "see")
        return {name: getattr(self, name) for name in names}

    def render(self, source: str, name: str) -> str:
        """Return it as a compiler would, with its line of `source`, the file called `name`."""
        headline, _, rest = self.message.partition("\n")
        place = f"{name}:{self.line}" if self.line else name
        parts = [f"{place}: {self.severity}[{self.code}]: {headline}"]
        lines = source.split("\n")
        if self.line and self.line <= len(lines):
            parts.append(f"{self.line:>5} | {lines[self.line - 1].strip()[:_LONGEST_LINE]}")
        if rest:
            parts.append(textwrap.indent(rest, " " * 8))
        return "\n".join(parts)


@dataclass(frozen=True)
class Unchecked:
    """Something that a check left out, for `Verdict.unchecked`."""

    sentence: str


class Rejected(BaseException):
    """Stops judging at a finding. No `except Exception` in the judged file can swallow it.

    Each `check` function of the grader raises it, or returns if all is well.
    """

    def __init__(self, code: Code, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.finding = Finding(code, message, line)

    def add(self, *lines: str) -> None:
        """Add these lines to the message."""
        self.finding = replace(self.finding, message="\n".join([self.finding.message, *lines]))


class Lacking(Rejected):
    """The file uses something that a browser lacks, which says nothing about the file."""

    def __init__(self, message: str, line: int | None) -> None:
        super().__init__(Code.CANNOT_JUDGE, message, line)


class OutOfTime(BaseException):
    """The time limit has passed. Unlike `Rejected`, it is never taken for a failed test."""

    def __init__(self, message: str, line: int | None) -> None:
        super().__init__(message)
        self.finding = Finding(Code.TIMEOUT, message, line)


def ordered(findings: list[Finding]) -> list[Finding]:
    """Return the findings with errors first, and each code once a line."""
    unique: dict[tuple[str, int | None, str], Finding] = {}
    for finding in findings:
        unique.setdefault((finding.code, finding.line, finding.severity), finding)
    return sorted(unique.values(), key=lambda finding: finding.severity != "error")


def unjudged(error: BaseException) -> Finding:
    """Return the finding for an error that kept a file from being run to a verdict."""
    if isinstance(error, InvalidPython):
        return Finding(Code.SYNTAX_ERROR, error.what, error.line)
    return Finding(Code.CANNOT_JUDGE, str(error))


def needing_a_gpu(error: Finding) -> Finding:
    """Return what the interpreter's error means, once the compiler has accepted the kernel."""
    if error.code == Code.CANNOT_JUDGE:
        return error
    message = (
        "cannot judge without a GPU: the kernel compiles, but Triton's interpreter cannot run it.\n"
        f"{error.message}"
    )
    return Finding(Code.CANNOT_JUDGE, message, error.line)


def our_fault(traceback: str) -> Finding:
    """Return the finding for an error in the grader's own code."""
    return Finding(Code.CANNOT_JUDGE, f"the grader itself failed:\n{traceback}")
