"""Runs every case of our own solution on the GPU, for `katas record`."""

import contextlib
import fcntl
import gc
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from triton_katas import runner
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.grader.findings import Rejected
from triton_katas.records import CaseResult
from triton_katas.runner.devices import Environment, describe
from triton_katas.spec import Case, Tensor

if TYPE_CHECKING:
    from triton_katas.grader.session import Session

_LIMITS = runner.Limits(seconds=1800, memory=32 * 2**30)
_HUGE = 2**29  # elements in a case that should not share the GPU's memory with another such


def verify(problem: Problem, *, gpu: bool = True) -> tuple[Environment, list[CaseResult]]:
    """Run the solution's `run()` and all of its cases, advisory ones included.

    Several problems may be verified at once, from threads or processes: their huge cases take
    turns. Without `gpu`, the interpreter runs those cases that it can.

    Raises:
        KatasError: The child did not finish.
    """
    doings = ["while loading"]
    outcome = runner.run_job(
        f"{__name__}:_verify",
        {"problem": problem},
        mode="gpu" if gpu else "interpreter",
        limits=_LIMITS,
        on_event=doings.append,
    )
    if outcome.status != "returned":
        raise KatasError(f"could not verify {problem.slug}, {doings[-1]}: {outcome.detail}")
    environment, results = outcome.value
    return environment, results


def _verify(problem: Problem) -> tuple[Environment, list[CaseResult]]:
    from triton_katas import interpreter
    from triton_katas.grader import jobs, runs

    environment = describe()
    if environment.ran_on == runner.devices.INTERPRETER:
        interpreter.pretend_cuda()
    target = jobs.describe_gpu()[1]
    session = jobs.open_session(problem.solution(), str(problem.solution_path), problem, target)
    interpreter.install()
    session.submission.load()
    ran = runs.call_run(session)
    detail = ran.stopped.finding.message if ran.stopped else f"it returned {ran.value!r}"
    results = [CaseResult("run()", ran.true, "" if ran.true else detail)]
    del ran
    for case in session.task.spec.cases:
        if not (case.gpu_only and session.interpreted):
            with _turn(case, session.interpreted):
                results.append(_result(session, case))
    return environment, results


def _result(session: "Session", case: Case) -> CaseResult:
    from triton_katas.grader.cases import run_case

    try:
        return CaseResult(case.name, True, error_ratio=run_case(session, case))
    except Rejected as rejected:
        return CaseResult(case.name, False, f"{rejected.finding.code}: {rejected.finding.message}")
    except Exception as error:  # out of memory, or a GPU that an earlier case left unusable
        return CaseResult(case.name, False, f"{type(error).__name__}: {error}")


@contextlib.contextmanager
def _turn(case: Case, interpreted: bool) -> Iterator[None]:
    """Wait until no other process runs a huge case, and hand the memory back afterwards."""
    import torch

    tensors = [value for value in case.args.values() if isinstance(value, Tensor)]
    far = any(tensor.layout == "far" for tensor in tensors)
    if interpreted or not (case.slices or far or sum(math.prod(t.shape) for t in tensors) > _HUGE):
        yield
        return
    with (Path(tempfile.gettempdir()) / f"triton-katas-{os.getuid()}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            gc.collect()
            with contextlib.suppress(RuntimeError):
                torch.cuda.empty_cache()
