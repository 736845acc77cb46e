"""Compiles launches for GPUs that are not there, instead of running them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from triton_katas.interpreter.compiler import pipeline
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.core.launches import Launch
from triton_katas.interpreter.core.targets import Target, find_target
from triton_katas.interpreter.launching import interception
from triton_katas.interpreter.launching.entry import pretend_cuda, watch


@contextmanager
def compiling(
    target: str | Target, *, full: bool = False, config: int | None = None
) -> Iterator[list[Compiled]]:
    """Compile the launches made in this block for one GPU, run none, and yield the reports so far.

    It needs a process in which Triton is not interpreting. The host code sees the target, and its
    outputs stay unwritten. Each launch is specialised as a real one would be, with every autotune
    config or only `config`; one that needs no new binary gives no new report. Unless `full`, the
    compiler stops once the shared memory is known, which is many times faster.
    """
    reports: list[Compiled] = []
    seen: set[str] = set()

    def execute(kernel: Any, launch: Launch) -> None:
        if report := pipeline.compile_launch(kernel, launch, find_target(target), full, seen):
            reports.append(report)

    pretend_cuda(target)
    with (
        interception.routed(execute=execute, every_config=config is None),
        nullcontext() if config is None else watch(config=config, keep=False),
    ):
        yield reports
