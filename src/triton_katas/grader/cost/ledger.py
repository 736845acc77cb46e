"""The counts of one call, and the table that sets a file's beside the solution's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from triton_katas.grader.cost.meter import Site, Tally, Traffic

Row = tuple[str, str, str, str]


class HostCall(NamedTuple):
    """A copy or a wait as `host_work` lists it, for a process that must not import torch."""

    line: int
    call: str
    tensor: str | None
    read: int = 0
    written: int = 0


@dataclass
class Figures:
    """What one call did.

    Attributes:
        tallies: One for each launch.
        copies: With `waits`, `None` where they cannot be told from those of a test.
        inputs: The size of its inputs in bytes, and `outputs` that of its results.
        registers: The most that a thread of any of its kernels has, if they were compiled.
        spills: Likewise, the bytes that did not fit in registers.
        spiller: The line of the kernel that spills most, unless the autotuner may do better.
    """

    tallies: list[Tally] = field(default_factory=list)
    copies: list[HostCall] | None = None
    waits: list[HostCall] | None = None
    inputs: int = 0
    outputs: int = 0
    registers: int | None = None
    spills: int | None = None
    spiller: int | None = None

    def sites(self, writes: bool | None = None) -> Iterator[tuple[Tally, Site, Traffic]]:
        """Yield the accesses by line and tensor: all, or those in one direction."""
        for tally in self.tallies:
            for site, traffic in tally.sites.items():
                if writes in (None, site.writes):
                    yield tally, site, traffic

    def total(self, count: str, writes: bool | None = None) -> int:
        """Return the kernels' sum of this field of `Traffic`."""
        return sum(getattr(traffic, count) for _, _, traffic in self.sites(writes))

    def copied(self, writes: bool) -> int:
        """Return the bytes that torch's copies read, or wrote."""
        return sum(c.written if writes else c.read for c in self.copies or ())

    def moved(self, writes: bool) -> int:
        """Return the bytes that kernels and copies read, or wrote."""
        return self.total("moved", writes) + self.copied(writes)

    def sector_use(self, writes: bool) -> float | None:
        """Return the share of the touched sectors' bytes that the kernels asked for."""
        touched = self.total("sectors", writes)
        return round(self.total("moved", writes) / touched, 4) if touched else None

    @property
    def dot_flops(self) -> int:
        return sum(tally.dot_flops for tally in self.tallies)

    @property
    def thread_elements(self) -> int | None:
        """The most elements that one load or store gives each thread."""
        return max((math.ceil(t.widest / t.threads) for t in self.tallies), default=None)

    def to_json(self) -> dict[str, Any]:
        return {
            "bytes_read": self.moved(False),
            "bytes_written": self.moved(True),
            "read_sector_use": self.sector_use(False),
            "write_sector_use": self.sector_use(True),
            "dot_flops": self.dot_flops,
            "launches": len(self.tallies),
            "copies": None if self.copies is None else len(self.copies),
            "host_waits": None if self.waits is None else len(self.waits),
            "thread_elements": self.thread_elements,
            "registers": self.registers,
            "spill_bytes": self.spills,
        }


LABELS = {
    "bytes_read": "Bytes read",
    "bytes_written": "Bytes written",
    "read_sector_use": "Sector use, reads",
    "write_sector_use": "Sector use, writes",
    "dot_flops": "tl.dot FLOP",
    "launches": "Launches",
    "copies": "Copies by torch",
    "host_waits": "Host waits",
    "thread_elements": "Elements a thread",
    "registers": "Registers a thread",
    "spill_bytes": "Spilled bytes a thread",
}
_SHOWN_AT_ZERO = ("launches", "copies", "host_waits", "spill_bytes")
_MORE_IS_BETTER = ("read_sector_use", "write_sector_use")


@dataclass(frozen=True)
class Call:
    """Which call was counted, so that another process can make it too."""

    name: str
    halvings: int
    dtype: str | None = None  # that of a bare file, which chooses its own
    causal: bool = False


@dataclass
class Cost:
    """A file's counts and the solution's, on the same call.

    Attributes:
        solution: `None` if the solution does not take the dtype that a bare file chose.
        target: The GPU that the host code saw, and that registers were counted for.
        par: What a drill's counts must come to, or `None` for one that was not counted.
    """

    call: Call
    target: str
    yours: Figures
    solution: Figures | None
    par: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def least(self) -> dict[str, int]:
        """Each output and each input once, but for the parts that the solution skips."""
        read, written = self.yours.inputs, self.yours.outputs
        if self.solution:
            read = min(read, self.solution.total("fresh", False) + self.solution.copied(False))
            written = min(written, self.solution.moved(True))
        return {"bytes_read": read, "bytes_written": written}

    def with_par(self, multiples: Mapping[str, float]) -> "Cost":
        """Return the cost with a par of these multiples of the solution's counts."""
        theirs = self.solution.to_json() if self.solution else {}
        par: dict[str, float | None] = dict.fromkeys(multiples)
        for key, times in multiples.items():
            if (count := theirs.get(key)) is not None and self.yours.to_json()[key] is not None:
                par[key] = round(count * times, 4) if key in _MORE_IS_BETTER else int(count * times)
        return replace(self, par=par)

    def over_par(self) -> list[str]:
        """Return the counts that miss their par."""
        yours = self.yours.to_json()
        return [
            key
            for key, limit in self.par.items()
            if limit is not None
            if (yours[key] < limit if key in _MORE_IS_BETTER else yours[key] > limit)
        ]

    def spell_par(self, key: str) -> str:
        """Write a count's par with its direction, or nothing if it has none."""
        if (limit := self.par.get(key)) is None:
            return "-" * (key in self.par)
        return ("≥ " if key in _MORE_IS_BETTER else "≤ " * bool(limit)) + spell(limit)

    def table(self) -> list[Row]:
        """Return the heads, and then the `rows`."""
        heads = ("Par", "Solution") if self.par else ("Solution", "Least")
        return [("", "Yours", *heads), *self.rows()]

    def rows(self) -> list[Row]:
        """Return the cells of each row that says something."""
        columns = (self.yours.to_json(), self.solution.to_json() if self.solution else {})
        rows = []
        for key, label in LABELS.items():
            yours, theirs = (column.get(key) for column in columns)
            if yours or theirs or (yours == 0 and key in _SHOWN_AT_ZERO):
                least = spell(self.least[key]) if key in self.least else ""
                rest = (self.spell_par(key), spell(theirs)) if self.par else (spell(theirs), least)
                rows.append((label, spell(yours), *rest))
        return rows

    def to_json(self) -> dict[str, Any]:
        return {
            "call": self.call.name,
            "target": self.target,
            "yours": self.yours.to_json(),
            "solution": self.solution.to_json() if self.solution else None,
            "least": self.least,
            "par": dict(self.par) or None,
        }


def spell(figure: float | None) -> str:
    """Write a count with commas, a share as a percentage, and an unknown as a dash."""
    if figure is None:
        return "-"
    return f"{figure:.0%}" if isinstance(figure, float) else f"{figure:,}"


def aligned(rows: Sequence[tuple[str, ...]]) -> list[str]:
    """Return a table's lines for a terminal: labels to the left, and figures to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for label, *cells in rows
    ]
