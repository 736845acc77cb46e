"""The generated parts of `speed.md`: every problem's timings, and the matmul ladder."""

from collections.abc import Collection, Mapping, Sequence
from html import escape

from triton_katas import catalog
from triton_katas.bench import figures, measurements, standings
from triton_katas.bench.measurements import Measurement
from triton_katas.bench.results import Result
from triton_katas.bench.standings import Standing
from triton_katas.catalog import Problem
from triton_katas.site import markup, speed_charts
from triton_katas.site.speed_charts import Bar

LADDER_WORKLOAD = "4096×4096×4096 bfloat16"

_Timed = Sequence[tuple[Problem, Measurement]]
_NOTHING = "<p>No timings are recorded.</p>"


def drop_ins() -> str:
    """Return, for each GPU, a chart of every drop-in's mean over all its shapes."""
    problems = catalog.drop_ins()
    blocks = []
    for gpu, timed in _by_gpu(problems).items():
        bars = []
        for problem, measurement in timed:
            standing = Standing(standings.raced(measurement.report.results))
            bars.append(_bar(problem, measurement, standing.mean, _spread(standing)))
        caption = f"The fastest peer's time ÷ ours, as a geometric mean, on the {gpu}"
        blocks.append(speed_charts.around_one({"": bars}, caption) + _footnotes(problems, timed))
    return _whole(blocks)


def overview() -> str:
    """Return, for each GPU, a chart of every lesson's first workload."""
    problems = catalog.lessons()
    blocks = []
    for gpu, timed in _by_gpu(problems).items():
        tracks: dict[str, list[Bar]] = {}
        for problem, measurement in timed:
            results = measurement.report.results
            bar = _bar(problem, measurement, results[0].ratio(), _context(results))
            tracks.setdefault(problem.track, []).append(bar)
        chart = speed_charts.around_one(tracks, f"The fastest peer's time ÷ ours, on the {gpu}")
        blocks.append(chart + _footnotes(problems, timed))
    return _whole(blocks)


def means() -> str:
    """Return, for each GPU, a table of the lessons' geometric means, by group of workloads."""
    heads = ("Problem", "Workloads", "Mean", "Worst", "Best", "Of ceiling")
    head = "".join(f'<th scope="col">{name}</th>' for name in heads)
    blocks = []
    for gpu, timed in _by_gpu(catalog.lessons()).items():
        rows = "".join(
            _means_row(problem, measurement, group, results)
            for problem, measurement in timed
            for group, results in measurements.groups(measurement.report.results).items()
        )
        caption = f"<caption>On the {escape(gpu)}</caption>"
        blocks.append(scrolling(f"{caption}<thead><tr>{head}</tr></thead><tbody>{rows}</tbody>"))
    return _whole(blocks)


def ladder() -> str:
    """Return, for each GPU, the chart of every matmul on one product."""
    blocks = []
    for gpu, timed in _by_gpu(catalog.problems()).items():
        bars = [
            _bar(problem, measurement, result.ratio(), _rates(result))
            for problem, measurement in timed
            if (result := rung(problem, measurement))
        ]
        if bars:
            caption = f"cuBLAS's time ÷ ours: {LADDER_WORKLOAD}, on the {gpu}"
            blocks.append(speed_charts.from_zero(bars, caption, "cuBLAS"))
    return _whole(blocks)


def rung(problem: Problem, measurement: Measurement) -> Result | None:
    """Return the problem's result on the ladder's product, if it is a matmul that has one."""
    results = measurement.report.results if problem.track == "Matmul" else ()
    return next((result for result in results if result.name == LADDER_WORKLOAD), None)


def caveat(label: str) -> str:
    """Return the badge for one of `Measurement.caveats`."""
    return markup.badge(label, "warn" if label == measurements.OUTDATED else "bad")


def caveats(measurement: Measurement) -> str:
    """Return a paragraph for each of its caveats."""
    return "".join(f"<p>{caveat(label)} {why}</p>" for label, why in measurement.caveats.items())


def scrolling(rows: str) -> str:
    """Return a table of figures that scrolls sideways, by keyboard too, on a narrow screen."""
    return (
        f'<div class="k-figures" tabindex="0"><table class="k-figures__table">{rows}</table></div>'
    )


