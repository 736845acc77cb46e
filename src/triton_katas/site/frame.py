"""The frame of every problem page. To add, move or fold a section or a tab, edit `FRAME`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

from triton_katas import runner
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.evidence import snippet_runs
from triton_katas.site import (
    compiler_tables,
    contract_tables,
    course,
    drop_in_pages,
    editor_box,
    going_faster,
    judging,
    listing,
    markup,
    notes,
    outputs,
    picture_box,
    pitfalls,
    practice_pages,
    record_cards,
    speed,
    workspace,
)

Part = Callable[[Problem], str]
"""Makes Markdown or HTML, with no heading. Parts run in several threads at once."""

# A page has one of three forms: a lesson's, a drop-in's, or that of a drop-in which is an exercise.
LESSON, DROP_IN, BOTH = (frozenset([form]) for form in ("lesson", "drop-in", "both"))
EXERCISES, DROP_INS = LESSON | BOTH, DROP_IN | BOTH
ALL = EXERCISES | DROP_INS


@dataclass(frozen=True)
class Section:
    """One section of the page. It is left out if it turns out empty.

    Attributes:
        parts: What is generated for it, under the heading that its prose has too.
        prose: Whether the problem's Markdown has this section too. That prose follows the
            parts, unless it is `parsed`: required, and shown by the parts themselves.
        fold: If given, the section is folded away behind these words.
        on: The forms of page that have it here.
        searched: Whether a search may find it. None finds an answer, or a table of results.
    """

    heading: str
    parts: tuple[Part, ...] = ()
    prose: Literal["required", "optional", "parsed", "none"] = "none"
    fold: str = ""
    on: frozenset[str] = EXERCISES
    searched: bool = True


def _hints(problem: Problem) -> str:
    hints = problem.hints()
    if not hints:
        raise KatasError(f"docs/problems/{problem.slug}.md: Hints must be a numbered list")
    return "\n\n".join(
        markup.fold(f"Hint {number} of {len(hints)}", hint, "k-fold k-hint")
        for number, hint in enumerate(hints, start=1)
    )


def _output(problem: Problem) -> str:
    cards = f"{outputs.block(problem)}\n\n{record_cards.cards(problem)}"
    return f'<div class="k-evidence" markdown="1">\n\n{cards}\n\n</div>'


def _unsearched(heading: str, *parts: Part, on: frozenset[str] = EXERCISES) -> Section:
    return Section(heading, parts, on=on, searched=False)


BENCH = "Code"
"""The pane beside the tabs."""
SPOILERS = ("Solution", "Pitfalls")
"""To choose such a tab is to ask for the answer, so only a page with no script folds it."""

# The sections under each tab. A page has the tabs under which it has a section.
FRAME: Mapping[str, tuple[Section, ...]] = {
    "Overview": (
        Section("In your model", prose="required", on=DROP_INS),
        Section("The contract", (contract_tables.section,), on=DROP_INS),
        Section("Before you copy", (record_cards.facts_section,), on=DROP_INS),
        Section("Limits", prose="required", on=DROP_INS),
        Section("How it works", prose="optional", on=BOTH),  # its Approach tells that too
        _unsearched("Output", _output, on=DROP_INS),
        _unsearched("Go further", course.further, on=DROP_INS),
    ),
    "How it works": (Section("How it works", prose="required", on=DROP_IN),),
    "Problem": (
        _unsearched("As an exercise", course.as_exercise, on=BOTH),
        Section("Statement", prose="required"),
        Section("Background", prose="required"),
        Section("Your task", prose="required"),
        Section("Worked example", prose="required"),
        _unsearched("The kernel at work", picture_box.section),
        Section("Constraints", prose="required"),
        Section("How it is tested", (judging.section,), prose="optional"),
        _unsearched("Starter", listing.starter_section),
        _unsearched("Output", _output, on=LESSON),
        _unsearched("More practice", practice_pages.links),
        _unsearched("Go further", course.further, on=LESSON),
    ),
    "Hints": (
        Section("Hints", (_hints,), "parsed", searched=False),
        Section("Approach", (), "required", "Show the approach, step by step", searched=False),
    ),
    "Solution": (
        Section("Solution", (notes.solution_section,), fold="Show the solution", searched=False),
        Section(
            "Walkthrough",
            (notes.walkthrough_section,),
            prose="parsed",
            fold="Show the walkthrough",
            searched=False,
        ),
        Section("Before you copy", (record_cards.facts_section,), on=LESSON),
        Section("Limits", prose="required", on=LESSON),
    ),
    "Pitfalls": (
        Section("Pitfalls", (pitfalls.section,), "optional", "Show the common pitfalls", on=ALL),
    ),
    "Speed": (
        Section("Speed", (speed.section,), prose="optional", on=ALL),
        Section("Going faster", (going_faster.section,), "optional", on=LESSON, searched=False),
        Section("Cost", prose="required"),
        _unsearched("What the compiler made of it", compiler_tables.section),
    ),
    BENCH: (
        _unsearched("Solve it here", editor_box.section, listing.starter_box),
        _unsearched("The file", drop_in_pages.file_section, on=DROP_IN),
    ),
}


def tabs(form: frozenset[str]) -> dict[str, list[Section]]:
    """Return the sections of such a page in order, by tab."""
    own = {tab: [each for each in under if form <= each.on] for tab, under in FRAME.items()}
    return {tab: under for tab, under in own.items() if under}


def sections(problem: Problem) -> list[Section]:
    """Return the sections of this problem's page, in order."""
    return list(chain(*tabs(_form(problem)).values()))


