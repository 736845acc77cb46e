"""What a benchmark found, as records store it, and the ratios that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from triton_katas.bench.statistics import Timing
from triton_katas.errors import KatasError
from triton_katas.records.documents import typed

FORMAT = 1
COPY = "copy"

Role = Literal["ours", "yours", "peer", "step"]
Status = Literal["timed", "wrong", "failed", "absent"]


@dataclass(frozen=True)
class Entry:
    """One contestant on one workload.

    Attributes:
        role: The problem's solution, a learner's file, a peer, or the solution after a step.
        status: `wrong` failed the check of its output, `failed` raised an error, and `absent` is
            an optional peer that was not installed. Only `timed` has a timing.
        detail: Why it was not timed.
        peak_bytes: The most GPU memory that one call held, outputs included and inputs not.
        error: Its output's relative error against the reference in wider floats.
    """

    name: str
    role: Role
    status: Status
    detail: str = ""
    timing: Timing | None = None
    peak_bytes: int | None = None
    error: float | None = None

    @property
    def time_us(self) -> float:
        """The median time; infinite for a contestant that was not timed."""
        return self.timing.median_us if self.timing else float("inf")


@dataclass(frozen=True)
class Result:
    """One workload's race.

    Attributes:
        moved: The fewest bytes that the work can move.
        flops: Its matrix arithmetic.
        ceilings: What the GPU reached in the same run: bytes a second under `copy`, and for
            matrix work cuBLAS's operations a second under the dtype's name.
        steps: The solution after each of its spec's steps. They ran in the same race, and are
            kept apart from the entries so that no ratio, mean or chart counts them.
    """

    name: str
    group: str
    moved: int
    flops: int
    ceilings: Mapping[str, float]
    entries: Sequence[Entry]
    steps: Sequence[Entry] = field(default_factory=list)

    @property
    def ours(self) -> Entry:
        return next(entry for entry in self.entries if entry.role == "ours")

    @property
    def peers(self) -> list[Entry]:
        """Every peer, timed or not. The first is eager PyTorch."""
        return [entry for entry in self.entries if entry.role == "peer"]

    @property
    def fastest_peer(self) -> Entry | None:
        """The peer that the headline is measured against, if any was timed."""
        timed = [peer for peer in self.peers if peer.timing]
        return min(timed, key=lambda peer: peer.time_us, default=None)

    @property
    def bound(self) -> str:
        """The ceiling that limits this work: `copy`, or a dtype."""
        return max(self.ceilings, key=self._floor_us)

    def ratio(self, entry: Entry | None = None, peer: Entry | None = None) -> float | None:
        """Return a peer's time over an entry's: by default, the fastest peer's over ours."""
        entry, peer = entry or self.ours, peer or self.fastest_peer
        return peer.time_us / entry.time_us if entry.timing and peer and peer.timing else None

    def share(self, entry: Entry | None = None) -> float | None:
        """Return the share of the ceiling that an entry reached; by default, that ours did."""
        entry = entry or self.ours
        return self._floor_us(self.bound) / entry.time_us if entry.timing else None

    def _floor_us(self, ceiling: str) -> float:
        return (self.moved if ceiling == COPY else self.flops) / self.ceilings[ceiling] * 1e6


@dataclass(frozen=True)
class Report:
    """A problem's benchmark."""

    results: Sequence[Result]  # one a workload, the headline first
    libraries: Mapping[str, str] = field(default_factory=dict)  # optional peers' versions

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        for result in stored["results"]:
            if not result["steps"]:
                del result["steps"]
        return {"format": FORMAT, **stored}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Report":
        if (found := stored.get("format")) != FORMAT:
            raise KatasError(f"the timings have format {found!r}; this version reads {FORMAT}")
        try:
            report = typed(cls, stored)
            if report.results and all(map(_is_sound, report.results)):
                return report
            cause = "no workload, or a figure that cannot be"
        except TypeError as error:
            cause = str(error)
        raise KatasError(f"the timings are damaged ({cause}); record them again")

    def failures(self, *roles: Role) -> list[str]:
        """Return a line for each reason why a contestant of these roles was not timed."""
        workloads: dict[str, list[str]] = {}
        for result in self.results:
            for entry in (*result.entries, *result.steps):
                if entry.role in roles and not entry.timing:
                    workloads.setdefault(f"{entry.name} {excuse(entry)}", []).append(result.name)
        return [
            f"On {names[0] if len(names) == 1 else f'{len(names)} workloads'}, {why}"
            for why, names in workloads.items()
        ]


def excuse(entry: Entry) -> str:
    """Return why an entry was not timed, as the rest of a sentence that starts with its name."""
    what = {"wrong": "gave a wrong result", "failed": "failed", "absent": "was not installed"}
    return f"{what[entry.status]}: {entry.detail}"


def _is_sound(result: Result) -> bool:
    entries, ceilings = [*result.entries, *result.steps], {COPY: 0.0, **result.ceilings}
    return (
        sum(entry.role == "ours" for entry in entries) == 1
        and all((entry.status == "timed") == bool(entry.timing) for entry in entries)
        and all(value > 0 for value in (*ceilings.values(), *(e.time_us for e in entries)))
    )
