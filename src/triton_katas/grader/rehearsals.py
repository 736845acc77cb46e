"""Runs a kernel that has passed once more, in the ways in which a GPU is less kind."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from triton_katas.errors import Code
from triton_katas.grader import runs, sizes
from triton_katas.grader.adapter import bare
from triton_katas.grader.causes.trials import passes
from triton_katas.grader.findings import Finding, Unchecked
from triton_katas.grader.session import Session
from triton_katas.grader.suite import Test, first_failure
from triton_katas.grader.tuning import tiles, timing_runs
from triton_katas.grader.tuning.viewpoints import viewpoints

_HEAVY = 2**19  # a trial's work, from which it waits until the lighter ones have run
_HEAVIEST = 2**23
_HEAVY_SECONDS = 6.0  # of processor time, past which a heavy trial gets only its memory checked
_LIGHT_SECONDS = 15.0  # and past which any does
_TIMED_CASES = 8


def first_surprise(session: Session, tests: Sequence[Test], explain: bool) -> Finding | None:
    """Return the first error that a rehearsal shows, and drop the warnings that prove needless."""
    if _warned(session, Code.MASKED_UNDEFINED) and _all_pass(session, tests, poison=True):
        _drop(session, Code.MASKED_UNDEFINED)
    if (race := _warned(session, Code.READ_RACE)) and not _all_pass(session, tests, reverse=True):
        _drop(session, race.code)
        message = f"{race.message}\nWith the programs in reverse order, the result is wrong."
        return replace(race, code=Code.RACE, message=message, severity="error")
    return _past_a_fixed_launch(session, explain) or _as_a_gpu_tunes(session, tests, explain)


@contextlib.contextmanager
def settled(session: Session) -> Iterator[None]:
    """Keep the launches in this block from bringing back a warning that proved needless."""
    needless = not _warned(session, Code.MASKED_UNDEFINED)
    yield
    if needless:
        _drop(session, Code.MASKED_UNDEFINED)


def _drop(session: Session, code: Code) -> None:
    session.warnings[:] = [warning for warning in session.warnings if warning.code != code]


def _warned(session: Session, code: Code) -> Finding | None:
    return next((warning for warning in session.warnings if warning.code == code), None)


def _all_pass(session: Session, tests: Sequence[Test], **settings: bool) -> bool:
    aside = replace(session)  # with warnings of its own
    return all(passes(aside, partial(test.probe, **settings)) for test in tests)


def _past_a_fixed_launch(session: Session, explain: bool) -> Finding | None:
    if session.task.spec.bare is None:
        return None
    larger = sizes.past_a_fixed_launch(session, bare.all_sizes(session))
    tests = [Test(runs.spell(at), partial(bare.at_size, sizes=at), call=dict(at)) for at in larger]
    return first_failure(replace(session), tests, explain)  # run()'s tolerance need not stretch


def _as_a_gpu_tunes(session: Session, tests: Sequence[Test], explain: bool) -> Finding | None:
    """Run every tile that a GPU could choose, and then the timing runs that come before that."""
    passed = []
    for trial in _affordable(session):
        if not passes(session, trial.probe):
            return first_failure(session, [trial.test(session)], explain, before=tests)
        passed.append(trial)
    if not session.seen.tuned_in_place:
        return None
    view = viewpoints(session)[0]
    usual = [tiles.Trial(case, view) for case in tiles.usual_cases(session) if not case.gpu_only]
    others = [trial for trial in passed if not trial.made_up]
    return timing_runs.first_harm(session, usual[:_TIMED_CASES] + others)


def _affordable(session: Session) -> Iterator[tiles.Trial]:
    """Yield the trials that there is time to run whole, and of the rest those that seem to fail."""
    began, heavy = time.process_time(), []
    for trial in tiles.trials(session):
        if trial.work > _HEAVY:
            heavy.append(trial)
        elif time.process_time() < began + _LIGHT_SECONDS or _strays(session, trial):
            yield trial
    for trial in sorted(heavy, key=lambda trial: trial.work):
        in_time = trial.work <= _HEAVIEST and time.process_time() < began + _HEAVY_SECONDS
        if in_time or _strays(session, trial):
            yield trial


def _strays(session: Session, trial: tiles.Trial) -> bool:
    session.unchecked(Unchecked("The values from some tiles that only a GPU has time for."))
    return trial.strays(session)
