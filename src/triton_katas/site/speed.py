"""A problem's timings, from its records: a sentence, a chart and a table."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from triton_katas import catalog
from triton_katas.bench import figures, measurements, standings
from triton_katas.bench.measurements import Measurement
from triton_katas.bench.results import Entry, Report, Result
from triton_katas.catalog import Problem
from triton_katas.site import drop_in_speed, markup, speed_charts, speed_summary
from triton_katas.site.speed_charts import Bar

_SUMMARY_PAGE = "../../speed/"


def section(problem: Problem) -> str:
    """Return the timings of each GPU that has a record. All but the first are folded."""
    found = measurements.stored(problem)
    if not found:
        return (
            f"<p>{markup.badge('Not timed', 'warn')} No GPU has a record of this solution's speed. "
            f"<code>katas bench {problem.slug}</code> measures it on yours.</p>"
        )
    links = [f'<a href="{_SUMMARY_PAGE}#method">How it is measured</a>']
    if speed_summary.rung(problem, found[0]):
        links.append(f'<a href="{_SUMMARY_PAGE}#the-matmul-ladder">The whole matmul ladder</a>')
    first, *rest = (_timings(each, problem.is_drop_in) for each in found)
    others = map(_fold, (f"On the {each.environment.ran_on}" for each in found[1:]), rest)
    return (
        f'<div class="k-speed" data-search-exclude>{first}{"".join(others)}'
        f'<p class="k-speed__small">{" · ".join(links)} · Race your own file: '
        f"<code>katas bench {problem.slug}.py</code></p></div>"
    )


def every_shape() -> str:
    """Return a folded chart for each problem that has timings, the drop-ins first."""
    folds = []
    for problem in (*catalog.drop_ins(), *catalog.lessons()):
        for measurement in measurements.stored(problem)[:1]:
            results = standings.raced(measurement.report.results)
            losses = sum(figures.verdict(result.ratio() or 1) == "slower" for result in results)
            title = f"{problem.slug}: slower on {losses} of {len(results)}"
            chart = drop_in_speed.chart(measurement) + speed_summary.sources([measurement])
            folds.append(_fold(title, chart))
    return f'<div class="k-speed" data-search-exclude>{"".join(folds)}</div>'


def _timings(measurement: Measurement, of_drop_in: bool) -> str:
    return "".join(
        [
            speed_summary.caveats(measurement),
            *(_across_shapes if of_drop_in else _headline_first)(measurement),
            _untimed(measurement.report),
            f'<p class="k-speed__small">Measured on {escape(measurement.provenance)}.</p>',
        ]
    )


def _across_shapes(measurement: Measurement) -> list[str]:
    every = _fold("Every figure, with memory", _table(measurement.report.results))
    return [drop_in_speed.summary(measurement), every]


def _headline_first(measurement: Measurement) -> list[str]:
    results = measurement.report.results
    rest = "other workload" if len(results) == 2 else f"{len(results) - 1} other workloads"
    return [
        f"<p>{_headline(results[0])} {_tally(results)}</p>",
        _chart(measurement),
        _table(results[:1]),
        _fold(f"Every figure for the {rest}", _table(results[1:])) if results[1:] else "",
    ]


def _headline(result: Result) -> str:
    name, peer, ratio = f"<em>{escape(result.name)}</em>", result.fastest_peer, result.ratio()
    if not result.ours.timing:
        return f"On {name} the solution <strong>was not timed</strong>."
    share = f"{figures.percent(result.share())} of the ceiling ({figures.ceiling(result)})"
    if peer is None or ratio is None:
        return f"On {name} the solution reaches {escape(share)}. No peer was timed."
    verdict = figures.verdict(ratio)
    compared = "level with" if verdict == "level" else f"{verdict} than"
    return (
        f"On {name} the solution is <strong>{compared} the fastest peer</strong>, "
        f"{escape(peer.name)}: {figures.ratio(ratio)} its speed, and {escape(share)}."
    )


def _tally(results: Sequence[Result]) -> str:
    if len(results) == 1:
        return ""
    ratios = [result.ratio() for result in results]
    counts = Counter(figures.verdict(ratio) if ratio else "not compared" for ratio in ratios)
    words = ("faster", "level", "slower", "not compared")
    parts = ", ".join(f"{word} on {counts[word]}" for word in words if counts[word])
    return f"Of {len(results)} workloads, it is {parts}."


def _chart(measurement: Measurement) -> str:
    outdated = not measurement.current
    groups = {}
    for group, results in measurements.groups(measurement.report.results).items():
        bars = [Bar(each.name, each.ratio(), _against(each), outdated=outdated) for each in results]
        if len(results) > 1:
            mean = measurements.mean_ratio([result.ratio() for result in results])
            note = figures.by_peer(measurements.means_by_peer(results))
            bars.append(Bar("Geometric mean", mean, note, outdated=outdated, summary=True))
        groups[group] = bars
    return speed_charts.around_one(groups, "The fastest peer's time ÷ the solution's")


def _against(result: Result) -> str:
    peer = f"against {result.fastest_peer.name}" if result.fastest_peer else ""
    share = f"{figures.percent(result.share())} of the ceiling" if result.ours.timing else ""
    return "; ".join(filter(None, [peer, share]))


def _table(results: Sequence[Result]) -> str:
    heads = "".join(f'<th scope="col">{name}</th>' for name in ("Contestant", *figures.COLUMNS))
    bodies = []
    for result in results:
        title = ", ".join(filter(None, [result.group, result.name]))
        bodies.append(
            f'<tbody><tr><th scope="rowgroup" colspan="{1 + len(figures.COLUMNS)}">{escape(title)} '
            f"<small>ceiling: {escape(figures.ceiling(result))}</small></th></tr>"
            f"{''.join(_entry(result, entry) for entry in result.entries)}</tbody>"
        )
    return speed_summary.scrolling(f"<thead><tr>{heads}</tr></thead>{''.join(bodies)}")


def _entry(result: Result, entry: Entry) -> str:
    if entry.timing:
        cells = "".join(f"<td>{figure}</td>" for figure in figures.row(result, entry))
    else:
        cells = f'<td colspan="{len(figures.COLUMNS)}">not timed: {escape(entry.status)}</td>'
    kind = ' class="k-figures__ours"' if entry.role == "ours" else ""
    return f'<tr{kind}><th scope="row">{escape(entry.name)}</th>{cells}</tr>'


def _untimed(report: Report) -> str:
    """Say in plain view who was not timed and why, since a missing peer may flatter a ratio."""
    badge = markup.badge("Not timed", "warn")
    lines = report.failures("ours", "peer")
    return "".join(f'<p class="k-speed__small">{badge} {escape(line)}.</p>' for line in lines)


def _fold(summary: str, html: str) -> str:
    return f'<details class="k-fold"><summary>{escape(summary)}</summary>{html}</details>'
