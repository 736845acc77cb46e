"""Finds the problems. Importing this module imports neither torch, Triton nor NumPy."""

import difflib
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from triton_katas.errors import KatasError

TRACKS = ("Indexing", "Reductions", "Matmul", "Training", "Attention", "Inference")
DIFFICULTIES = ("easy", "medium", "hard")
KINDS = ("lesson", "drop-in")
ROOT_VARIABLE = "KATAS_ROOT"

_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n(.*)\Z", re.DOTALL)
_HEADING_OR_FENCE = re.compile(r"^```.*?^```|^## +([^\n]+)$", re.DOTALL | re.MULTILINE)
_LIST_ITEM = re.compile(r"^\d+\. +", re.MULTILINE)
_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Problem:
    """One problem: its page's front matter and prose, and where its files are.

    Attributes:
        slug: The folder's name, the launcher's name, and the last part of the page's URL.
        order: The position within the track.
        idea: The one new idea, in a line.
        needs: Slugs of the problems to know first.
        see: Slugs of related later problems.
        facts: The table for those who copy: dtypes, layouts, determinism, gradients.
        prose: The page's Markdown, without its front matter.
        root: The folder that holds `docs/` and `snippets/`.
        kind: A `lesson` is for learning from, and a `drop-in` for pasting into a model.
        replaces: The name of what a drop-in stands in for, such as `torch.softmax`.
        lessons: Slugs of the lessons whose readers should copy this drop-in instead.
        names: What else people call it, for the site's search.
    """

    slug: str
    title: str
    track: str
    order: int
    difficulty: str
    idea: str
    needs: tuple[str, ...]
    see: tuple[str, ...]
    facts: dict[str, str]
    prose: str
    root: Path
    kind: str = "lesson"
    replaces: str = ""
    lessons: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def is_drop_in(self) -> bool:
        """Whether it is held to the drop-ins' contract."""
        return self.kind == "drop-in"

    @property
    def is_exercise(self) -> bool:
        """Whether it is set to be solved, with a starter and hints. Every lesson is."""
        return not self.is_drop_in or "Statement" in self.sections()

    @property
    def kernel(self) -> str:
        """The name of the problem's main kernel."""
        return f"{self.slug}_kernel"

    @property
    def folder(self) -> Path:
        """The folder with the solution, the spec and the records."""
        return self.root / "snippets" / self.slug

    @property
    def solution_path(self) -> Path:
        """The file that people copy."""
        return self.folder / "solution.py"

    @property
    def spec_path(self) -> Path:
        """The file with the reference, the cases, the known mistakes and the benchmark."""
        return self.folder / "spec.py"

    def solution(self) -> str:
        """Return the solution's text."""
        return self.solution_path.read_text(encoding="utf-8")

    def sections(self) -> dict[str, str]:
        """Return the page's prose by second-level heading."""
        found = [match for match in _HEADING_OR_FENCE.finditer(self.prose) if match[1]]
        ends = [match.start() for match in found[1:]] + [len(self.prose)]
        return {
            match[1].strip(): self.prose[match.end() : end].strip()
            for match, end in zip(found, ends, strict=False)
        }

    def hints(self) -> list[str]:
        """Return the hints as Markdown, from nudge to near-answer."""
        items = _LIST_ITEM.split(self.sections().get("Hints", ""))[1:]
        return [re.sub(r"^ {1,4}", "", item, flags=re.MULTILINE).strip() for item in items]


def root() -> Path:
    """Return the folder that holds `docs/` and `snippets/`.

    That is `$KATAS_ROOT` if set, else the copy inside an installed package, else the checkout.
    """
    if chosen := os.environ.get(ROOT_VARIABLE):
        return Path(chosen).resolve()
    package = Path(__file__).resolve().parent
    checkout = package.parent.parent
    return checkout if (checkout / "snippets").is_dir() else package / "_content"


def problems(folder: Path | None = None) -> list[Problem]:
    """Return every problem: the lessons in course order, and then the drop-ins.

    Raises:
        KatasError: A problem lacks one of its three files, or its front matter is wrong.
    """
    folder = folder or root()
    slugs = {page.stem for page in (folder / "docs" / "problems").glob("*.md")} - {"index"}
    slugs |= {solution.parent.name for solution in (folder / "snippets").glob("*/solution.py")}
    if not slugs:
        raise KatasError(f"no problems in {folder}: it needs docs/problems/ and snippets/")
    found = [_read(folder, slug) for slug in sorted(slugs)]
    return sorted(found, key=lambda each: (each.is_drop_in, TRACKS.index(each.track), each.order))


