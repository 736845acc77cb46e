"""Recognises one of the page's known mistakes by the wrong output that it gives."""

from collections.abc import Sequence

import numpy as np

from triton_katas.grader.cases import run_case
from triton_katas.grader.causes.copies import loaded
from triton_katas.grader.causes.trials import passes
from triton_katas.grader.findings import Rejected
from triton_katas.grader.mismatches import Mismatch
from triton_katas.grader.session import Probe, Session
from triton_katas.spec import Case
from triton_katas.spec.mistakes import Mistake


def known_mistake(
    session: Session, case: Case, mismatch: Mismatch, passed: Sequence[Probe]
) -> Mistake | None:
    """Return the one known mistake that is wrong in just this way, and right where the file is."""
    found = []
    for mistake in session.task.mistakes:
        if mistake.code != mismatch.finding.code:
            continue
        try:
            run_case(trial := loaded(session, mistake.apply(session.task.solution)), case)
        except Mismatch as theirs:
            if _alike(mismatch, theirs) and all(passes(trial, probe) for probe in passed):
                found.append(mistake)
        except Rejected:
            continue
    return found[0] if len(found) == 1 else None


def _alike(ours: Mismatch, theirs: Mismatch) -> bool:
    mine, other = ours.result, theirs.result
    if not ours.has_the_output_of(theirs):
        return False
    with np.errstate(all="ignore"):
        error = np.nan_to_num(np.abs(other.got - other.want), posinf=0)
        close = np.isclose(mine.got, other.got, 0, 0.01 * error + 2 * other.bound, equal_nan=True)
    return bool(close.all() and (mine.wrong & other.wrong).any())
