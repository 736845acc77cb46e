"""Counts what the file of a "Make it cheaper" drill costs, beside its par."""

from functools import partial

from triton_katas import runner
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.evidence.cache import cached
from triton_katas.grader import jobs
from triton_katas.grader.cost.ledger import Cost
from triton_katas.grader.steps import emitted
from triton_katas.interpreter import DEFAULT_TARGET
from triton_katas.submission.drills import Drill
from triton_katas.submission.file import Submission


def table(problem: Problem, drill: Drill) -> tuple[str, list[list[str]]]:
    """Return the call, as Markdown, and each count that has a par: label, figure and par."""
    call, rows = cached(_table, problem, drill)
    return call, rows


def _table(problem: Problem, drill: Drill) -> tuple[str, list[tuple[str, str, str]]]:
    file = Submission(drill.source(), f"<{drill.name}>")
    job = partial(jobs.count_cost, file, problem, DEFAULT_TARGET)
    if not (costs := emitted(job, Cost, "interpreter", runner.PATIENT)):
        raise KatasError(f"the cost of the drill {drill.name} could not be counted")
    cost = costs[0].with_par(drill.par)
    if None in cost.par.values():
        job = partial(jobs.count_registers, file, problem, cost)
        cost = [cost, *emitted(job, Cost, "compiler", runner.PATIENT)][-1].with_par(drill.par)
    if not cost.over_par():
        raise KatasError(f"the drill {drill.name} meets its par before it is mended")
    rows = [(label, yours, par) for label, yours, par, _ in cost.rows() if par]
    return f"`{cost.call.name}`, on {cost.target}", rows
