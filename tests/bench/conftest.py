"""Made-up timings, for the tests of what is done with timings."""

import pytest

from triton_katas import catalog, records
from triton_katas.bench.results import Entry, Report, Result
from triton_katas.bench.statistics import Timing
from triton_katas.fingerprint import fingerprint


def _entry(name, time):
    role = "ours" if name == "ours" else "peer"
    if isinstance(time, str):
        return Entry(name, role, time, "<b>why</b>\x1b[2J")
    return Entry(name, role, "timed", timing=Timing(time, time, 1.1 * time, 20, 9), peak_bytes=8)


@pytest.fixture
def result():
    """Make a result from times in µs, or statuses, by contestant. Its copy floor is 10 µs."""

    def make(name="small", group="", flops=0, **times):
        ceilings = {"copy": 1e12} | ({"bfloat16": 1e14} if flops else {})
        entries = [_entry(*item) for item in times.items()]
        return Result(name, group, 10**7, flops, ceilings, entries)

    return make


@pytest.fixture
def problem(scratch_problem, monkeypatch):
    """A copy of `matmul` that is the whole catalog."""
    monkeypatch.setenv(catalog.ROOT_VARIABLE, str(scratch_problem.root))
    return scratch_problem


@pytest.fixture
def store(problem):
    """Give `problem` a record with these results."""

    def save(*results, gpu="Test GPU", passed=True, current=True):
        return records.save(
            problem,
            gpu=gpu,
            torch="2.0",
            triton="3.0",
            date="2000-01-02",
            fingerprint=fingerprint(problem) if current else "earlier",
            results=[records.CaseResult("a case", passed)],
            bench=Report(results).to_json() if results else None,
        )

    return save
