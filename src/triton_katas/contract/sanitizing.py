"""Runs a drop-in under NVIDIA's `compute-sanitizer`, which starts this module as its program."""

import ast
import math
import re
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

from triton_katas import catalog, spec
from triton_katas.catalog import Problem
from triton_katas.contract import race_reports
from triton_katas.contract.tallies import Tally
from triton_katas.errors import KatasError
from triton_katas.runner import forking
from triton_katas.submission import syntax

TOOLS = ("memcheck", "racecheck")
_SECONDS = 600
_MOST_ELEMENTS = {"memcheck": 2**26, "racecheck": 2**19}  # a sanitized kernel is slow
_MOST_FOR_GLUON = 2**21  # since smaller calls do not reach those kernels


def program() -> str | None:
    return shutil.which("compute-sanitizer")


def must_be_alone(problem: Problem) -> bool:
    """Return whether the file has atomics, whose results memcheck can lose on a shared GPU."""
    return ".atomic_" in problem.solution()


def tally(problem: Problem, tool: str) -> list[Tally]:
    """Run the usages and the spec's cases, watching only the file's own kernels."""
    names = "|".join(re.findall(r"^def (\w+_kernel)\(", problem.solution(), re.MULTILINE))
    command = [program() or "", "--tool", tool, "--error-exitcode", "1"]
    command += ["--kernel-name", f"regex={names}", sys.executable, "-m", __name__]
    # Or a stray access would land in the allocator's pool, and be legal.
    variables = forking.environment("gpu") | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    ran = subprocess.run(
        [*command, str(problem.root), problem.slug, tool],
        env=variables,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
        check=False,
    )
    found = Tally("sanitizer", aside=race_reports.tritons_own(ran.stdout, problem.solution()))
    if ran.returncode and not found.aside:
        reports = [line for line in ran.stdout.splitlines() if line.strip("= ")][1:5]
        found.fail(tool, KatasError(" ".join([*reports, *ran.stderr.splitlines()[-1:]])))
    else:
        found.add(0.0)
    return [found]


def products_on_host() -> AbstractContextManager[Any]:
    """Keep cuBLAS out of a run. Its Hopper kernels crash racecheck, even when none is watched."""
    import torch

    def mm(a: Any, b: Any, *, out: Any, out_dtype: Any = None) -> Any:
        return out.copy_(a.cpu().float() @ b.cpu().float())

    def addmm(sums: Any, a: Any, b: Any, *, out: Any, out_dtype: Any = None) -> Any:
        return out.copy_(sums.cpu().float() + a.cpu().float() @ b.cpu().float())

    return mock.patch.multiple(torch, mm=mm, addmm=addmm)


def _exercise(root: str, slug: str, tool: str) -> None:
    import torch

    from triton_katas.contract.subject import Subject, imported, results
    from triton_katas.spec import tensors

    problem = catalog.find(slug, Path(root))
    loaded, module = spec.load(problem.spec_path), imported(problem.solution_path, slug)
    assert loaded.contract
    for usage in loaded.contract.usages:
        Subject(usage, getattr(module, usage.function), "cuda").run()
    in_gluon = syntax.gluon_kernels(ast.parse(problem.solution()))
    most = max(_MOST_ELEMENTS[tool], _MOST_FOR_GLUON if in_gluon else 0)
    for case in loaded.spec.cases:
        size = sum(math.prod(tensor.shape) for tensor in case.tensors)
        if not (case.raises or case.call or "far" in case.layouts or size > most):
            arguments = tensors.make_arguments(case, "cuda")
            results(getattr(module, slug)(**arguments), arguments)
    torch.cuda.synchronize()
    print(race_reports.ENDED)


if __name__ == "__main__":
    with products_on_host() if sys.argv[3] == "racecheck" else nullcontext():
        _exercise(*sys.argv[1:])
