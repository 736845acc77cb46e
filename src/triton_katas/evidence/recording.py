"""Makes GPU records: every case through the grader, then the timings."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from triton_katas import grader, records
from triton_katas.bench import measurements, schedule
from triton_katas.bench.measurements import Measurement
from triton_katas.bench.results import Report, Role
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.grader.verification import GpuFull
from triton_katas.records import CaseResult
from triton_katas.records.fingerprints import of_cases, of_timings
from triton_katas.runner.devices import Environment
from triton_katas.submission.file import describe

_Verified = tuple[Environment, list[CaseResult]]
_OURS: tuple[Role, ...] = ("ours", "step")  # a record is complete once these are timed
_RETRY_WIDTHS = (4, 1)  # how many run at once, on each further try


@dataclass(frozen=True)
class Recorded:
    """How the recording of one problem went."""

    problem: Problem
    path: Path | None = None  # the record that was written, if the cases could be run at all
    cases: int = 0  # how many cases it holds
    report: Report | None = None
    failures: Sequence[str] = ()  # a line for each thing that keeps the record from being complete


@dataclass
class _Pending:
    """One problem's run. With `kept` timings, which are still current, nothing is timed."""

    problem: Problem
    cases: str
    timings: str
    kept: Measurement | None
    children: int
    verified: Future[_Verified] = field(init=False)
    timed: Future[Report] = field(init=False)


def is_outdated(problem: Problem, gpu: str) -> bool:
    """Return whether this GPU lacks a current record, with every case passed and workload timed."""
    with contextlib.suppress(KatasError):  # recording replaces a damaged record
        passed = records.status(records.load(problem, gpu)) is records.Status.PASSED
        return not (passed and _usable_timings(problem, gpu))
    return True


def _usable_timings(problem: Problem, gpu: str) -> Measurement | None:
    with contextlib.suppress(KatasError):
        found = measurements.stored(problem, gpu)
        return next((m for m in found if m.current and not m.report.failures(*_OURS)), None)
    return None


def record(
    problems: Sequence[Problem],
    machine: schedule.Machine,
    progress: Callable[[str], None],
    *,
    afresh: bool,
) -> Iterator[Recorded]:
    """Record these problems, and yield each as soon as it is saved or has failed.

    Timings that are still current are kept, unless `afresh`.
    """
    waiting = []
    for problem in problems:
        try:
            kept = None if afresh else _usable_timings(problem, machine.environment.ran_on)
            children = len(schedule.shares(problem, machine.workers))
            prints = of_cases(problem), of_timings(problem)
            waiting.append(_Pending(problem, *prints, kept, children))
        except Exception as error:  # a spec is code, and may raise anything
            yield Recorded(problem, failures=[f"it could not be loaded: {_words(error)}"])
    # Long solutions compile longest, so they start first.
    waiting.sort(key=lambda item: -item.problem.solution_path.stat().st_size)
    while waiting:
        count = fitting([item.children for item in waiting], machine.seats)
        batch, waiting = waiting[:count], waiting[count:]
        yield from _wave(batch, machine.workers, progress)


def fitting(sizes: Sequence[int], room: int) -> int:
    """Return how many of these, from the first on, fit in `room`; at least one."""
    return max(1, sum(sum(sizes[: index + 1]) <= room for index in range(len(sizes))))


def _wave(
    pending: Sequence[_Pending], workers: int, progress: Callable[[str], None]
) -> Iterator[Recorded]:
    with schedule.wave(workers) as wave:
        progress(f"Checking and compiling {len(pending)}, up to {workers} at a time")
        for item in pending:
            item.verified = wave.share(functools.partial(grader.verify, item.problem))
            item.timed = Future() if item.kept else wave.time(item.problem)
            if item.kept:
                item.timed.set_result(item.kept.report)
        wave.settle()
        for width in _RETRY_WIDTHS:  # no other failure earns a second try, which could hide a race
            starved = [item for item in pending if isinstance(item.verified.exception(), GpuFull)]
            for start in range(0, len(starved), width):
                again = starved[start : start + width]
                slugs = ", ".join(item.problem.slug for item in again)
                progress(f"The GPU's memory ran out, so checking again: {slugs}")
                for item in again:
                    item.verified = wave.share(functools.partial(grader.verify, item.problem))
                wave.settle()
        progress("Timing, one at a time")
        wave.begin()
        by_future = {item.timed: item for item in pending}
        for future in as_completed(by_future):
            yield _save(by_future[future])


def _save(item: _Pending) -> Recorded:
    if error := item.verified.exception():
        return Recorded(item.problem, failures=[f"its cases could not be run: {_words(error)}"])
    ran, results = item.verified.result()
    failures = [f"case {result.name}: {result.detail}" for result in results if not result.passed]
    if not results:
        failures.append("it has no cases")
    if error := item.timed.exception():
        report = None
        failures.append(_words(error))
    else:
        report = item.timed.result()
        failures += report.failures(*_OURS)
    when = item.kept.environment if item.kept else ran
    timed = records.Timed(item.timings, when.torch, when.triton, when.date) if report else None
    try:
        path = records.save(
            item.problem,
            gpu=ran.ran_on,
            torch=ran.torch,
            triton=ran.triton,
            date=ran.date,
            fingerprint=item.cases,
            results=results,
            bench=report.to_json() if report else None,
            timed=timed,
        )
    except KatasError as error:
        return Recorded(item.problem, failures=[*failures, f"its record was not saved: {error}"])
    return Recorded(item.problem, path, len(results), report, failures)


def _words(error: BaseException) -> str:
    return str(error) if isinstance(error, KatasError) else describe(error)
