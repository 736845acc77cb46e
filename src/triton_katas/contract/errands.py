"""What the contract runs inside child processes. Each imports torch only once it runs."""

import os
import tempfile
from collections.abc import Sequence
from types import ModuleType

from triton_katas import interpreter, spec
from triton_katas.catalog import Problem
from triton_katas.contract.tallies import Tally


def usages(problem: Problem, clauses: Sequence[str]) -> list[Tally]:
    """Try these clauses on every usage."""
    import torch._functorch.config
    import torch._inductor.config

    from triton_katas.contract import anywhere, on_gpu
    from triton_katas.contract.subject import Subject

    torch._inductor.config.compile_threads = 1  # the other cores have children of their own
    torch._functorch.config.donated_buffer = False  # or a backward pass could run only once
    checks, found = anywhere.CHECKS | on_gpu.CHECKS, []
    with tempfile.TemporaryDirectory(prefix="katas-") as empty:
        if "first" in clauses:
            os.environ["TRITON_CACHE_DIR"] = empty
        contract, module, device = _opened(problem)
        for clause in clauses:
            found.append(tally := Tally(clause))
            for usage in contract.usages:
                subject = Subject(usage, getattr(module, usage.function), device)
                try:
                    tally.add(checks[clause](subject))
                except Exception as error:
                    tally.fail(usage.name, error)
    return found


def samples(problem: Problem, dtypes: Sequence[str]) -> list[Tally]:
    from triton_katas.contract import opinfo

    contract, module, device = _opened(problem)
    return [
        opinfo.tally(each, getattr(module, each.function), dtype, device)
        for each in contract.samples
        for dtype in dtypes
    ]


def compilations(problem: Problem, target: str, full: bool) -> list[Tally]:
    from triton_katas.contract import foreign

    loaded = spec.load(problem.spec_path)
    return [foreign.tally(problem.solution_path, problem.slug, loaded, target, full)]


def _opened(problem: Problem) -> tuple[spec.Contract, ModuleType, str]:
    """On a GPU nothing of ours stands between the file and Triton."""
    import torch
    import triton

    from triton_katas.contract.subject import imported

    torch.set_num_threads(1)
    if interpreted := triton.knobs.runtime.interpret:
        interpreter.install()
    contract = spec.load(problem.spec_path).contract
    assert contract
    return contract, imported(problem.solution_path, problem.slug), "cpu" if interpreted else "cuda"
