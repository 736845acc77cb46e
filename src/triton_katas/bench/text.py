"""A measurement, for the terminal."""

from collections.abc import Iterator, Sequence

from triton_katas.bench import figures, standings
from triton_katas.bench.measurements import Measurement, groups, mean_ratio, means_by_peer
from triton_katas.bench.results import Entry, Result, excuse
from triton_katas.bench.standings import Standing
from triton_katas.plumbing.terminal import printable

_LEGEND = (
    "Speed is the fastest peer's time over this one's: above 1 is faster. Time is the median on\n"
    "the GPU, and Host what the call costs the CPU."
)


def render(measurement: Measurement) -> str:
    """Return every workload's table, and each group's mean."""
    lines = [f"{measurement.slug} on {measurement.provenance}"]
    lines += [f"{label.upper()}: {why}" for label, why in measurement.caveats.items()]
    for group, results in groups(measurement.report.results).items():
        if group:
            lines += ["", f"== {group} =="]
        for result in results:
            lines += ["", f"{result.name}  (ceiling: {figures.ceiling(result)})", *_table(result)]
        if len(results) > 1:
            lines += ["", *_means(results)]
    return printable("\n".join([*lines, *_overall(measurement.report.results), "", _LEGEND]))


def headline(result: Result) -> str:
    """Return how our solution did on a workload, in a line."""
    if not result.ours.timing:
        return f"not timed on {result.name}"
    share = f"{figures.percent(result.share())} of the ceiling on {result.name}"
    peer = result.fastest_peer
    return f"{figures.ratio(result.ratio())} of {peer.name}, {share}" if peer else share


def _label(entry: Entry) -> str:
    return entry.name if entry.role == "peer" else f"{entry.name} ({entry.role})"


def _table(result: Result) -> Iterator[str]:
    entries = [*result.entries, *result.steps]
    rows = {_label(entry): figures.row(result, entry) for entry in entries if entry.timing}
    if rows:
        cells = [["", *figures.COLUMNS], *([label, *row] for label, row in rows.items())]
        first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
        for label, *values in cells:
            yield "  ".join(["", label.ljust(first), *map(str.rjust, values, rest)])
    for entry in entries:
        if not entry.timing:
            yield f"  {_label(entry)} {excuse(entry)}"


def _overall(results: Sequence[Result]) -> Iterator[str]:
    """A drop-in, which has a workload for its host time, is summed up over all the others."""
    if call := standings.host_call(results):
        standing = Standing(standings.raced(results))
        yield from ("", "== Ours in all ==", "")
        if worst := standing.worst:
            yield f"Geometric mean: {figures.ratio(standing.mean)} of the fastest peer's speed"
            yield f"Worst: {figures.ratio(worst.ratio())}, on {worst.name}"
        yield f"Host time: {figures.host_cost(call)}"


def _means(results: Sequence[Result]) -> Iterator[str]:
    for position, entry in enumerate(results[0].entries):
        if entry.role != "peer":
            mean = mean_ratio([result.ratio(result.entries[position]) for result in results])
            yield f"Geometric mean of {_label(entry)}: {figures.ratio(mean)} of the fastest peer"
        if entry.role == "ours" and (by_peer := means_by_peer(results)):
            yield f"  ({figures.by_peer(by_peer)})"
