"""Compiler reports: `snippets/<slug>/compiled.json`, which `katas compile` writes.

Compiling a solution for every target takes seconds, so the result is kept beside it. A build
compiles only where that file is missing or outdated, and keeps what it made in its cache.
"""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

from triton_katas import records, runner, spec
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.fingerprint import of_files
from triton_katas.site.cache import cached, code_key

FORMAT_VERSION = 1
_TARGETS = ["sm_80", "sm_90", "sm_100", "gfx942"]
_LIMITS = runner.Limits(seconds=600, memory=8 * 2**30)
Report = dict[str, Any]


def path(problem: Problem) -> Path:
    """Return where the problem's report is kept."""
    return problem.folder / "compiled.json"


def workloads(bench: spec.Bench) -> list[spec.Workload]:
    """Return the calls to compile: the headline, and the first with a backward pass."""
    backward = next((each for each in bench.workloads if each.grad is not None), None)
    headline = bench.workloads[0]
    return [headline] if backward is None or backward is headline else [headline, backward]


def stored(problem: Problem) -> Report | None:
    """Return the kept report, if it was made from the present solution and calls."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        kept: Report = json.loads(path(problem).read_bytes())
        if (kept["format_version"], kept["fingerprint"]) == (FORMAT_VERSION, _fingerprint(problem)):
            return kept
    return None


def current(problem: Problem) -> Report:
    """Return the kept report if it is current, and otherwise a fresh one.

    Raises:
        KatasError: The launcher failed.
    """
    return stored(problem) or _fresh(problem)


def refresh(problem: Problem) -> Report:
    """Compile the solution with the installed Triton, and keep the report.

    Raises:
        KatasError: The launcher failed, or the report cannot be written.
    """
    report = _fresh(problem)
    try:
        records.write_json(path(problem), report)
    except OSError as error:
        raise KatasError(f"cannot write {path(problem)}: {error.strerror}") from None
    return report


def _plan(problem: Problem) -> tuple[list[str], list[spec.Workload]]:
    loaded = spec.load(problem.spec_path)
    # The founding problems are those that a reader may first try on a free notebook's T4.
    return ["sm_75"] * bool(loaded.spec.bare) + _TARGETS, workloads(loaded.bench)


def _fingerprint(problem: Problem) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, spec.Tensor):
            return [value.shape, value.dtype, value.layout, value.requires_grad]
        return type(value).__name__

    targets, calls = _plan(problem)
    inputs = [[each.name, dict(each.args), each.grad] for each in calls]
    text = json.dumps([of_files([problem.solution_path]), targets, inputs], default=plain)
    return hashlib.sha256(text.encode()).hexdigest()


def _fresh(problem: Problem) -> Report:
    fingerprint, (targets, calls) = _fingerprint(problem), _plan(problem)

    def compute() -> Report:
        outcome = runner.run_job(
            "triton_katas.site.compiled.job:compile_solution",
            {"folder": problem.folder, "targets": targets},
            mode="compiler",
            limits=_LIMITS,
        )
        if outcome.status != "returned":
            raise KatasError(f"{problem.slug} could not be compiled: {outcome.detail}")
        head = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint}
        return {**head, "calls": [each.name for each in calls], **outcome.value}

    code = code_key("site.compiled.job", "interpreter.compiler", "interpreter.binaries")
    report: Report = cached("compiled", [fingerprint, code], compute)
    return report