def lessons(folder: Path | None = None) -> list[Problem]:
    """Return the course, in order."""
    return [problem for problem in problems(folder) if not problem.is_drop_in]


def drop_ins(folder: Path | None = None) -> list[Problem]:
    """Return the files to paste into a model."""
    return [problem for problem in problems(folder) if problem.is_drop_in]


def exercises(folder: Path | None = None) -> list[Problem]:
    """Return what can be solved: the lessons, and the drop-ins that are set as exercises too."""
    return [problem for problem in problems(folder) if problem.is_exercise]


def drop_ins_for(lesson: Problem) -> list[Problem]:
    """Return the drop-ins to copy in place of this lesson's file."""
    return [problem for problem in drop_ins(lesson.root) if lesson.slug in problem.lessons]


def find(slug: str, folder: Path | None = None) -> Problem:
    """Return the problem with this slug.

    Raises:
        KatasError: There is none. The message suggests the nearest.
    """
    known = {problem.slug: problem for problem in problems(folder)}
    if slug in known:
        return known[slug]
    nearest = difflib.get_close_matches(slug.lower(), known, n=1, cutoff=0.4)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else "`katas list` shows them all."
    raise KatasError(f"there is no problem {slug!r}. {advice}")


def find_exercise(slug: str) -> Problem:
    """Return the problem with this slug, which must be one to solve.

    Raises:
        KatasError: There is none, or it is only a drop-in. The message names its lessons.
    """
    problem = find(slug)
    if problem.is_exercise:
        return problem
    instead = (
        f", and `katas start {problem.lessons[0]}` begins its lesson" if problem.lessons else ""
    )
    raise KatasError(
        f"{slug} is a drop-in, with no starter or hints. `katas add {slug}` writes it{instead}."
    )


def _read(folder: Path, slug: str) -> Problem:
    page = f"docs/problems/{slug}.md"
    for name in (page, f"snippets/{slug}/solution.py", f"snippets/{slug}/spec.py"):
        if not (folder / name).is_file():
            raise KatasError(f"the problem {slug!r} has no {name}")
    parts = _FRONT_MATTER.match((folder / page).read_text(encoding="utf-8-sig"))
    if parts is None:
        raise KatasError(f"{page} must start with front matter between two lines of ---")
    meta = _front_matter(page, parts[1])
    return Problem(
        slug=slug,
        title=meta["title"],
        track=meta["track"],
        order=meta["order"],
        difficulty=meta["difficulty"],
        idea=meta.get("idea", ""),
        needs=tuple(meta.get("needs", ())),
        see=tuple(meta.get("see", ())),
        facts=dict(meta.get("facts", {})),
        prose=parts[2],
        root=folder,
        kind=meta["kind"],
        replaces=meta.get("replaces", ""),
        lessons=tuple(meta.get("lessons", ())),
        names=tuple(map(str, meta.get("names", ()))),
    )


@functools.lru_cache(maxsize=1024)  # each `find` reads every page
def _front_matter(page: str, text: str) -> dict[str, Any]:
    try:
        meta = yaml.load(text, _YAML_LOADER)
    except yaml.YAMLError as error:
        raise KatasError(f"{page}: the front matter is not valid YAML: {error}") from None
    if not isinstance(meta, dict):
        raise KatasError(f"{page}: the front matter must be `key: value` lines")
    kinds = {"title": str, "order": int, "idea": str, "needs": list, "see": list, "facts": dict}
    kinds |= {"replaces": str, "lessons": list, "names": list}
    meta.setdefault("kind", "lesson")
    for key, kind in kinds.items():
        if (key in meta or key in ("title", "order")) and not isinstance(meta.get(key), kind):
            raise KatasError(f"{page}: `{key}` must be a {kind.__name__}, not {meta.get(key)!r}")
    for key, allowed in (("track", TRACKS), ("difficulty", DIFFICULTIES), ("kind", KINDS)):
        if meta.get(key) not in allowed:
            choices = ", ".join(allowed)
            raise KatasError(f"{page}: `{key}` must be one of {choices}, not {meta.get(key)!r}")
    if meta["kind"] == "drop-in" and not meta.get("replaces"):
        raise KatasError(f"{page}: a drop-in must say what it `replaces`")
    return meta
