"""The drills' pages, which have no Markdown file, and the lists that lead to them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from html import escape

from triton_katas import catalog, runner
from triton_katas.catalog import Problem
from triton_katas.evidence import drill_costs, mistake_runs
from triton_katas.site import course, editor_box, listing, markup, pitfalls, workspace
from triton_katas.submission import drills
from triton_katas.submission.drills import BUG, KINDS, Drill

INDEX = "practice/index.md"

_TASKS = {
    BUG: "Find the bug, and mend it. **Check** tells you only which case fails, and how. "
    "**Explain** adds the line and the cause.",
    drills.CHEAPER: "The file is right. Keep it so, and bring its counts to par. **Check** counts "
    "them, and **Explain** adds the line that wastes most.",
}
_NO_EDITOR = '<p class="k-editor__no-script">The editor needs JavaScript. {}</p>'


def offered(problems: Iterable[Problem]) -> list[Drill]:
    """Return these problems' drills by kind. A site without their index has none."""
    found = drills.of(*(each for each in problems if (each.root / "docs" / INDEX).is_file()))
    return [drill for kind in KINDS for drill in found if drill.kind == kind]


def path(drill: Drill) -> str:
    """Return the Markdown file that its page would have, in `docs/`."""
    return f"practice/{drill.name}.md"


def files(every: Sequence[Drill]) -> dict[str, str]:
    """Return, by path, each drill's download and the front matter that its page is built on."""
    found = {}
    for drill in every:
        meta = {
            "title": drill.title,
            "description": f"{KINDS[drill.kind]}: a drill on {drill.slug}.",
            "search": {"exclude": True},  # it holds an answer
            "hide": ["footer"],
        }
        found[path(drill)] = f"---\n{json.dumps(meta)}\n---\n"
        found[f"practice/{drill.name}/{drill.name}.py"] = drill.source()
    return found


def pages(chosen: Sequence[Problem], every: Sequence[Drill]) -> dict[str, str]:
    """Return the Markdown of the `chosen` problems' drills, by path."""
    jobs = {
        problem.slug: partial(_pages_of, problem, every)
        for problem in chosen
        if any(drill.slug == problem.slug for drill in every)
    }
    made = runner.together("problems' drills run", jobs)
    return {page: text for _, of_one in made for page, text in of_one.items()}


def _pages_of(problem: Problem, every: Sequence[Drill]) -> dict[str, str]:
    own = [drill for drill in every if drill.slug == problem.slug]
    ran = mistake_runs.pitfalls(problem) if any(drill.mistake for drill in own) else []
    by_name = {pitfall.mistake.name: pitfall for pitfall in ran}
    return {path(drill): _page(problem, drill, every, by_name) for drill in own}


def _page(
    problem: Problem, drill: Drill, every: Sequence[Drill], ran: Mapping[str, mistake_runs.Pitfall]
) -> str:
    file, source = f"{drill.name}.py", drill.source()
    lesson = f"[{escape(problem.title)}](../problems/{problem.slug}.md)"
    download = f'<a href="{file}" download>download the file</a>'
    evidence = _own_test(ran[drill.mistake]) if drill.kind == BUG else _par(problem, drill)
    task = [
        f"## The report\n\n> {drill.report}",
        f"## Your task\n\n{_TASKS[drill.kind]} It is judged as a solution of {lesson}, whose page "
        "says what it must do.",
        evidence,
        f"To work in your own editor, {download}, or:",
        f"```sh\nkatas start {drill.arguments}\nkatas check {file}\n```",
    ]
    fix = f"{drill.answer}\n\nThis is the fix:\n\n{pitfalls.diff(source, drill.fixed())}"
    panels = {
        "Report": "\n\n".join(task),
        "Hint": f"## Hint\n\n{markup.fold('Show the hint', drill.hint, 'k-fold k-spoiler')}",
        "Answer": f"## Answer\n\n{markup.fold('Show the answer', fix, 'k-fold k-spoiler')}",
    }
    if editor_box.is_built():
        bench = f"{_NO_EDITOR.format(f'You can {download}.')}\n\n{editor_box.of_drill(drill)}"
    else:
        bench = listing.file_box(file, source, "starter")
    return workspace.page(_top(drill, every), "", panels, f"## The file\n\n{bench}")


def _top(drill: Drill, every: Sequence[Drill]) -> str:
    peers = [each for each in every if each.kind == drill.kind]
    at, heading = peers.index(drill), KINDS[drill.kind]
    before, after = ([(f"{d.name}.md", d.title) for d in side] for side in (peers[:at], peers[at:]))
    return (
        f"# {escape(drill.title)}\n\n"
        f'<nav class="k-switch" aria-label="Drills">{course.step("prev", before[-1:])}'
        f'<a class="k-button k-switch__all" href="index.md#{heading.lower().replace(" ", "-")}"'
        f' title="Every drill">{heading} · {at + 1} of {len(peers)}</a>'
        f"{course.step('next', after[1:2])}</nav>"
    )


def _own_test(ran: mistake_runs.Pitfall) -> str:
    return f"As it stands, its own test, `run()`, {pitfalls.ending(ran)}."


def _par(problem: Problem, drill: Drill) -> str:
    call, rows = drill_costs.table(problem, drill)
    return (
        f"{markup.table(('Count', 'As it stands', 'Par'), rows)}\n\n"
        f"These are [counts](../reference/cost.md#the-counts), not times. The call is {call}."
    )


def links(problem: Problem) -> str:
    """Return the list of a problem's drills, for its own page, or nothing."""
    return "\n".join(
        f"- {KINDS[drill.kind]}: [{escape(drill.title)}](../{path(drill)})"
        for drill in offered([problem])
    )


def progress() -> str:
    """Return what `docs/assets/editor/progress.js` fills in, with the drafts that it counts."""
    problems = catalog.problems()
    counted: dict[str, list[str]] = {"lesson": [p.slug for p in problems if not p.is_drop_in]}
    for drill in offered(problems):
        counted.setdefault(drill.kind, []).append(drill.name)
    lists = "".join(f' data-{kind}="{" ".join(names)}"' for kind, names in counted.items())
    return f'<div class="k-progress" data-search-exclude{lists}></div>'


def index(kind: str) -> str:
    """Return the Markdown of every drill of one kind, for `practice/index.md`."""
    problems = {problem.slug: problem for problem in catalog.problems()}
    found = [drill for drill in offered(problems.values()) if drill.kind == kind]
    rows = "\n".join(
        f'<li data-slug="{drill.name}" markdown="span">'
        f'<span class="k-index__number">{number:02}</span>'
        f'<span class="k-index__text">[{escape(drill.title)}]({drill.name}.md) '
        f'<span class="k-index__idea">{escape(problems[drill.slug].title)}</span></span>'
        f'<span class="k-index__labels"><code>{drill.arguments}</code></span></li>'
        for number, drill in enumerate(found, start=1)
    )
    return f'<ol class="k-index k-index--drills" markdown="1">\n{rows}\n</ol>'
