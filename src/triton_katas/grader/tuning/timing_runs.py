"""Checks that the autotuner's timing runs leave the real launch what it was meant to get."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from triton_katas.errors import Code
from triton_katas.grader import runs
from triton_katas.grader.causes.trials import passes
from triton_katas.grader.findings import Finding
from triton_katas.grader.session import Session
from triton_katas.grader.tuning import surveys
from triton_katas.grader.tuning.tiles import Trial
from triton_katas.interpreter import Launch
from triton_katas.spec import Array
from triton_katas.spec.tensors import to_numpy
from triton_katas.submission.syntax import called

_Start = tuple[Launch, dict[str, Array]]  # a tuned launch, and what its tensors held before it


@dataclass(frozen=True)
class _Harm:
    """What tuning does to one launch's tensors, by the kernel's names for them."""

    launch: Launch
    updated: list[str]  # those that the kernel changes in a way that depends on what they held
    wiped: list[str]  # those that reach the real launch as zeros
    from_zero: bool  # whether the updated ones are sums that begin at zero


def first_harm(session: Session, trials: Sequence[Trial]) -> Finding | None:
    """Return the finding for the first trial that passes only without the timing runs."""
    for trial in trials:
        if _passes(session, trial, tuning_runs=True) or not _passes(session, trial):
            continue
        with trial.viewpoint.taken(session) as viewed:
            return _described(session, _harm(viewed, trial))
    return None


def _passes(session: Session, trial: Trial, tuning_runs: bool = False) -> bool:
    if not session.bare:
        return passes(session, partial(trial.probe, tuning_runs=tuning_runs))
    # Only run() knows whether it warms the kernel up and then begins afresh.
    ran = runs.Ran()

    def call(session: Session) -> None:
        nonlocal ran
        with trial.viewpoint.taken(session) as viewed:
            sizes = surveys.run_sizes(session, trial.case)
            ran = runs.call_run(viewed, sizes, config=trial.config, tuning_runs=tuning_runs)

    return passes(session, call) and bool(ran.answer)


def _harm(session: Session, trial: Trial) -> _Harm | None:
    """Compare what each tuned launch begins with, with the timing runs and without."""
    pairs = zip(_starts(session, trial, False), _starts(session, trial, True), strict=False)
    for (launch, meant), (_, got) in pairs:
        tensors = launch.tensors
        read = [name for name, region in tensors.items() if region.loads or region.atomics]
        changed = [n for n in read if not np.array_equal(meant[n], got[n], equal_nan=True)]
        if changed:
            updated = [name for name, region in tensors.items() if region.accumulates]
            from_zero = all(tensors[name].atomics and not meant[name].any() for name in updated)
            return _Harm(launch, updated, [n for n in changed if not got[n].any()], from_zero)
    return None


def _starts(session: Session, trial: Trial, tuning_runs: bool) -> list[_Start]:
    found: list[_Start] = []

    def note(launch: Launch) -> None:
        if launch.tuning:
            found.append((launch, {n: to_numpy(r.tensor) for n, r in launch.tensors.items()}))

    settings = {"before": note, "config": trial.config, "tuning_runs": tuning_runs}
    surveys.call(session, trial.case, hollow=False, **settings)
    return found


def _described(session: Session, harm: _Harm | None) -> Finding:
    if harm is None:
        message = (
            "the result is wrong once the autotuner has made its timing runs, and right without "
            "them.\nName each tensor that the kernel writes in `restore_value`."
        )
        return Finding(Code.AUTOTUNE_ATOMICS, message, _decorator(session, session.task.kernel))
    launch, line = harm.launch, _decorator(session, harm.launch.kernel)
    assert launch.tuning is not None
    restore = f"restore_value={harm.updated}"
    if harm.wiped:
        what = (
            f"the autotuner zeroes {_listed(harm.wiped)} before the real launch as well as before "
            "each timing run, so on a GPU the values are lost."
        )
        advice = f"Take {_listed(harm.wiped)} out of `reset_to_zero`"
        advice += f", and give `triton.autotune` {restore}." if harm.updated else "."
    elif harm.updated and harm.from_zero:
        what = (
            f"the kernel adds into {_listed(harm.updated)}, and the autotuner runs it many times "
            "before the real launch, so on a GPU the sums pile up."
        )
        advice = f"Give `triton.autotune` reset_to_zero={harm.updated}."
        adds = int(launch.tensors[harm.updated[0]].history.line.max())
        line = session.own(launch.file, adds)
    else:
        what = (
            f"the kernel updates {_listed(harm.updated)} in place, and the autotuner runs it many "
            "times before the real launch, so on a GPU the update is applied many times."
        )
        advice = f"Give `triton.autotune` {restore}."
    if launch.tuning.hooked and not (launch.tuning.protected and harm.wiped):
        what = "the hooks do not leave the real launch its tensors as they were before tuning."
        advice = (
            f"Remove the `pre_hook` and any `post_hook`, and give `triton.autotune` {restore}. "
            "The tuner's own `pre_hook` replaces `reset_to_zero` and `restore_value`, and is "
            "called once more before the real launch."
        )
    return Finding(Code.AUTOTUNE_ATOMICS, f"{what}\n{advice}", line or session.launch_line(launch))


def _decorator(session: Session, kernel: str) -> int | None:
    function = session.submission.functions.get(kernel)
    decorators = function.decorator_list if function else ()
    return next((item.lineno for item in decorators if called(item) == "autotune"), None)


def _listed(names: list[str]) -> str:
    *others, last = [f"`{name}`" for name in names] or ["its tensors"]
    return f"{', '.join(others)} and {last}" if others else last
