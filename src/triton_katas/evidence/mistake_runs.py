"""Runs each known mistake's own `run()`, to go beside what the grader said of it."""

from dataclasses import dataclass
from typing import Literal

from triton_katas import interpreter, runner, spec
from triton_katas.catalog import Problem
from triton_katas.evidence import mistake_findings
from triton_katas.evidence.cache import cached
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import uncommented

Result = bool | Literal["error", "crash"]


@dataclass(frozen=True)
class Pitfall:
    """A known mistake as it really ran.

    Attributes:
        source: The mistaken file, which is `fixed` without the mistake. Neither has comments.
        said: The grader's finding.
        result: What plain `run()` returned on `ran_on`, or how it failed to.
    """

    mistake: spec.Mistake
    source: str
    fixed: str
    said: mistake_findings.Said
    result: Result
    ran_on: str


def pitfalls(problem: Problem) -> list[Pitfall]:
    """Return the problem's known mistakes, each as it ran."""
    fixed, found = uncommented(problem.solution()), []
    ran_on = runner.gpu().ran_on if runner.gpu_available() else runner.INTERPRETER
    mistakes = spec.load(problem.spec_path).mistakes
    for mistake, said in zip(mistakes, mistake_findings.current(problem), strict=True):
        source = mistake_findings.mistaken(problem, mistake)
        result = cached(_plain_run, source, ran_on)
        found.append(Pitfall(mistake, source, fixed, said, result, ran_on))
    return found


def _plain_run(source: str, ran_on: str) -> Result:
    """Call `run()` as a learner would."""
    interpreted = ran_on == runner.INTERPRETER
    runner.preload("interpreter", __name__, "torch._dynamo")  # which a backward pass imports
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
