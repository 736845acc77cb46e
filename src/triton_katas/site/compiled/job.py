"""In a child: calls a launcher at its headline size, compiling each launch and running none."""

import math
import runpy
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import triton

from triton_katas import interpreter, spec
from triton_katas.grader import tensors
from triton_katas.interpreter import offline
from triton_katas.site.compiled.reports import workloads
from triton_katas.site.picture.tracing import backward

_MOST_FILLED = 2**20


def compile_solution(folder: Path, targets: list[str]) -> dict[str, Any]:
    """Return Triton's version, and for each target the reports of the kernels launched there."""
    interpreter.pretend_cuda()
    chosen = workloads(spec.load(folder / "spec.py").bench)
    rows = []
    for target in targets:

        def launch() -> None:  # loaded afresh, since a solution may remember which GPU it saw
            launcher = runpy.run_path(str(folder / "solution.py"))[folder.name]
            for workload in chosen:
                _call(launcher, workload)

        with offline.compiling([target], config=0, full=True) as reports:
            launch()
        if any(report.refusal and report.tuning for report in reports):
            with offline.compiling([target]) as quick:
                launch()
            with offline.compiling([target], config=_first_that_fits(quick), full=True) as reports:
                launch()
        firsts = {report.kernel: report for report in reversed(reports)}
        rows += [_row(firsts[name]) for name in dict.fromkeys(r.kernel for r in reports)]
    return {"triton": triton.__version__, "rows": rows}


def _first_that_fits(reports: list[offline.Compiled]) -> int:
    """The autotuner would skip a config that a smaller card cannot hold, and so do we."""
    refused = {report.tuning.index for report in reports if report.tuning and report.refusal}
    return min(set(range(len(refused) + 1)) - refused)


def _row(report: offline.Compiled) -> dict[str, Any]:
    kept = ("kernel", "target", "constants", "registers", "spills", "shared", "matrix")
    row = {name: value for name, value in asdict(report).items() if name in kept}
    tuned = bool(report.tuning and report.tuning.count > 1)
    return row | {"tuned": tuned, "refusal": report.refusal and report.refusal.message}


def _call(launcher: Callable[..., Any], workload: spec.Workload) -> None:
    arguments = {
        name: _hollow(value) if isinstance(value, spec.Tensor) else value
        for name, value in workload.args.items()
    }
    if "device" in arguments:
        arguments["device"] = "cuda"
    outputs = launcher(**(workload.setup(**arguments) if workload.setup else arguments))
    if workload.grad is not None:
        backward(outputs, workload.grad, _hollow)


def _hollow(tensor: spec.Tensor) -> torch.Tensor:
    """Host code may look at small tensors, such as lengths. Large ones stay untouched pages."""
    if math.prod(tensor.shape) <= _MOST_FILLED:
        return tensors.make(tensor, "cuda")
    empty = torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype), device="cuda")
    return tensors.lay_out(empty, tensor.layout, "cuda").requires_grad_(tensor.requires_grad)
