"""Has the grader judge mutants of the solutions and the right samples, and keeps the outcomes."""

import inspect
import itertools
import random
import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from triton_katas import catalog, grader, interpreter, runner
from triton_katas.catalog import Problem
from triton_katas.errors import Code
from triton_katas.evidence.cache import imports_of
from triton_katas.evidence.mutants.slips import Slip, slips
from triton_katas.grader import check
from triton_katas.records import canonical, documents
from triton_katas.submission.file import Submission

FORMAT_VERSION = 1
_SETTINGS = grader.Settings(timeout=120, gpu=False, cost=False)
_OTHER_SIZES = 6
_WRONG_NUMBERS = (Code.WRONG_VALUES, Code.WRONG_GRADIENT)

Fate = Literal["caught", "warned", "unjudged", "escaped", "harmless"]
"""`escaped` and `harmless` both passed in silence: the first is wrong at some other size."""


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
        return self.blamed in self.lines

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
    files = imports_of(Path(check.__file__))[0]
    return canonical.digest(*(canonical.of_tree(canonical.parse(file)) for file in files))


def right_files() -> dict[str, str]:
    """Return the text of each exercise's solution and each right sample, by name."""
    samples = sorted((catalog.root() / "tests/grader/samples/right").glob("*.py"))
    found = {problem.slug: problem.solution() for problem in catalog.exercises()}
    return found | {sample.stem: sample.read_text("utf-8") for sample in samples}


def take(files: dict[str, str], seed: int, each: int) -> Census:
    """Judge `each` mutants of each file."""
    problems = {name: catalog.find(name.partition("__")[0]) for name in files}
    originals = {n: partial(grader.check_source, files[n], problems[n], _SETTINGS) for n in files}
    usual = dict(runner.together("right files judged", originals))
    jobs = {
        (name, number): partial(_outcome, name, problems[name], files[name], slip, usual[name])
        for name in files
        for number, slip in enumerate(itertools.islice(slips(files[name], f"{seed} {name}"), each))
    }
    found = dict(runner.together("mutants judged", jobs))
    environment = runner.Child("interpreter").call(runner.describe)
    return Census(seed, fingerprint(), environment, runner.cores(), [found[key] for key in jobs])


def _outcome(name: str, problem: Problem, right: str, slip: Slip, usual: grader.Verdict) -> Outcome:
    assert usual.passed, f"{name} does not pass as it is: {usual.errors}"
    began = time.monotonic()
    verdict = grader.check_source(slip.source, problem, _SETTINGS)
    seconds, error = round(time.monotonic() - began, 1), next(iter(verdict.errors), None)
    fate: Fate
    if error:
        fate = "caught" if verdict.status == 1 else "unjudged"
    elif {each.code for each in verdict.findings} - {each.code for each in usual.findings}:
        fate = "warned"
    else:
        child = runner.Child("interpreter", f"a mutant of {name} did not end", runner.PATIENT)
        fate = "escaped" if child.call(_differs, right, slip.source) else "harmless"
    code, line = (error.code.value, error.line) if error else (None, None)
    return Outcome(name, slip.kind, [*slip.lines], slip.old, slip.new, fate, code, line, seconds)


def _differs(right: str, mutant: str) -> bool:
    """Return whether `run()` tells the two apart at sizes that the grader did not choose."""
    import torch

    interpreter.pretend_cuda()
    files = Submission(right, "<right>"), Submission(mutant, "<mutant>")
    for file in files:
        file.load()
    known, rng = inspect.signature(files[0].module.run).parameters.values(), random.Random(0)
    defaults = {each.name: each.default for each in known if type(each.default) is int}

    def passes(file: Submission, sizes: dict[str, int]) -> bool:
        torch.manual_seed(0)
        try:
            with interpreter.watch():
                return bool(file.module.run(**sizes))
        except (Exception, interpreter.Fault):
            return False

    for _ in range(_OTHER_SIZES):
        some = (
            name for name in defaults if rng.random() < 0.7
        )  # a size may have to divide another
        sizes = {name: rng.randint(1, 2 * defaults[name] or 1) for name in some}
        if not passes(files[1], sizes) and passes(files[0], sizes):
            return True
    return False
