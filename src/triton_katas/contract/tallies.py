"""What the children count, and the sentence that a record makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from triton_katas.records.contracts import ClauseResult

LENGTHS = range(129, 257, 3)
_LEAST_ACCEPTED = 0.95
_MOST_SHOWN = 3
_ERROR = "at most {worst:.2f} times torch's error"
_SENTENCES = {
    "first": "At most {worst:.1f} s with an empty cache, both passes included.",
    "lengths": f"At most {{worst:.0f}} of {len(LENGTHS)} lengths in a row compiled anything.",
    "compile": "{tried} kernels and tiles compiled, and each fits its GPU.",
    "sanitizer": "No report from memcheck or racecheck on the file's own code.",
    "samples": "{accepted} of {tried} accepted, forward and backward, with " + _ERROR + ".",
}


@dataclass
class Tally:
    """A part of one clause's work.

    Attributes:
        worst: The largest figure, which for most clauses is the error as a multiple of torch's.
        refusals: The error of each sample that was refused.
        aside: How many samples or reports were set aside, by the reason.
    """

    clause: str
    tried: int = 0
    worst: float = 0.0
    faults: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    aside: dict[str, int] = field(default_factory=dict)

    def add(self, figure: float | None) -> None:
        """Count one try. `None` is a clause that does not apply to that call."""
        if figure is not None:
            self.tried, self.worst = self.tried + 1, max(self.worst, figure)

    def fail(self, what: str, error: BaseException) -> None:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
        kind = "" if type(error).__name__ == "Broken" else f"{type(error).__name__}: "
        self.tried += 1
        self.faults.append(f"{what}: {kind}{' '.join(lines)[:400]}")


def verdict(parts: Sequence[Tally]) -> ClauseResult | None:
    """Join the parts of one clause, unless it applied to nothing."""
    clause, tried = parts[0].clause, sum(part.tried for part in parts)
    if faults := [fault for part in parts for fault in part.faults]:
        shown = "; ".join(faults[:_MOST_SHOWN])
        return ClauseResult(clause, False, f"{len(faults)} of {tried} failed. {shown}")
    if not tried:
        return None
    refusals = [refusal for part in parts for refusal in part.refusals]
    accepted, worst = tried - len(refusals), max(part.worst for part in parts)
    usual = f"{{tried}} kind{'s' * (tried > 1)} of call, with {_ERROR}."
    words = [_SENTENCES.get(clause, usual).format(tried=tried, accepted=accepted, worst=worst)]
    if refusals:
        words.append(f"Refused: {'; '.join([*dict.fromkeys(refusals)][:_MOST_SHOWN])}.")
    for reason in dict.fromkeys(reason for part in parts for reason in part.aside):
        words.append(f"Set aside: {sum(part.aside.get(reason, 0) for part in parts)} {reason}.")
    return ClauseResult(clause, accepted >= _LEAST_ACCEPTED * tried, " ".join(words))
