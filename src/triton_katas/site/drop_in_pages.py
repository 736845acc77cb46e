"""The top of a drop-in's page, its file, and the index of all drop-ins."""

from triton_katas import catalog
from triton_katas.bench import figures, measurements, standings
from triton_katas.catalog import Problem
from triton_katas.site import contract_tables, listing, markup, record_cards, speed_summary


def lead(problem: Problem) -> str:
    """Return what the first tab opens with: what it replaces, and the ways to take the file."""
    name, lines = f"{problem.slug}.py", problem.solution().count("\n")
    buttons = listing.buttons(name, "solution", "solution.py", f"the drop-in {name}")
    return (
        f'<p class="k-lede" markdown="span">{problem.idea}</p>\n\n'
        f'<p class="k-labels"><span>Replaces {_replaces(problem)}</span> '
        f'<a href="#the-contract">{contract_tables.badge(problem)}</a></p>\n\n'
        '<div class="k-file k-take" markdown="1">\n'
        f'<div class="k-file__bar"><span class="k-file__name">{name} <small>{lines} lines; '
        f"needs only torch and Triton</small></span>{buttons}</div>\n\n"
        f"```sh\nkatas add {problem.slug}\n```\n\n</div>"
    )


def file_section(problem: Problem) -> str:
    """Return the whole file, for a drop-in whose page does not fold it away as an answer."""
    name = f"{problem.slug}.py"
    return listing.file_box(name, problem.solution(), "solution", address="solution.py")


def index() -> str:
    """Return the Markdown of every drop-in with its headline figures, for `drop-ins/index.md`."""
    problems = catalog.drop_ins()
    timed = {each.slug: found[0] for each in problems if (found := measurements.stored(each))}
    rows = "\n".join(_row(each, timed.get(each.slug)) for each in problems)
    sources = speed_summary.sources(timed.values()) if timed else ""
    return f'<ul class="k-drop-ins" markdown="1">\n{rows}\n</ul>\n\n{sources}'


def _row(problem: Problem, measurement: measurements.Measurement | None) -> str:
    results = measurement.report.results if measurement else ()
    speeds = standings.headlines(results)
    cells = (
        *(_figure(label, ratio, figures.verdict(ratio or 1)) for label, ratio in speeds.items()),
        _figure("Host time", standings.host_multiple(standings.host_call(results))),
    )
    doubts = measurement.caveats if measurement else ()
    badges = [record_cards.badge(problem), contract_tables.badge(problem)]
    badges += [markup.badge(f"Timings: {label.lower()}", "warn") for label in doubts]
    return (
        f'<li markdown="span"><span class="k-drop-ins__text">'
        f"[`{problem.slug}`](../problems/{problem.slug}.md) "
        f'<span class="k-drop-ins__replaces">for {_replaces(problem)}</span> '
        f'<span class="k-index__idea">{problem.idea}</span>'
        f'<span class="k-drop-ins__badges">{" ".join(badges)}</span></span>'
        f'<span class="k-drop-ins__figures">{"".join(cells)}</span></li>'
    )


def _figure(label: str, ratio: float | None, tone: str = "level") -> str:
    value = f'<b class="k-figures__{tone}">{figures.ratio(ratio)}</b>'
    return f"<span><small>{label}</small> {value}</span>"


def _replaces(problem: Problem) -> str:
    return f"<code>{markup.dotted(problem.replaces)}</code>"
