"""What the grader says of each known mistake: `snippets/<slug>/pitfalls.json`.

The search for a cause takes seconds, so `nox -s pitfalls` keeps the findings beside the solution.
A build judges only where that file is missing or outdated, and keeps what it found in its cache.
"""

import contextlib
import functools
import logging
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from triton_katas import catalog, grader, runner, spec
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.evidence.cache import cached, meaning_of
from triton_katas.records import canonical, documents
from triton_katas.records.reach import Reach
from triton_katas.submission.syntax import uncommented

FORMAT_VERSION = 1
# The search is short: many of these take more than one edit, and the page gives the fix anyway.
_SETTINGS = grader.Settings(runner.PATIENT.seconds, gpu=False, run_first=False, search=4.0)
_log = logging.getLogger("mkdocs.plugins.katas")
_uncommented = functools.lru_cache(maxsize=64)(uncommented)


@dataclass(frozen=True)
class Said:
    """A finding as the terminal shows it, its link, and the version of Triton that was judged."""

    finding: str
    see: str
    triton: str


@dataclass(frozen=True)
class _Kept:
    fingerprint: str
    mistakes: list[Said]


def path(problem: Problem) -> Path:
    return problem.folder / "pitfalls.json"


def mistaken(problem: Problem, mistake: spec.Mistake) -> str:
    """Return the file with no comments, since one of the right line is seldom true of the wrong."""
    return _uncommented(mistake.apply(problem.solution()))


def stored(problem: Problem) -> list[Said] | None:
    """Return the kept findings, if the present grader gave them for the present mistakes."""
    with contextlib.suppress(KatasError):
        kept = documents.read(path(problem), FORMAT_VERSION, partial(documents.typed, _Kept))
        return kept.mistakes if kept.fingerprint == _fingerprint(problem) else None
    return None


def current(problem: Problem) -> list[Said]:
    """Return a finding for each known mistake: the kept ones if they are current."""
    if (kept := stored(problem)) is None:
        _log.info("Judging the mistakes of %s; `nox -s pitfalls` keeps the findings", problem.slug)
    return _judged(problem) if kept is None else kept


def refresh(problem: Problem) -> None:
    """Judge the known mistakes, and keep the findings."""
    kept = _Kept(_fingerprint(problem), _judged(problem))
    documents.write(path(problem), FORMAT_VERSION, asdict(kept))


@functools.cache
def _judge() -> str:
    return canonical.digest(meaning_of(grader.__name__), repr(_SETTINGS))


def _fingerprint(problem: Problem) -> str:
    """A finding quotes lines by number, so here the layout of a file counts."""
    sources = [mistaken(problem, mistake) for mistake in spec.load(problem.spec_path).mistakes]
    reach = Reach().add(problem.spec_path, "SPEC").add(problem.spec_path, "MISTAKES")
    return canonical.digest(_judge(), problem.slug, reach.digest(), *sources)


def _judged(problem: Problem) -> list[Said]:
    mistakes = spec.load(problem.spec_path).mistakes
    return [Said(**cached(_finding, problem, mistake)) for mistake in mistakes]


def _finding(problem: Problem, mistake: spec.Mistake) -> dict[str, str]:
    runner.preload("interpreter", "torch._dynamo")  # as a backward pass would, in each child
    errors = grader.check_source(source := mistaken(problem, mistake), problem, _SETTINGS).errors
    if not errors or errors[0].code != mistake.code or mistake.says not in errors[0].message:
        got = f"says {errors[0].code}: {errors[0].message}" if errors else "passes it"
        raise KatasError(
            f"{problem.slug}: the mistake {mistake.name!r} should be rejected as {mistake.code}, "
            f"but the grader {got}"
        )
    link = replace(errors[0], page=None).see  # and not this very pitfall
    triton = runner.Child("interpreter").call(runner.describe).triton
    return asdict(Said(errors[0].render(source, f"{problem.slug}.py"), link, triton))


def main() -> None:
    outdated = {p.slug: partial(refresh, p) for p in catalog.problems() if stored(p) is None}
    for slug, _ in runner.together("problems judged", outdated):
        print(path(catalog.find(slug)), flush=True)


if __name__ == "__main__":
    main()
