"""Follows a NaN or an infinity in the output back to the line that made it."""

import numpy as np

from triton_katas.grader.findings import Cause, Rejected
from triton_katas.grader.mismatches import Mismatch
from triton_katas.grader.session import Probe, Session
from triton_katas.interpreter.operations.origins import Birth, births

_MOST_SITES = 6


def birth(session: Session, probe: Probe, mismatch: Mismatch) -> Cause | None:
    """Return where the first wrong element that is not finite comes from, if there is one.

    Right kernels make harmless NaNs too, as in spare rows. So one line after another has its own
    replaced by a plain number, until that element is mended.
    """
    result = mismatch.result
    if not (bad := result.wrong & ~np.isfinite(result.got)).any():
        return None
    index = tuple(np.argwhere(bad)[0])
    is_nan = bool(np.isnan(result.got[index]))

    def run(healed: list[tuple[int, bool]]) -> tuple[list[Birth], bool]:
        with births(healed) as found:
            try:
                probe(session)
            except Mismatch as again:
                alike = again.has_the_output_of(mismatch)
                return found, alike and not np.isfinite(again.result.got[index])
            except Rejected:
                return found, True
        return found, False

    found = [each for each in run([])[0] if each.file == session.submission.filename]
    suspects = [each for each in found if each.is_nan == is_nan][:_MOST_SITES]
    for count, suspect in enumerate(suspects, 1):
        if not run([each.site for each in suspects[:count]])[1]:
            earlier = [each for each in found[: found.index(suspect)] if not each.is_nan]
            return Cause(suspect.line, _told(suspect, earlier[-1] if earlier else None))
    return None


def _told(birth: Birth, infinity: Birth | None) -> str:
    what = "NaN" if birth.is_nan else "infinity"
    if birth.loaded:
        return (
            f"The {what} is loaded on line {birth.line}, from `{birth.how}`, which no kernel has "
            "written: it is uninitialised, or an input's element that must not count."
        )
    told = f"The {what} is born on line {birth.line}, of {birth.how}."
    if infinity and "inf" in birth.how:
        verb = "loads an infinity from" if infinity.loaded else "makes an infinity of"
        told += f" Before that, line {infinity.line} {verb} {infinity.how}."
    return told
