"""Finds what spoils a finite result, where no one edit mends it: spare lanes, or lost digits.

Each suspect is changed while the failing test runs, and counts only if the first wrong element then
moves by a good part of its error. So a second bug does not hide it.
"""

import contextlib

import numpy as np

from triton_katas.grader.findings import Cause, Rejected
from triton_katas.grader.mismatches import Mismatch
from triton_katas.grader.session import Probe, Session
from triton_katas.interpreter.operations.lanes import Lanes
from triton_katas.interpreter.operations.origins import cancellations

_SHARE = 0.05  # of the error


def spare_lanes(session: Session, probe: Probe, mismatch: Mismatch) -> Cause | None:
    """Return the reduction in which lanes that a load's mask left out change the result."""
    lanes, file = Lanes(), session.submission.filename
    with lanes.recording(), contextlib.suppress(Rejected):
        probe(session)
    for load in (place for place in lanes.loads if place[0] == file):
        with lanes.following(load) as entries, contextlib.suppress(Rejected):
            probe(session)
        for entry in (each for each in entries.values() if each.place[0] == file):
            with lanes.blanking(entry):
                if _moves(session, probe, mismatch):
                    return Cause(
                        entry.place[1],
                        f"Lanes that the mask of the load on line {load[1]} leaves out enter the "
                        f"`tl.{entry.kind}` on line {entry.place[1]}, where one holds "
                        f"{entry.value:.4g}, and change the result. Blank them with `tl.where`.",
                    )
    return None


def lost_digits(session: Session, probe: Probe, mismatch: Mismatch) -> Cause | None:
    """Return the subtraction at which one rounding is enough to explain the error."""
    with cancellations() as found, contextlib.suppress(Rejected):
        probe(session)
    for (file, line), how in found.items():
        with cancellations(nudged=line):
            if file == session.submission.filename and _moves(session, probe, mismatch):
                return Cause(
                    line,
                    f"Line {line} works out {how}, which cancels nearly all of float32's digits. "
                    "One rounding there moves the result by a good part of its error.",
                )
    return None


def _moves(session: Session, probe: Probe, mismatch: Mismatch) -> bool:
    """Return whether the first wrong element is now right, or at least another number."""
    before, index = mismatch.result, mismatch.index
    try:
        probe(session)
    except Mismatch as again:
        if not again.has_the_output_of(mismatch):
            return False
        with np.errstate(all="ignore"):
            error = abs(before.got[index] - before.want[index])
            moved = abs(again.result.got[index] - before.got[index])
        return bool(
            not again.result.wrong[index] or moved > max(_SHARE * error, before.bound[index])
        )
    except Rejected:
        return False
    return True
