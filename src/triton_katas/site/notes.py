"""The walkthrough: notes that are tied to fragments of the solution, not to line numbers."""

import re
from collections import defaultdict
from dataclasses import dataclass

from triton_katas import catalog
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.site import listing, markup
from triton_katas.submission import copying

# A definition list's entry: a term, then `: text`, which runs on while lines are indented.
_ENTRY = re.compile(r"^(?P<term>\S.*)\n\n?: +(?P<text>.*(?:\n+ +\S.*)*)", re.MULTILINE)
_FRAGMENT = re.compile(r"`([^`]+)` *")


@dataclass(frozen=True)
class Note:
    """What the walkthrough says about one line of the solution."""

    line: int
    text: str


def notes(problem: Problem) -> list[Note]:
    """Return the walkthrough's notes, in the order in which they are written."""
    where = f"the Walkthrough of docs/problems/{problem.slug}.md"
    lines = problem.solution().split("\n")
    found = []
    for entry in _ENTRY.finditer(problem.sections()["Walkthrough"]):
        fragment = _FRAGMENT.fullmatch(entry["term"])
        if fragment is None:
            raise KatasError(f"{where}: the term {entry['term']!r} must be one `code fragment`")
        hits = [number for number, line in enumerate(lines, start=1) if fragment[1] in line]
        if len(hits) != 1:
            raise KatasError(
                f"{where}: `{fragment[1]}` must be on exactly one line of the solution, "
                f"but is on {len(hits)}"
            )
        found.append(Note(hits[0], re.sub(r"^ {1,4}", "", entry["text"], flags=re.MULTILINE)))
    if not found:
        raise KatasError(f"{where} has no note: write a `code fragment`, then a line `: why`")
    return found


def solution_section(problem: Problem) -> str:
    """Return the solution's listing, with a mark on each line that has a note."""
    marks = defaultdict(list)
    for number, note in enumerate(notes(problem), start=1):
        marks[note.line].append(number)
    caveat = "" if problem.is_drop_in else _caveat(problem)
    return listing.file_box("solution.py", problem.solution(), "solution", marks, caveat=caveat)


def _caveat(lesson: Problem) -> str:
    better = " or ".join(
        f'<a href="{each.slug}.md"><code>{each.slug}</code></a>'
        for each in catalog.drop_ins_for(lesson)
    )
    guide = '<a href="../guides/production.md#a-kernel-of-your-own">wrap it</a> first'
    advice = f"copy the drop-in {better}" if better else guide
    return f"{markup.inline(copying.lacks(lesson))} <strong>For a model, {advice}.</strong>"


def walkthrough_section(problem: Problem) -> str:
    """Return the walkthrough, with each note under its whole line of the solution."""
    code = listing.highlighted(problem.solution())
    numbered = enumerate(notes(problem), start=1)

    def entry(_: re.Match[str]) -> str:
        number, note = next(numbered)
        line = re.sub(r"^((?:<[^>]+>)*) +", r"\1", code[note.line - 1])
        return (
            f'\n<div class="k-note" id="note-{number}" markdown="1">\n'
            f'<div class="k-note__line highlight"><a class="k-mark" href="#solution-{note.line}"'
            f' data-note="{number}" aria-label="Note {number}: go to line {note.line}"></a>'
            f"<code>{line}</code></div>\n\n{note.text}\n\n</div>\n"
        )

    return _ENTRY.sub(entry, problem.sections()["Walkthrough"])