def _by_gpu(problems: Sequence[Problem]) -> Mapping[str, _Timed]:
    found: dict[str, list[tuple[Problem, Measurement]]] = {}
    for problem in problems:
        for measurement in measurements.stored(problem):
            found.setdefault(measurement.environment.ran_on, []).append((problem, measurement))
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def _link(problem: Problem) -> str:
    return f"../problems/{problem.slug}/#speed"


def _bar(problem: Problem, measurement: Measurement, ratio: float | None, note: str) -> Bar:
    note = note if measurement.passed else f"NOT VERIFIED, as a case failed. {note}"
    return Bar(problem.slug, ratio, note, _link(problem), not measurement.current)


def _spread(standing: Standing) -> str:
    parts = [markup.count(len(standing.results), "workload")]
    _, *rest = standings.headlines(standing.results).items()  # the first is the bar itself
    parts += [f"{label.lower()} {figures.ratio(ratio)}" for label, ratio in rest if ratio]
    return "; ".join(parts)


def _context(results: Sequence[Result]) -> str:
    """Name the first workload, and own up to the worst if it tells another story."""
    peer = results[0].fastest_peer
    note = f"{results[0].name}, against {peer.name}" if peer else results[0].name
    worst = min((ratio for result in results[1:] if (ratio := result.ratio())), default=1)
    hidden = figures.verdict(worst) == "slower" and worst < (results[0].ratio() or 0)
    return f"{note}; down to {figures.ratio(worst)} elsewhere" if hidden else note


def _rates(result: Result) -> str:
    peer = result.fastest_peer
    against = f" against {figures.rate(result, peer)}" if peer else ""
    return figures.rate(result, result.ours) + against


def _means_row(
    problem: Problem, measurement: Measurement, group: str, results: Sequence[Result]
) -> str:
    ratios = [result.ratio() for result in results]
    mean = measurements.mean_ratio(ratios)
    known = [ratio for ratio in ratios if ratio] if mean else []
    shares = sorted(share for result in results if (share := result.share()))
    reach = " to ".join(dict.fromkeys(map(figures.percent, shares[:1] + shares[-1:])))
    badges = map(caveat, measurement.caveats)
    cells = "".join(map(ratio_cell, (mean, min(known, default=None), max(known, default=None))))
    return (
        f'<tr><th scope="row"><a href="{_link(problem)}">{problem.slug}</a> '
        f"<small>{escape(group)}</small> {' '.join(badges)}</th><td>{len(results)}</td>"
        f"{cells}<td>{reach or figures.MISSING}</td></tr>"
    )


def ratio_cell(ratio: float | None) -> str:
    """Return a table's cell, in the colour of a win or of a loss."""
    kind = f' class="k-figures__{figures.verdict(ratio)}"' if ratio else ""
    return f"<td{kind}>{figures.ratio(ratio)}</td>"


def sources(timed: Collection[Measurement]) -> str:
    """Return the small print that says where and when these were measured."""
    runs = [measurement.environment for measurement in timed]
    gpus = " and the ".join(sorted({ran.ran_on for ran in runs}))
    versions = sorted({f"torch {ran.torch} and Triton {ran.triton}" for ran in runs})
    dates = sorted(ran.date for ran in runs)
    when = " to ".join(dict.fromkeys([dates[0], dates[-1]]))
    where = escape(f"on the {gpus} with {'; '.join(versions)}, {when}")
    return f'<p class="k-speed__small">Measured {where}.</p>'


def _footnotes(problems: Sequence[Problem], timed: _Timed) -> str:
    return sources([measurement for _, measurement in timed]) + _missing(problems, timed)


def _missing(problems: Sequence[Problem], timed: _Timed) -> str:
    have = {problem.slug for problem, _ in timed}
    slugs = ", ".join(problem.slug for problem in problems if problem.slug not in have)
    badge = markup.badge("Not timed", "warn")
    return f'<p class="k-speed__small">{badge} on this GPU: {slugs}.</p>' if slugs else ""


def _whole(blocks: Sequence[str]) -> str:
    return f'<div class="k-speed" data-search-exclude>{"".join(blocks) or _NOTHING}</div>'
