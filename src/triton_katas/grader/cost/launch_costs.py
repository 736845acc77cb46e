"""What each launch of any script costs, for `katas compile FILE`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from triton_katas.grader.cost.ledger import LABELS, Figures, spell


@dataclass
class Sheet:
    """One launch, and any that repeat it.

    Attributes:
        number: Its rank among the script's different launches.
        call_line: The line of the script that makes it, if the script itself does.
        constants: The `tl.constexpr` arguments and the launch options, as text.
        configs: How many the autotuner has. The first is the one shown.
        figures: Of one such launch, with the host's work since the launch before. It has no
            tally if the interpreter did not finish it.
        entry: What the compiler needs, pickled.
        shared: Bytes of shared memory for one program.
        listing: The stage of the compiler's output that was asked for, beside its source.
    """

    number: int
    kernel: str
    call_line: int | None
    grid: Sequence[int]
    constants: dict[str, str]
    configs: int
    times: int = 1
    figures: Figures = field(default_factory=Figures)
    entry: bytes | None = None
    shared: int | None = None
    matrix: str | None = None
    listing: str | None = None

    @property
    def least(self) -> dict[str, int]:
        """What it would move if it read or wrote each element that it touches once."""
        fresh = (self.figures.total("fresh", writes) for writes in (False, True))
        return dict(zip(("bytes_read", "bytes_written"), fresh, strict=True))

    def rows(self) -> list[tuple[str, str, str]]:
        """Return each figure that it has, between its label and the least that it could be."""
        shown = self.to_json()
        least = shown["least"] or {}
        return [
            (label, spell(figure), spell(least[key]) if key in least else "")
            for key, label in (LABELS | {"shared_bytes": "Shared memory bytes"}).items()
            if (figure := shown["cost"].get(key)) is not None and (figure or key != "dot_flops")
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the object that `katas compile --json` prints for it."""
        figures = self.figures
        cost = Figures(
            figures.tallies, registers=figures.registers, spills=figures.spills
        ).to_json()
        del cost["launches"], cost["copies"], cost["host_waits"]
        if not figures.tallies:
            cost |= dict.fromkeys(("bytes_read", "bytes_written", "dot_flops"))
        return {
            "kernel": self.kernel,
            "line": self.call_line,
            "grid": list(self.grid),
            "constants": self.constants,
            "times": self.times,
            "cost": cost | {"shared_bytes": self.shared, "matrix": self.matrix},
            "least": self.least if figures.tallies else None,
            "copies": [copy._asdict() for copy in figures.copies or ()],
            "host_waits": [{"line": w.line, "call": w.call} for w in figures.waits or ()],
            "ir": self.listing,
        }
