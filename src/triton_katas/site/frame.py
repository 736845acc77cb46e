"""The frame of every problem page. To add, move or fold a section, edit `FRAME`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
    judging,
    listing,
    markup,
    notes,
    outputs,
    picture_box,
    pitfalls,
    record_cards,
    speed,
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
    """

    heading: str
    parts: tuple[Part, ...] = ()
    prose: Literal["required", "optional", "parsed", "none"] = "none"
    fold: str = ""
    on: frozenset[str] = EXERCISES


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


FRAME = (
    Section("In your model", prose="required", on=DROP_INS),
    Section("The contract", (contract_tables.section,), on=DROP_INS),
    Section("Speed", (speed.section,), prose="optional", on=DROP_INS),
    Section("How it works", prose="required", on=DROP_IN),
    Section("How it works", prose="optional", on=BOTH),  # its Approach tells that too
    Section("The file", (drop_in_pages.file_section,), on=DROP_IN),
    Section("Output", (_output,), on=DROP_IN),
    Section("As an exercise", (course.as_exercise,), on=BOTH),
    Section("Statement", prose="required"),
    Section("Background", prose="required"),
    Section("Your task", prose="required"),
    Section("How it is tested", (judging.section,), prose="optional"),
    Section("Worked example", prose="required"),
    Section("The kernel at work", (picture_box.section,)),
    Section("Constraints", prose="required"),
    Section("Solve it here", (editor_box.section,)),
    Section("Starter", (listing.starter_section,)),
    Section("Hints", (_hints,), prose="parsed"),
    Section("Approach", prose="required", fold="Show the approach, step by step"),
    Section("Solution", (notes.solution_section,), fold="Show the solution"),
    Section("Walkthrough", (notes.walkthrough_section,), "parsed", fold="Show the walkthrough"),
    Section("Pitfalls", (pitfalls.section,), "optional", fold="Show the common pitfalls", on=ALL),
    Section("Cost", prose="required"),
    Section("Output", (_output,)),
    Section("Speed", (speed.section,), prose="optional", on=LESSON),
    Section("What the compiler made of it", (compiler_tables.section,)),
    Section("Before you copy", (record_cards.facts_section,), on=ALL),
    Section("Limits", prose="required", on=ALL),
)


def sections(problem: Problem) -> list[Section]:
    """Return the sections of this problem's page, in order."""
    form = LESSON if not problem.is_drop_in else BOTH if problem.is_exercise else DROP_IN
    return [section for section in FRAME if form <= section.on]


def written_sections(form: frozenset[str]) -> str:
    """Return, as Markdown, the sections that the author of such a page must and may write."""
    kinds = {"Required": ("required", "parsed"), "Optional": ("optional",)}
    own = [section for section in FRAME if form <= section.on]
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
    top = drop_in_pages.header(problem) if problem.is_drop_in else course.header(problem, problems)
    blocks = [top]
    for section in sections(problem):
        pieces = [made[problem.slug, part] for part in section.parts]
        if section.prose != "parsed":
            pieces.append(written.get(section.heading, ""))
        if body := "\n\n".join(piece for piece in pieces if piece):
            folded = markup.fold(section.fold, body) if section.fold else body
            blocks.append(f"## {section.heading}\n\n{folded}")
    if further := course.further(problem, problems):
        blocks.append(f"## Go further\n\n{further}")
    return "\n\n".join(blocks) + "\n"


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
