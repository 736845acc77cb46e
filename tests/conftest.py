"""Set-up for all tests. This process never imports Triton: children do, each in its own mode."""

import gc
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from triton_katas import catalog, records, runner
from triton_katas.bench.results import Entry, Report, Result
from triton_katas.bench.statistics import Timing
from triton_katas.records import fingerprints

ROOT = Path(__file__).resolve().parents[1]
os.environ["PYTHONPATH"] = os.pathsep.join([os.environ.get("PYTHONPATH") or str(ROOT), str(ROOT)])
os.environ["KATAS_EDITOR"] = "off"  # the builds that tests make must not need npm or a network

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A backward pass, an optimiser or torch.compile imports it, which takes each child two seconds.
# And a child that calls a function of a test file imports that file, and so pytest.
for mode in ("interpreter", "compiler"):
    runner.preload(mode, "torch._dynamo", "pytest", "triton_katas.grader.jobs")
    runner.preload(mode, "triton_katas.grader.judge", "triton_katas.interpreter.launching.offline")
gc.set_threshold(100_000)  # fingerprints keep many syntax trees, which each full collection walks

INTERPRET = os.environ.get("TRITON_INTERPRET", "0")


def pytest_collection_modifyitems(items):
    """Start the long tests first, so that no core is left to finish one alone."""
    items.sort(key=lambda item: -sum(mark.args[0] for mark in item.iter_markers("long")))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Hide the GPU from tests that do not ask for it, so that they run alike on every machine."""
    asks = item.get_closest_marker("gpu") or item.get_closest_marker("gpu_if_any")
    os.environ["TRITON_INTERPRET"] = INTERPRET if asks else "1"
    if item.get_closest_marker("gpu") and not runner.gpu_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def in_child():
    """Call a top-level function of a test file in a child process, and return its result."""

    def call(function, *args, mode="interpreter", **kwargs):
        child = runner.Child(mode, limits=runner.PATIENT, on_output=sys.stdout.write)
        try:
            return child.call(function, *args, **kwargs)
        except runner.CallFailed as failed:
            pytest.fail(failed.detail, pytrace=False)

    return call


@pytest.fixture
def scratch_problem(tmp_path, monkeypatch):
    """A copy of `matmul`, with no records, that a test may edit."""
    monkeypatch.setenv("KATAS_CACHE", str(tmp_path / "cache"))
    original = catalog.find("matmul")
    shutil.copytree(
        original.folder, tmp_path / "snippets/matmul", ignore=shutil.ignore_patterns("records")
    )
    (tmp_path / "docs/problems").mkdir(parents=True)
    shutil.copy(original.root / "docs/problems/matmul.md", tmp_path / "docs/problems")
    return catalog.find("matmul", tmp_path)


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


DROP_IN_PAGE = """\
---
title: Toy
track: Indexing
order: 200
difficulty: easy
idea: A product by another name.
kind: drop-in
replaces: torch.toy
lessons: [matmul]
facts: {dtypes: Some, layouts: Any, determinism: Always, gradients: Both}
---

## In your model

Call it.

## How it works

By tiles.

## Limits

Many.
"""


@pytest.fixture
def drop_in(problem):
    """`fast_toy`, a drop-in for `problem` that is no exercise. It is `matmul` by another name."""
    folder = problem.root / "snippets/fast_toy"
    folder.mkdir()
    shutil.copy(problem.spec_path, folder)
    (folder / "solution.py").write_text(re.sub(r"(?<!\.)\bmatmul", "fast_toy", problem.solution()))
    (problem.root / "docs/problems/fast_toy.md").write_text(DROP_IN_PAGE)
    return catalog.find("fast_toy")


@pytest.fixture
def store(problem):
    """Give `problem`, or another, a record with these made-up timings."""

    def save(*results, gpu="Test GPU", passed=True, current=True, problem=problem):
        timings = fingerprints.of_timings(problem) if current else "earlier"
        return records.save(
            problem,
            gpu=gpu,
            torch="2.0",
            triton="3.0",
            date="2000-01-02",
            fingerprint=fingerprints.of_cases(problem) if current else "earlier",
            results=[records.CaseResult("a case", passed)],
            timed=records.Timed(timings, "2.0", "3.0", "2000-01-02") if results else None,
            bench=Report(results).to_json() if results else None,
        )

    return save


class Checkout:
    """A copy of the package and the problems, whose own code a test may edit."""

    def __init__(self, root):
        self.root = root
        for folder in ("src", "snippets", "docs/problems"):
            shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("*.pyc"))
        self.package = root / "src/triton_katas"

    def edit(self, name, old, new):
        path = (self.root if name.startswith("snippets") else self.package) / name
        assert old in path.read_text(), old
        path.write_text(path.read_text().replace(old, new))

    def python(self, code):
        """Run code against the copy, and return what it prints."""
        variables = {"PYTHONPATH": f"{self.root / 'src'}:{os.environ['PYTHONPATH']}"}
        variables |= {"KATAS_ROOT": str(self.root), "KATAS_CACHE": str(self.root / "cache")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, env=os.environ | variables, text=True)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")
