"""In a child: calls a launcher at its headline size, compiling each launch and running none."""

import math
import runpy
from collections.abc import Callable, Iterator
from typing import Any

import torch

from triton_katas import spec
from triton_katas.catalog import Problem
from triton_katas.errors import Code, KatasError
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.launching import offline
from triton_katas.spec import tensors
from triton_katas.trace.tracing import backward

_MOST_FILLED = 2**20


def rows(problem: Problem, calls: list[spec.Workload], target: str) -> Iterator[dict[str, Any]]:
    """Yield the fields of a `Row` for each kernel that these calls launch on this target."""

    def compiled(config: int | None) -> list[Compiled]:
        with offline.compiling(target, config=config, full=config is not None) as reports:
            # Loaded afresh, since a solution may remember which GPU it saw.
            launcher = runpy.run_path(str(problem.solution_path))[problem.slug]
            for workload in calls:
                _call(launcher, workload)
        return reports

    reports = compiled(0)
    if any(report.refusal and report.tuning for report in reports):
        reports = compiled(_first_that_fits(compiled(None)))
    for kernel in dict.fromkeys(report.kernel for report in reports):
        first = next(report for report in reports if report.kernel == kernel)
        if first.refusal and first.refusal.code == Code.SKIPPED:
            raise KatasError(first.refusal.message)
        kept = ("kernel", "target", "constants", "shared", "registers", "spills", "matrix")
        yield {name: getattr(first, name) for name in kept} | {
            "tuned": bool(first.tuning and first.tuning.count > 1),
            "refusal": first.refusal and first.refusal.message,
        }


def _first_that_fits(reports: list[Compiled]) -> int:
    """The autotuner would skip a config that a smaller card cannot hold, and so do we."""
    refused = {report.tuning.index for report in reports if report.tuning and report.refusal}
    return min(set(range(len(refused) + 1)) - refused)


def _call(launcher: Callable[..., Any], workload: spec.Workload) -> None:
    arguments = tensors.realised(workload.args, "cuda", lambda name, tensor: _hollow(tensor))
    outputs = launcher(**(workload.setup(**arguments) if workload.setup else arguments))
    if workload.grad is not None:
        backward(outputs, workload.grad, _hollow)


def _hollow(tensor: spec.Tensor) -> torch.Tensor:
    """Host code may look at small tensors, such as lengths. Large ones stay untouched pages."""
    if math.prod(tensor.shape) <= _MOST_FILLED:
        return tensors.make(tensor, "cuda")
    empty = torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype), device="cuda")
    return tensors.lay_out(empty, tensor.layout, "cuda").requires_grad_(tensor.requires_grad)
