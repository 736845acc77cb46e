"""Makes GPU records: every case through the grader, then the timings."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from pathlib import Path

from triton_katas import grader, records
from triton_katas.bench import measurements, schedule
from triton_katas.bench.results import Report
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.fingerprint import fingerprint
from triton_katas.records import CaseResult
from triton_katas.runner.devices import Environment

_Verified = tuple[Environment, list[CaseResult]]
_RETRY_WIDTHS = (4, 1)  # how many run at once, on each further try


@dataclass(frozen=True)
class Recorded:
    """How the recording of one problem went.

    Attributes:
        path: The record that was written, if the cases could be run at all.
        cases: How many cases it holds.
        failures: A line for each thing that keeps the record from being complete.
    """

    problem: Problem
    path: Path | None = None
    cases: int = 0
    report: Report | None = None
    failures: Sequence[str] = ()


@dataclass
class _Pending:
    problem: Problem
    fingerprint: str
    verified: Future[_Verified]
    timed: Future[Report]


def is_outdated(problem: Problem, gpu: str) -> bool:
    """Return whether this GPU lacks a current record, with every case passed and workload timed."""
    try:
        verified = any(record.verified for record in records.load(problem) if record.gpu == gpu)
        timings = [each for each in measurements.stored(problem) if each.environment.ran_on == gpu]
    except KatasError:  # recording replaces a damaged record
        return True
    return not (verified and timings) or bool(timings[0].report.failures("ours"))


def record(
    problems: Sequence[Problem], machine: schedule.Machine, progress: Callable[[str], None]
) -> Iterator[Recorded]:
    """Record these problems, and yield each as soon as it is saved or has failed."""
    waiting = []
    for problem in problems:
        try:
            children = len(schedule.shares(problem, machine.workers))
            waiting.append((problem, fingerprint(problem), children))
        except Exception as error:  # a spec is code, and may raise anything
            yield Recorded(problem, failures=[f"it could not be loaded: {_words(error)}"])
    # Long solutions compile longest, so they start first.
    waiting.sort(key=lambda item: -item[0].solution_path.stat().st_size)
    while waiting:
        count = fitting([children for _, _, children in waiting], machine.seats)
        batch, waiting = waiting[:count], waiting[count:]
        yield from _wave([item[:2] for item in batch], machine.workers, progress)


def fitting(sizes: Sequence[int], room: int) -> int:
    """Return how many of these, from the first on, fit in `room`; at least one."""
    return max(1, sum(sum(sizes[: index + 1]) <= room for index in range(len(sizes))))


def _wave(
    batch: Sequence[tuple[Problem, str]], workers: int, progress: Callable[[str], None]
) -> Iterator[Recorded]:
    with schedule.wave(workers) as wave:
        progress(f"Checking and compiling {len(batch)}, up to {workers} at a time")
        pending = []
        for problem, digest in batch:
            verified = wave.share(functools.partial(grader.verify, problem))
            pending.append(_Pending(problem, digest, verified, wave.time(problem)))
        wave.settle()
        for width in _RETRY_WIDTHS:
            starved = [item for item in pending if _ran_out_of_memory(item.verified)]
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


def _ran_out_of_memory(verified: Future[_Verified]) -> bool:
    """No other failure earns a second try, which could hide a race."""
    if error := verified.exception():
        details = [str(error)]
    else:
        details = [result.detail for result in verified.result()[1] if not result.passed]
    signs = ("out of memory", "alloc_failed")
    return bool(details) and all(any(sign in text.lower() for sign in signs) for text in details)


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
        failures += report.failures("ours")
    try:
        path = records.save(
            item.problem,
            gpu=ran.ran_on,
            torch=ran.torch,
            triton=ran.triton,
            date=ran.date,
            fingerprint=item.fingerprint,
            results=results,
            bench=report.to_json() if report else None,
        )
    except OSError as error:
        return Recorded(item.problem, failures=[*failures, f"its record was not saved: {error}"])
    return Recorded(item.problem, path, len(results), report, failures)


def _words(error: BaseException) -> str:
    return str(error) if isinstance(error, KatasError) else f"{type(error).__name__}: {error}"
