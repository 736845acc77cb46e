"""A problem's place in the course, and the index of all problems."""

from html import escape
from itertools import groupby

from triton_katas import catalog
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.site import record_cards
from triton_katas.submission import copying


def tracks(problems: list[Problem]) -> dict[str, list[Problem]]:
    """Return the lessons among these problems, which are in course order, by track."""
    lessons = (problem for problem in problems if not problem.is_drop_in)
    return {track: list(group) for track, group in groupby(lessons, lambda item: item.track)}


def shelves(problems: list[Problem]) -> dict[str, list[Problem]]:
    """Return every problem under a heading: its track, or that of the drop-ins."""
    drop_ins = [problem for problem in problems if problem.is_drop_in]
    return tracks(problems) | ({"Drop-ins": drop_ins} if drop_ins else {})


def top(problem: Problem, problems: list[Problem]) -> str:
    """Return a page's title, and the ways to its neighbours and to every other problem."""
    peers = [each for each in problems if each.is_drop_in == problem.is_drop_in]
    pages = [(f"{each.slug}.md", each.title) for each in peers]
    before, after = pages[: peers.index(problem)], pages[peers.index(problem) + 1 :]
    shelf, members = next(item for item in shelves(problems).items() if problem in item[1])
    place = f"{shelf} · {members.index(problem) + 1} of {len(members)}"
    return (
        f"# {escape(problem.title)}\n\n"
        '<nav class="k-switch" aria-label="Problems" data-search-exclude>'
        f"{step('prev', before[-1:])}"
        '<button type="button" class="k-button" popovertarget="every-problem"'
        f' title="Every problem">{place}</button>{_menu(problem, problems)}'
        f"{step('next', after[:1])}</nav>"
    )


def step(relation: str, neighbours: list[tuple[str, str]]) -> str:
    """Return the button to the `prev` or `next` page, given as its file and title, if any."""
    word = "Previous" if relation == "prev" else "Next"
    return "".join(
        f'<a class="k-button" rel="{relation}" href="{file}" '
        f'title="{word}: {escape(title)}" aria-label="{word}: {escape(title)}"></a>'
        for file, title in neighbours
    )


def _menu(current: Problem, problems: list[Problem]) -> str:
    def link(problem: Problem) -> str:
        here = ' aria-current="page"' * (problem == current)
        return f'<a href="{problem.slug}.md"{here}>{escape(problem.title)}</a>'

    groups = "".join(
        f'<div role="group" aria-label="{shelf}"><b>{shelf}</b>{"".join(map(link, members))}</div>'
        for shelf, members in shelves(problems).items()
    )
    return f'<div class="k-menu" id="every-problem" popover><div>{groups}</div></div>'


def lead(problem: Problem, problems: list[Problem]) -> str:
    """Return what a lesson's first tab opens with: its idea, labels and what to know first."""
    return (
        f'<p class="k-lede" markdown="span">{problem.idea}</p>\n\n'
        f'<p class="k-labels" markdown="span"><code>{problem.slug}</code> {_difficulty(problem)} '
        f"<span>{_know_first(problem, problems)}</span></p>"
    )


def as_exercise(drop_in: Problem) -> str:
    """Return what leads from a drop-in's opening to its exercise."""
    return (
        f"You can also write this file yourself, after the course. {_difficulty(drop_in)}\n\n"
        + _know_first(drop_in, catalog.problems(drop_in.root))
    )


def _know_first(problem: Problem, problems: list[Problem]) -> str:
    basics = "PyTorch, and [the programming model](../guides/programming-model.md)"
    return f"**Know first:** {', '.join(_links(problem, problem.needs, problems)) or basics}."


def further(problem: Problem) -> str:
    """Return the list of related problems, a drop-in's lessons among them, or nothing."""
    problems = catalog.problems(problem.root)
    ideas = {other.slug: other.idea for other in problems}
    slugs = tuple(dict.fromkeys(problem.lessons + problem.see))
    links = zip(slugs, _links(problem, slugs, problems), strict=True)
    return "\n".join(f"- {link}: {ideas[slug]}" for slug, link in links)


def index() -> str:
    """Return the Markdown of every exercise by track, for `problems/index.md`."""
    problems = catalog.exercises()
    parts = [_filter()]
    for heading, members in shelves(problems).items():
        rows = "\n".join(_row(problem, problems.index(problem) + 1) for problem in members)
        track = "Drop-ins to solve" if members[0].is_drop_in else heading
        parts.append(f'## {track}\n\n<ol class="k-index" markdown="1">\n{rows}\n</ol>')
    return "\n\n".join(parts)


def _filter() -> str:
    """Radio buttons that the style sheet acts on, so that they need no script."""
    buttons = "".join(
        f'<label><input type="radio" name="difficulty" value="{level}"'
        f"{' checked' * (level == 'all')}> {level.capitalize()}</label>"
        for level in ("all", *catalog.DIFFICULTIES)
    )
    return (
        '<div class="k-filter" role="radiogroup" aria-label="Difficulty" data-search-exclude>'
        f"{buttons}</div>"
    )


def _row(problem: Problem, number: int) -> str:
    place = "+" if problem.is_drop_in else f"{number:02}"
    return (
        f'<li data-slug="{problem.slug}" '
        f'data-difficulty="{problem.difficulty}" markdown="span">'
        f'<span class="k-index__number">{place}</span>'
        f'<span class="k-index__text">[{escape(problem.title)}]({problem.slug}.md) '
        f'<span class="k-index__idea">{problem.idea}</span></span>'
        f'<span class="k-index__labels">{_difficulty(problem)} {record_cards.badge(problem)}</span>'
        "</li>"
    )


def _difficulty(problem: Problem) -> str:
    return f'<span class="k-level k-level--{problem.difficulty}">{problem.difficulty}</span>'


def _links(problem: Problem, slugs: tuple[str, ...], problems: list[Problem]) -> list[str]:
    titles = {other.slug: other.title for other in problems}
    if unknown := [slug for slug in slugs if slug not in titles]:
        raise KatasError(
            f"docs/problems/{problem.slug}.md: `needs`, `see` or `lessons` names {unknown[0]!r}, "
            "which is no problem"
        )
    return [f"[{escape(titles[slug])}]({slug}.md)" for slug in slugs]


def launchers() -> str:
    """Return the Markdown that documents every launcher by track, with mkdocstrings."""
    parts = []
    for track, members in shelves(catalog.problems()).items():
        parts.append(f"## {track}")
        for problem in members:
            slug = problem.slug
            parts += [
                f"::: {slug}.solution.{name}\n"
                "    options: {heading_level: 3, show_root_full_path: false}\n\n"
                f"From [{problem.title}](../problems/{slug}.md#before-you-copy)."
                for name in copying.exports(problem)
            ]
    return "\n\n".join(parts)
