"""Shows interpreted launches to the compiler's front end, where the rest of it cannot be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from triton_katas.interpreter.compiler.front_end import FrontEnd
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.core.launches import Launch
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.launching import interception
from triton_katas.interpreter.operations import execution


@contextmanager
def screening(*, run: bool) -> Iterator[list[Compiled]]:
    """Yield the reports so far on the launches made in this block, as `offline.compiling` does.

    If `run`, each launch is then interpreted, refused or not. If not, its outputs stay unwritten.
    """
    reports: list[Compiled] = []
    front_end = FrontEnd(state.target)

    def execute(kernel: Any, launch: Launch) -> None:
        if report := front_end.report(kernel, launch):
            reports.append(report)
        if run:
            execution.execute(kernel, launch)

    with interception.routed(execute=execute):
        yield reports
