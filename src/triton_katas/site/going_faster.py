"""A lesson's steps towards a tuned kernel: what each gained on a GPU, and its edit."""

from html import escape
from itertools import pairwise

from triton_katas import spec
from triton_katas.bench import figures, measurements
from triton_katas.bench.measurements import Measurement
from triton_katas.bench.results import Entry, Result, excuse
from triton_katas.catalog import Problem
from triton_katas.site import markup, pitfalls, speed_summary


def section(problem: Problem) -> str:
    """Return the steps' timings and then their edits, or nothing if the spec has no steps."""
    faster, solution = spec.load(problem.spec_path).faster, problem.solution()
    if not faster.steps:
        return ""
    timings = [
        _timings(measurement, result)
        for measurement in measurements.stored(problem)
        for result in measurement.report.results
        if result.steps
    ]
    untimed = (
        f"<p>{markup.badge('Not timed', 'warn')} No GPU has a record of these steps. "
        f"<code>katas bench {problem.slug}</code> measures them on yours.</p>"
    )
    files = pairwise([solution, *faster.sources(solution).values()])
    edits = [
        f"**{number}. {step.name}.** {step.why}\n\n"
        + markup.fold(f"Show the edit of step {number}", pitfalls.diff(*change))
        for number, (step, change) in enumerate(zip(faster.steps, files, strict=True), start=1)
    ]
    lead = "The solution leaves out this tuning. Each step is made on top of those before it."
    return "\n\n".join([lead, *(timings or [untimed]), *edits])


def _timings(measurement: Measurement, result: Result) -> str:
    heads = ("Step", "Time", "Against the row above", "Against the solution")
    rows = [_row("The solution", result.ours, None, None)]
    for number, (before, step) in enumerate(pairwise([result.ours, *result.steps]), start=1):
        gains = result.ratio(step, before), result.ratio(step, result.ours)
        rows.append(_row(f"{number}. {step.name}", step, *gains))
    head = "".join(f'<th scope="col">{name}</th>' for name in heads)
    table = speed_summary.scrolling(f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody>")
    small = f"Measured on {result.name}: {measurement.provenance}."
    if peer := result.fastest_peer:
        small = f"The fastest peer, {peer.name}, took {figures.duration(peer.time_us)}. {small}"
    return (
        f'<div class="k-speed" data-search-exclude>{speed_summary.caveats(measurement)}{table}'
        f'<p class="k-speed__small">{escape(small)}</p></div>'
    )


def _row(label: str, entry: Entry, *gains: float | None) -> str:
    if entry.timing:
        cells = "".join(
            f"<td>{cell}</td>" for cell in (figures.duration(entry.time_us), *map(_gain, gains))
        )
    else:
        cells = f'<td colspan="{1 + len(gains)}">not timed: it {escape(excuse(entry))}</td>'
    return f'<tr><th scope="row">{escape(label)}</th>{cells}</tr>'


def _gain(ratio: float | None) -> str:
    if ratio is None:
        return figures.MISSING
    faster = figures.verdict(ratio) == "faster"
    return f"{figures.ratio(ratio)} as fast" if faster else figures.meaning(ratio)
