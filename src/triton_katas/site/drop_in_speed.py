"""A drop-in's timings: every shape as a bar, with the mean and the worst of each group."""

from collections.abc import Sequence
from html import escape

from triton_katas.bench import figures, measurements, standings
from triton_katas.bench.measurements import Measurement
from triton_katas.bench.results import Result
from triton_katas.bench.standings import Standing
from triton_katas.site import markup, speed_charts, speed_summary
from triton_katas.site.speed_charts import Bar

_HEADS = ("Workloads", "Geometric mean", "Worst", "Slower on")
_REACH = 2  # further out, a great win on an extreme shape would shrink every loss to a sliver


def summary(measurement: Measurement) -> str:
    """Return the sentence, the table of groups, the chart and the host's time."""
    results = measurement.report.results
    raced = standings.raced(results)
    groups = measurements.groups(raced)
    return (
        f"<p>{_headline(Standing(raced))}</p>"
        + _table({**groups, "All": raced} if len(groups) > 1 else {"All": raced})
        + chart(measurement)
        + _host(standings.host_call(results))
    )


def chart(measurement: Measurement) -> str:
    """Return a bar for every workload, in its group."""
    groups = measurements.groups(standings.raced(measurement.report.results))
    bars = {name: _bars(each, not measurement.current) for name, each in groups.items()}
    caption = "The fastest peer's time ÷ ours: a bar to the left is a loss"
    return speed_charts.around_one(bars, caption, _REACH)


def _headline(standing: Standing) -> str:
    worst, ratio = standing.worst, standing.worst_ratio
    if not (worst and ratio and worst.fastest_peer):
        return "Not every workload was compared, so there is no mean."
    by_peer = figures.by_peer(measurements.means_by_peer(standing.results))
    against = figures.against(ratio, escape(worst.fastest_peer.name))
    return (
        f"As a geometric mean of {markup.count(len(standing.results), 'workload')}, it runs at "
        f"<strong>{figures.ratio(standing.mean)} the speed of the fastest peer</strong>"
        f"{f' ({escape(by_peer)})' * bool(by_peer)}. "
        f"At its worst, on <em>{escape(worst.name)}</em>, it <strong>{against}</strong>."
    )


def _table(groups: dict[str, list[Result]]) -> str:
    head = "".join(f'<th scope="col">{name}</th>' for name in _HEADS)
    rows = []
    for name, results in groups.items():
        standing = Standing(results)
        cells = "".join(map(speed_summary.ratio_cell, (standing.mean, standing.worst_ratio)))
        verdicts = [figures.verdict(ratio) for each in results if (ratio := each.ratio())]
        kind = ' class="k-figures__ours"' if name == "All" else ""
        rows.append(
            f'<tr{kind}><th scope="row">{escape(name)}</th>{cells}'
            f"<td>{verdicts.count('slower')} of {len(results)}</td></tr>"
        )
    return speed_summary.scrolling(f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody>")


def _bars(results: Sequence[Result], outdated: bool) -> list[Bar]:
    return [Bar(each.name, each.ratio(), _times(each), outdated=outdated) for each in results]


def _times(result: Result) -> str:
    timed = [entry for entry in (result.ours, result.fastest_peer) if entry and entry.timing]
    return ", ".join(
        f"{'ours' if entry.role == 'ours' else entry.name} {figures.duration(entry.time_us)}"
        for entry in timed
    )


def _host(result: Result | None) -> str:
    if result is None:
        return ""
    return (
        f"<p><strong>Host time.</strong> {escape(figures.host_cost(result))} "
        "It counts in none of the ratios above.</p>"
    )
