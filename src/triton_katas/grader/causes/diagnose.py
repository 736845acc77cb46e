"""Names the likely cause of a failure, where an experiment supports one."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from triton_katas.errors import Code
from triton_katas.grader.causes import bad_values, elements, leaks, lookalikes, repairs, tails
from triton_katas.grader.causes.scopes import survey
from triton_katas.grader.causes.trials import CONFIRM_SECONDS, TooSlow, Trials, limited, narrowed
from triton_katas.grader.findings import LOADING, Cause, Finding, OutOfTime, Rejected
from triton_katas.grader.mismatches import Mismatch
from triton_katas.grader.session import Probe, Session
from triton_katas.interpreter import MemoryFault
from triton_katas.spec import Case

_LEAST_SHARE = 0.15  # of `Session.search`, however long the cases before have taken
_FOR_A_BETTER = 0.4  # of it too, after a repair that may only hide the bug
_SURVEYED = 8  # tests that passed: later ones are slow
_AT_A_BIRTH = 40  # edits
_COMPILING = 3.0  # seconds for the step that follows a compile error
EXPLAINED = (
    Code.CRASH,
    Code.COMPILE_ERROR,
    Code.WRONG_VALUES,
    Code.WRONG_GRADIENT,
    Code.WRONG_SHAPE,
    Code.UNWRITTEN_OUTPUT,
    Code.INPUT_CHANGED,
    Code.OUT_OF_BOUNDS,
    Code.RACE,
)


@dataclass(frozen=True)
class Failure:
    """A test that failed.

    Attributes:
        case: Its case, where the file is judged through its launcher.
        passed: The tests before it, and `later` those after it.
    """

    rejected: Rejected
    probe: Probe
    case: Case | None
    passed: Sequence[Probe]
    later: Sequence[Probe]


def explain(session: Session, failure: Failure) -> Finding:
    """Return the finding with what the experiments show. At the time limit they just stop."""
    session.progress("while looking for the cause")
    session = replace(session, progress=lambda what: None)
    rejected, cause, end = failure.rejected, None, _end(session, failure)

    def share(part: float) -> contextlib.AbstractContextManager[None]:
        return _within(max(part * (end - time.process_time()), CONFIRM_SECONDS / 2))

    with contextlib.suppress(OutOfTime):
        if isinstance(rejected, Mismatch):
            with share(0.5):
                cause = bad_values.birth(session, failure.probe, rejected)
            with share(0.5):
                _recognise(session, failure, rejected)
        if repair := _repair(session, failure, cause, end):
            cause = Cause(repair.line, f"{cause.text}\n{repair.text}") if cause else repair
        if cause is None:
            with _within(end + CONFIRM_SECONDS - time.process_time()):
                cause = _leak(session, failure)
        if cause is None:
            with _within(CONFIRM_SECONDS / 2):
                _without_a_cause(session, failure)
    if failure.case and failure.case.advisory:  # judging goes on
        with session.running(LOADING, spoil_empty=False):
            session.submission.load()  # since a trial's custom operators have replaced the file's
    return rejected.finding.blaming(cause)


def _end(session: Session, failure: Failure) -> float:
    """Return the processor time at which the search stops."""
    least = time.process_time() + session.search * _LEAST_SHARE
    if failure.case and failure.case.advisory:
        return least + session.search * _LEAST_SHARE
    compiling = _COMPILING * (failure.rejected.finding.code == Code.COMPILE_ERROR)
    return max(least, session.began + session.search - compiling)


@contextlib.contextmanager
def _within(seconds: float) -> Iterator[None]:
    with contextlib.suppress(TooSlow), limited(seconds):
        yield


def _recognise(session: Session, failure: Failure, mismatch: Mismatch) -> None:
    case, passed = mismatch.case, failure.passed if failure.case else ()
    if case and (mistake := lookalikes.known_mistake(session, case, mismatch, passed)):
        mismatch.add(f'That is the very output of a known mistake: "{mistake.name}".')
        page = f"problems/{session.task.slug}/#{mistake.anchor}"
        mismatch.finding = replace(mismatch.finding, page=page)


def _repair(session: Session, failure: Failure, birth: Cause | None, end: float) -> Cause | None:
    if time.process_time() >= end:  # a browser has no timer that would stop the survey
        return None
    rejected, probe, usual, edits = failure.rejected, failure.probe, math.inf, []
    with _within(end - time.process_time()):
        passing = survey(session, *failure.passed[:_SURVEYED][-2:]) if failure.passed else {}
        began, failing = time.process_time(), survey(session, probe)
        if isinstance(rejected, Mismatch) and rejected.finding.code != Code.UNWRITTEN_OUTPUT:
            usual, probe = time.process_time() - began, narrowed(session, probe, rejected)
        edits = repairs.candidates(
            session.submission, rejected.finding, failing, passing, failure.case
        )
    if birth:  # of two repairs, the one where the bad value is born explains more
        there = [edit for edit in edits if edit.line == birth.line][:_AT_A_BIRTH]
        edits = [*there, *edits]
    trials = Trials(session, probe, failure.passed, failure.later, usual)
    found = None
    for edit in edits:
        if time.process_time() > end:
            break
        if trials.mends(edit, end + CONFIRM_SECONDS):
            if not trials.hides(edit, end + CONFIRM_SECONDS):
                found = edit
                break
            found, end = (
                found or edit,
                min(end, time.process_time() + _FOR_A_BETTER * session.search),
            )
    if found is None:
        return None
    return Cause(found.line, f"Likely cause: {found.says}. With that change the case passes.")


def _leak(session: Session, failure: Failure) -> Cause | None:
    rejected = failure.rejected
    if not isinstance(rejected, Mismatch) or rejected.finding.code == Code.UNWRITTEN_OUTPUT:
        return None
    experiments = (leaks.spare_lanes, leaks.lost_digits)
    return next(
        filter(None, (each(session, failure.probe, rejected) for each in experiments)), None
    )


def _without_a_cause(session: Session, failure: Failure) -> None:
    rejected = failure.rejected
    if isinstance(fault := rejected.__cause__, MemoryFault):
        if cause := tails.unmasked(session.submission.tree, fault):
            rejected.add(f"Likely cause: {cause}.")
    elif isinstance(rejected, Mismatch) and rejected.finding.code != Code.UNWRITTEN_OUTPUT:
        line = rejected.finding.line
        rejected.add(f"No edit that was tried mends it. Line {line} is only where it was written.")
        if rejected.case and (inputs := list(elements.inputs_at(session, rejected.case, rejected))):
            rejected.add("That element is made of:", *inputs)
