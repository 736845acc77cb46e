"""Compiles the counted call to the end, for its registers and spills."""

import contextlib
from collections.abc import Iterator
from copy import deepcopy

from triton_katas.grader.adapter.replay import sizes_of
from triton_katas.grader.cost.counting import COUNTING, make_call, solution_of
from triton_katas.grader.cost.ledger import Cost, Figures
from triton_katas.grader.cost.sizings import calls_of
from triton_katas.grader.findings import LOADING, Rejected
from triton_katas.grader.session import Session
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.launching.offline import compiling
from triton_katas.submission.file import bound


def with_registers(session: Session, cost: Cost) -> Iterator[Cost]:
    """Yield the cost with the file's registers, and then with the solution's too."""
    cost = deepcopy(cost)
    case = [*calls_of(session.task.slug, session.task.spec, cost.call.dtype)][cost.call.halvings]
    with compiling(session.target, full=True, config=0) as reports, contextlib.suppress(Rejected):
        with session.running(LOADING, spoil_empty=False):
            session.submission.load()
        reports.clear()
        if cost.call.dtype and session.task.spec.bare:
            with session.running(COUNTING, spoil_empty=False, config=0):
                bound(session.lookup("run"), sizes_of(session.task.spec.bare, case.args))()
        else:
            make_call(session, case, Figures(), config=0)
    _note(cost.yours, reports)
    yield cost
    if cost.solution:
        with (
            compiling(session.target, full=True, config=0) as reports,
            contextlib.suppress(Rejected),
        ):
            make_call(solution_of(session), case, Figures(), config=0)
        _note(cost.solution, reports)
        yield cost


def _note(figures: Figures, reports: list[Compiled]) -> None:
    counted = {tally.kernel for tally in figures.tallies}
    built = [r for r in reports if r.kernel in counted and r.registers is not None]
    if not built or {report.kernel for report in built} != counted:
        return
    worst = max(built, key=lambda report: report.spills or 0)
    figures.registers = max(report.registers or 0 for report in built)
    figures.spills = worst.spills
    figures.spiller = None if worst.tuning and worst.tuning.count > 1 else worst.line
