"""Finds offsets that overflow 32 bits, in the cases that only a GPU has room to run whole."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from triton_katas.errors import Code
from triton_katas.grader.findings import BEYOND_THE_STATEMENT, Finding
from triton_katas.grader.harness import patched
from triton_katas.grader.session import Session
from triton_katas.grader.tuning import surveys
from triton_katas.interpreter.operations.skimming import Overflow, corners, overflows
from triton_katas.spec import Case

_LARGEST_CLEARED = 2**26  # bytes; a larger tensor gets new pages, which hold zeros


def look(session: Session, warn: Callable[[Finding], None]) -> None:
    """Skim each huge case, and `warn` of every overflow. Host code may still fill the memory."""
    for case in session.task.spec.cases:
        if case.gpu_only and case.slices:
            _skim(session, case, warn)


def _skim(session: Session, case: Case, warn: Callable[[Finding], None]) -> None:
    def heard(found: Overflow) -> None:
        message = (
            f"an offset overflows 32 bits: program {found.program} works out {found.how}.\n"
            f"It then misses `{found.tensor}` on line {found.access_line}. Widen the index with "
            f"`.to(tl.int64)` before scaling it.\nThe case is {case.name}."
        )
        message += f"\n{BEYOND_THE_STATEMENT}" * case.advisory
        warn(Finding(Code.OUT_OF_BOUNDS, message, session.own(found.file, found.line), "warning"))

    with contextlib.ExitStack() as stack:
        for owner, name in ((torch, "{}"), (torch, "{}_like"), (torch.Tensor, "new_{}")):
            lazy = _lazily_cleared(getattr(owner, name.format("empty")))
            for word in ("empty", "zeros"):
                stack.enter_context(patched(owner, name.format(word), lambda _, lazy=lazy: lazy))  # type: ignore[misc]
        with overflows(heard):
            surveys.call(session, case, hollow=True, order=corners, spoil_empty=False)


def _lazily_cleared(empty: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def made(*args: Any, **keywords: Any) -> torch.Tensor:
        tensor = empty(*args, **keywords)
        if tensor.nbytes <= _LARGEST_CLEARED:
            tensor.detach().zero_()
        return tensor

    return made
