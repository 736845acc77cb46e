"""The judgement of a whole file."""

from dataclasses import dataclass, field
from typing import Any

from triton_katas.errors import Code
from triton_katas.grader.cost.ledger import Cost
from triton_katas.grader.findings import Finding

OUTCOMES = ("Passed", "Failed", "Could not judge")
"""What every command and page calls a verdict, by its status."""


@dataclass(frozen=True)
class Verdict:
    """The judgement of one file.

    Attributes:
        problem: The problem's slug, if it could be told.
        ran_on: The GPU's name or `CPU interpreter`; `None` if the file was never run.
        findings: Errors first.
        output: What the file printed while it loaded, in its first `run()` and in a failing test.
        unchecked: The problem's constraints that the grader cannot observe, and what it had no
            time for.
        cost: What a right file moves and computes, if that was counted.
        drill: The name of the drill that the file was judged as, such as `iota_bug_1`.
        withheld: Whether the line and the cause were kept back, as a drill's are until asked for.
    """

    problem: str | None
    ran_on: str | None
    findings: list[Finding] = field(default_factory=list)
    output: str = ""
    unchecked: tuple[str, ...] = ()
    cost: Cost | None = None
    drill: str | None = None
    withheld: bool = False

    @property
    def errors(self) -> list[Finding]:
        """The findings that keep the file from passing."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def passed(self) -> bool:
        """Whether the file was judged and no error was found."""
        return not self.errors

    @property
    def status(self) -> int:
        """The exit status of `katas check`: 0 passed, 1 wrong, 2 could not judge."""
        if any(error.code != Code.CANNOT_JUDGE for error in self.errors):
            return 1
        return 2 if self.errors else 0

    def to_json(self) -> dict[str, Any]:
        """Return the object that `katas check --json` prints."""
        return {
            "problem": self.problem,
            "passed": self.passed,
            "ran_on": self.ran_on,
            "findings": [finding.to_json() for finding in self.findings],
            "unchecked": list(self.unchecked),
            "cost": self.cost.to_json() if self.cost else None,
            "drill": self.drill,
            "withheld": self.withheld,
        }
