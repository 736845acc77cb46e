"""Derives each drill's file from a solution, and tells which drill a file came from."""

import functools
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from triton_katas import spec
from triton_katas.errors import KatasError
from triton_katas.spec.mistakes import edited
from triton_katas.submission.syntax import uncommented

if TYPE_CHECKING:  # a browser has no catalog
    from triton_katas.catalog import Problem

BUG, CHEAPER = "bug", "cheaper"
KINDS = {BUG: "Find the bug", CHEAPER: "Make it cheaper"}
"""What each kind is called, by its option of `katas start`."""

_MARK = re.compile(rf"^# Drill: ((\w+)_(?:{BUG}|{CHEAPER})_\d+)\b", re.MULTILINE)
_SETS_DRILLS = re.compile(r"\b(BUGS|WASTES)\b")


@dataclass(frozen=True)
class Drill:
    """One file to mend. Its texts are those of a `Bug` or a `Waste`.

    Attributes:
        slug: The problem whose solution it is an edit of, and whose cases judge it.
        number: Its place among that problem's drills of this kind, from 1.
        mistake: The name of a bug's known mistake.
    """

    slug: str
    kind: str
    number: int
    title: str
    report: str
    hint: str
    why: str
    solution: str
    edits: Mapping[str, str]
    par: Mapping[str, float] = field(default_factory=dict)
    mistake: str = ""

    @property
    def name(self) -> str:
        """The name of its file, of its page and of its draft in a browser."""
        return f"{self.slug}_{self.kind}_{self.number}"

    @property
    def arguments(self) -> str:
        """What selects it after `katas start`, `hint` or `solution`."""
        return f"{self.slug} --{self.kind} {self.number}"

    @property
    def answer(self) -> str:
        """The cause, after the name of a bug's known mistake."""
        return f"{self.mistake}. " * bool(self.mistake) + self.why

    def source(self) -> str:
        """Return the file to mend."""
        return self._headed(edited(self.solution, self.edits, f"the drill {self.name}"))

    def fixed(self) -> str:
        """Return the same file without the edits."""
        return self._headed(self.solution)

    def _headed(self, code: str) -> str:
        """Put the report in the place of the comments, which would give the edit away."""
        licence, _, rest = code.partition("\n")
        pairs = zip(rest.split("\n"), uncommented(rest).split("\n"), strict=True)
        lines = [bare for line, bare in pairs if bare or not line.strip()]
        mark = f"# Drill: {self.name} (`katas check` reads this line)"
        report = [f"# {line}" for line in textwrap.wrap(self.report, 78)]
        heading = f"# {KINDS[self.kind]}: {self.title}"
        return "\n".join([licence, mark, "#", heading, *report, *lines])


def from_spec(slug: str, solution: str, spec_path: Path) -> list[Drill]:
    """Return the drills that a spec sets: its bugs, and then its wastes."""
    text = spec_path.read_text(encoding="utf-8")
    return [*_set_by(slug, solution, spec_path, text)] if _SETS_DRILLS.search(text) else []


@functools.cache
def _set_by(slug: str, solution: str, spec_path: Path, text: str) -> list[Drill]:
    """Run the spec, once for each `text` that it has: a build asks for its drills many times."""
    loaded, found = spec.load(spec_path), []
    mistakes = {mistake.name: mistake for mistake in loaded.mistakes}
    for number, bug in enumerate(loaded.bugs, start=1):
        if (mistake := mistakes.get(bug.mistake)) is None:
            raise KatasError(f"{slug}: bug {number} names {bug.mistake!r}, which is no mistake")
        told = (bug.title, bug.report, bug.hint, mistake.why)
        found.append(Drill(slug, BUG, number, *told, solution, mistake.edits, {}, mistake.name))
    for number, waste in enumerate(loaded.wastes, start=1):
        told = (waste.title, waste.report, waste.hint, waste.why)
        found.append(Drill(slug, CHEAPER, number, *told, solution, waste.edits, waste.par))
    return found


def of(*problems: "Problem") -> list[Drill]:
    """Return the drills of these problems, in their order."""
    exercises = (problem for problem in problems if problem.is_exercise)
    return [d for each in exercises for d in from_spec(each.slug, each.solution(), each.spec_path)]


def named(name: str, among: Iterable[Drill]) -> Drill:
    """Return the drill with this name, from among those of its problem."""
    known = {drill.name: drill for drill in among}
    if name in known:
        return known[name]
    others = ", ".join(f"--{drill.kind} {drill.number}" for drill in known.values()) or "none"
    raise KatasError(
        f"there is no drill {name}: that problem has {others}. `katas practice` lists them all."
    )


def marked_in(source: str, problem: "Problem") -> Drill | None:
    """Return the drill of this problem that the file's mark names, if it has such a mark."""
    mark = _MARK.search(source)
    return named(mark[1], of(problem)) if mark and mark[2] == problem.slug else None
