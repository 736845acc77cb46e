"""Has the grader judge mutants of the solutions and the right samples, and keeps the outcomes."""

import inspect
import itertools
import random
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from triton_katas import catalog, grader, interpreter, runner
from triton_katas.catalog import Problem
from triton_katas.errors import Code
from triton_katas.evidence.cache import meaning_of
from triton_katas.evidence.mutants.slips import Slip, slips
from triton_katas.records import documents
from triton_katas.submission.file import Submission

FORMAT_VERSION = 1
_SETTINGS = grader.Settings(timeout=600, gpu=False, cost=False)
SECONDS = 25.0
_SLOWER = 1.5  # times its original's whole check, which one step of a mutant's may take
_OTHER_SIZES = 6
_RUN_SECONDS = 2.0  # of processor time; a size at which the original takes longer is passed over
_WRONG_NUMBERS = (Code.WRONG_VALUES, Code.WRONG_GRADIENT)

Fate = Literal["caught", "warned", "unjudged", "stopped", "escaped", "harmless", "unproven"]
"""`stopped` ran into the time limit. The last three passed in silence: `escaped` is wrong at some
other size, and `unproven` could differ only at sizes too large to try, or was not tried in time."""


@dataclass(frozen=True)
class Outcome:
    """One mutant of the file called `name`. `blamed` is the line of its first error."""

    name: str
    kind: str
    lines: list[int]
    old: str
    new: str
    fate: Fate
    code: str | None
    blamed: int | None
    seconds: float

    @property
    def located(self) -> bool:
        return self.fate == "caught" and self.blamed in self.lines

    @property
    def wrong_numbers(self) -> bool:
        return self.code in _WRONG_NUMBERS


@dataclass(frozen=True)
class Census:
    """One run. `grader` is the fingerprint of the code that judged."""

    seed: int
    grader: str
    environment: runner.Environment
    cores: int
    outcomes: list[Outcome]


def path() -> Path:
    return catalog.root() / "docs/reference/mutants.json"


def stored() -> Census:
    return documents.read(path(), FORMAT_VERSION, partial(documents.typed, Census))


def save(census: Census, to: Path) -> None:
    documents.write(to, FORMAT_VERSION, asdict(census))


def fingerprint() -> str:
    """Return a digest of the grader's code, without its comments and layout."""
    return meaning_of(grader.__name__)


def right_files() -> dict[str, str]:
    """Return the text of each exercise's solution and each right sample, by name."""
    samples = sorted((catalog.root() / "tests/grader/samples/right").glob("*.py"))
    found = {problem.slug: problem.solution() for problem in catalog.exercises()}
    return found | {sample.stem: sample.read_text("utf-8") for sample in samples}


def take(files: dict[str, str], seed: int, each: int, seconds: float = SECONDS) -> Census:
    """Judge `each` mutants of each file, the slowest files first.

    Each step of a mutant's check may take `seconds`, or longer if the file's own check is slow.
    """
    problems = {name: catalog.find(name.partition("__")[0]) for name in files}
    longest_first = sorted(files, key=lambda name: -len(files[name]))
    originals = {
        name: partial(_original, name, problems[name], files[name]) for name in longest_first
    }
    usual = dict(runner.together("right files judged", originals))
    jobs = {
        (name, number): partial(_outcome, usual[name], slip, seconds)
        for name in sorted(files, key=lambda name: -usual[name].seconds)
        for number, slip in enumerate(itertools.islice(slips(files[name], f"{seed} {name}"), each))
    }
    found = dict(runner.together("mutants judged", jobs))
    environment = runner.Child("interpreter").call(runner.describe)
    return Census(
        seed, fingerprint(), environment, runner.cores(), [found[k] for k in sorted(jobs)]
    )


@dataclass(frozen=True)
class _Original:
    """A right file, the warnings that it gets as it is, and how long its check takes."""

    name: str
    problem: Problem
    source: str
    warnings: set[Code]
    seconds: float


def _original(name: str, problem: Problem, source: str) -> _Original:
    began = time.monotonic()
    verdict = grader.check_source(source, problem, _SETTINGS)
    assert verdict.passed, f"{name} does not pass as it is: {verdict.errors}"
    warnings = {finding.code for finding in verdict.findings}
    return _Original(name, problem, source, warnings, time.monotonic() - began)


def _outcome(right: _Original, slip: Slip, limit: float) -> Outcome:
    began = time.monotonic()
    settings = replace(_SETTINGS, timeout=max(limit, _SLOWER * right.seconds), later=1)
    verdict = grader.check_source(slip.source, right.problem, settings)
    seconds, error = round(time.monotonic() - began, 1), next(iter(verdict.errors), None)
    fate: Fate
    if error and error.code == Code.TIMEOUT:
        fate = "stopped"
    elif error:
        fate = "caught" if verdict.status == 1 else "unjudged"
    elif {each.code for each in verdict.findings} - right.warnings:
        fate = "warned"
    else:
        fate = _survivor(right.source, slip, limit)
    code, line = (error.code.value, error.line) if error else (None, None)
    lines = [*slip.lines]
    return Outcome(right.name, slip.kind, lines, slip.old, slip.new, fate, code, line, seconds)


def _survivor(right: str, slip: Slip, seconds: float) -> Fate:
    try:
        child = runner.Child("interpreter", limits=runner.Limits(seconds))
        if child.call(_differs, right, slip.source):
            return "escaped"
    except runner.CallFailed:
        return "unproven"
    return "unproven" if "int64" in slip.old else "harmless"


def _differs(right: str, mutant: str) -> bool:
    """Return whether `run()` tells the two apart at sizes that the grader did not choose."""
    import torch

    from triton_katas.grader.causes.trials import TooSlow, limited

    interpreter.pretend_cuda()
    files = Submission(right, "<right>"), Submission(mutant, "<mutant>")
    files[0].load()
    known, rng = inspect.signature(files[0].module.run).parameters.values(), random.Random(0)
    defaults = {each.name: each.default for each in known if type(each.default) is int}

    def passes(file: Submission, sizes: dict[str, int], seconds: float) -> bool:
        torch.manual_seed(0)
        try:
            with limited(seconds), interpreter.watch():
                file.load()  # anew, since the other file has replaced its custom operators
                return bool(file.module.run(**sizes))
        except (Exception, interpreter.Fault, TooSlow):
            return False

    for _ in range(_OTHER_SIZES):
        some = [name for name in defaults if rng.random() < 0.7]  # one may have to divide another
        sizes = {name: rng.randint(1, 2 * defaults[name] or 1) for name in some}
        if passes(files[0], sizes, _RUN_SECONDS) and not passes(files[1], sizes, 5 * _RUN_SECONDS):
            return True
    return False
