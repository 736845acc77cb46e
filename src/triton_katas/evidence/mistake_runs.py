"""Runs each known mistake: through the grader, and through its own `run()`."""

from dataclasses import dataclass, replace
from typing import Literal

from triton_katas import grader, interpreter, runner, spec
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.evidence.cache import cached
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import uncommented

_SEARCH = 4.0  # seconds: many of these take more than one edit, and the page gives the fix anyway
Result = bool | Literal["error", "crash"]


@dataclass(frozen=True)
class Pitfall:
    """A known mistake as it really ran.

    Attributes:
        source: The mistaken file, which is `fixed` without the mistake. Neither has comments,
            since one that is true of the solution's line is seldom true of the mistaken one.
        finding: What the grader said, as the terminal shows it, and `see` its link.
        result: What plain `run()` returned on `ran_on`, or how it failed to.
    """

    mistake: spec.Mistake
    source: str
    fixed: str
    finding: str
    see: str
    result: Result
    ran_on: str


def pitfalls(problem: Problem) -> list[Pitfall]:
    """Return the problem's known mistakes, each as it ran."""
    solution, found = problem.solution(), []
    fixed = uncommented(solution)
    ran_on = runner.gpu().ran_on if runner.gpu_available() else runner.INTERPRETER
    for mistake in spec.load(problem.spec_path).mistakes:
        source = uncommented(mistake.apply(solution))
        finding, see = cached(_finding, problem, mistake, source)
        result = cached(_plain_run, source, ran_on)
        found.append(Pitfall(mistake, source, fixed, finding, see, result, ran_on))
    return found


def _finding(problem: Problem, mistake: spec.Mistake, source: str) -> tuple[str, str]:
    runner.preload("interpreter", "torch._dynamo")  # as a backward pass would, in each child
    settings = grader.Settings(runner.PATIENT.seconds, gpu=False, run_first=False, search=_SEARCH)
    if not mistake.says:  # or those words may be the search's own
        settings = replace(settings, fixed=uncommented(problem.solution()))
    errors = grader.check_source(source, problem, settings).errors
    if not errors or errors[0].code != mistake.code or mistake.says not in errors[0].message:
        got = f"says {errors[0].code}: {errors[0].message}" if errors else "passes it"
        raise KatasError(
            f"{problem.slug}: the mistake {mistake.name!r} should be rejected as {mistake.code}, "
            f"but the grader {got}"
        )
    link = replace(errors[0], page=None).see  # and not this very pitfall
    return errors[0].render(source, f"{problem.slug}.py"), link


def _plain_run(source: str, ran_on: str) -> Result:
    """Call `run()` as a learner would."""
    interpreted = ran_on == runner.INTERPRETER
    runner.preload("interpreter", __name__)
    failure = "a known mistake's run() did not end"
    child = runner.Child("interpreter" if interpreted else "gpu", failure, runner.PATIENT)
    try:
        result = child.call(_call_run, source, repaired=interpreted)
        if result is None:  # our memory checks stopped it, where Triton's own interpreter goes on
            result = child.call(_call_run, source, repaired=False)
        return bool(result)
    except runner.CallFailed as failed:
        if failed.ending not in (runner.Ending.RAISED, runner.Ending.CRASHED):
            raise
        return "error" if failed.ending is runner.Ending.RAISED else "crash"


def _call_run(source: str, repaired: bool) -> bool | None:
    import torch

    if repaired:
        interpreter.install()
    submission = Submission(source, "<mistake>")
    submission.load()
    torch.manual_seed(0)
    try:
        return bool(submission.module.run())
    except interpreter.Fault:
        return None