def _form(problem: Problem) -> frozenset[str]:
    return LESSON if not problem.is_drop_in else BOTH if problem.is_exercise else DROP_IN


def written_sections(form: frozenset[str]) -> str:
    """Return, as Markdown, the sections that the author of such a page must and may write."""
    kinds = {"Required": ("required", "parsed"), "Optional": ("optional",)}
    own = list(chain(*tabs(form).values()))
    return "\n".join(
        f"- **{label}:** " + ", ".join(each.heading for each in own if each.prose in prose)
        for label, prose in kinds.items()
    )


def check(problem: Problem) -> None:
    """Make sure that the frame has a place for all of the problem's prose, and lacks none."""
    page = f"docs/problems/{problem.slug}.md"
    written = problem.sections()
    known = {each.heading: each.prose for each in sections(problem) if each.prose != "none"}
    for heading in written:
        if heading not in known:
            raise KatasError(f"{page}: unknown section {heading!r}. Use: {', '.join(known)}")
        if len(re.findall(rf"^## +{heading} *$", problem.prose, re.MULTILINE)) > 1:
            raise KatasError(f"{page}: the section {heading!r} is written twice")
    for heading, prose in known.items():
        if prose != "optional" and not written.get(heading):
            raise KatasError(f"{page}: the section {heading!r} is missing or empty")
    if not problem.prose.lstrip().startswith("## "):
        raise KatasError(f"{page}: text before the first `##` section would not be shown")
    if problem.is_exercise:
        notes.notes(problem)


def _page(problem: Problem, problems: list[Problem], made: Mapping[tuple[str, Part], str]) -> str:
    """Return the Markdown of a page that has passed `check`, from what each part `made` of it."""
    written = problem.sections()

    def shown(section: Section, tab: str) -> str:
        pieces = [made[problem.slug, part] for part in section.parts]
        if section.prose != "parsed":
            pieces.append(written.get(section.heading, ""))
        if not (body := "\n\n".join(filter(None, pieces))):
            return ""
        if section.fold:
            body = markup.fold(section.fold, body, "k-fold" + " k-spoiler" * (tab in SPOILERS))
        return f"## {section.heading}{' {data-search-exclude}' * (not section.searched)}\n\n{body}"

    lead = drop_in_pages.lead(problem) if problem.is_drop_in else course.lead(problem, problems)
    blocks = {tab: [shown(s, tab) for s in under] for tab, under in tabs(_form(problem)).items()}
    next(iter(blocks.values())).insert(0, lead)
    panels = {tab: "\n\n".join(filter(None, under)) for tab, under in blocks.items()}
    bench = panels.pop(BENCH)
    return workspace.page(course.top(problem, problems), outputs.line(problem), panels, bench)


def pages(chosen: list[Problem], problems: list[Problem]) -> dict[str, str]:
    """Return the Markdown of the `chosen` problems' pages by slug, made on every core."""
    for problem in chosen:
        check(problem)
    # Snippets go first: if one is broken, that is the cause to report, and soon.
    list(runner.together("snippets run", {p.slug: partial(snippet_runs.run, p) for p in chosen}))
    parts = [(p, part) for p in chosen for section in sections(p) for part in section.parts]
    jobs = {(p.slug, part): partial(_make, part, p) for p, part in parts}
    made = dict(runner.together("sections generated", jobs))
    return {problem.slug: _page(problem, problems, made) for problem in chosen}


def _make(part: Part, problem: Problem) -> str:
    try:
        return part(problem)
    except KatasError as error:
        raise KatasError(f"the page of {problem.slug}: {error}") from None
    except Exception as error:
        error.add_note(f"while generating the page of {problem.slug}")
        raise
