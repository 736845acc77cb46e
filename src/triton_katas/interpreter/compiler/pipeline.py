"""Compiles one launch for one target, as `JITFunction.run` would on that GPU."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any
from unittest import mock

import triton
from triton.compiler import make_backend

from triton_katas.errors import Code
from triton_katas.interpreter.compiler import allocation, assembler, binaries, control
from triton_katas.interpreter.compiler.reports import Compiled, Refusal, blank_report, explained
from triton_katas.interpreter.compiler.specialising import specialised
from triton_katas.interpreter.core.launches import Launch
from triton_katas.interpreter.core.targets import Target
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.device.driver import gpu_target

_TENSOR_MEMORY_COLUMNS = 512


def compile_launch(
    kernel: Any, launch: Launch, target: Target, full: bool, seen: set[str]
) -> Compiled | None:
    """Return the report, or `None` if `seen` shows that it would repeat an earlier one."""
    report = blank_report(launch, target.name)

    def is_new(*key: Any) -> bool:
        count = len(seen)
        seen.add(repr((target.name, id(kernel), *key)))
        return len(seen) > count

    if too_long := target.grid_refusal(launch.grid):
        refusal = Refusal(Code.GRID_LIMIT, too_long, launch.call_line)
        return replace(report, refusal=refusal) if is_new(launch.call_line) else None
    diagnostics: list[str] = []
    try:
        with mock.patch.object(state, "target", target), _captured(diagnostics):
            source, options = specialised(kernel, launch, make_backend(gpu_target(target)))
            if not is_new(source.signature, source.constants, source.attrs, options):
                return None
            return _compiled(report, source, options, target, full)
    except MemoryError:
        raise
    except Exception as error:
        if fault := error if isinstance(error, OSError) else control.fault(target):
            message = f"Triton's compiler does not work on this machine: {fault}"
            refusal = Refusal(Code.SKIPPED, message, launch.call_line)
        else:
            refusal = _explained(error, "".join(diagnostics), kernel, launch)
        return replace(report, refusal=refusal) if is_new(refusal, launch.tuning) else None


def _compiled(report: Compiled, source: Any, options: Any, target: Target, full: bool) -> Compiled:
    def build() -> Any:
        return triton.compile(source, target=gpu_target(target), options=options.__dict__)

    try:
        with nullcontext() if full else allocation.stopping(target), assembler.keeping_ptx():
            binary = build()
        shared, columns = binary.metadata.shared, getattr(binary.metadata, "tmem_size", None)
        report = replace(report, **binaries.inspect(binary, target)) if full else report
    except allocation.Allocated as stop:
        shared, columns = stop.args
    report = replace(report, shared=shared)
    if shared > target.shared:
        need = f"{shared:,} bytes of shared memory, and {target.name} allows {target.shared:,}"
    elif (columns or 0) > _TENSOR_MEMORY_COLUMNS:
        need = f"{columns} columns of tensor memory, and there are {_TENSOR_MEMORY_COLUMNS}"
    else:
        return report
    message = f"One program needs {need}. Use smaller blocks or fewer stages."
    return replace(report, refusal=Refusal(Code.SHARED_MEMORY, message, report.call_line, True))


@contextmanager
def _captured(diagnostics: list[str]) -> Iterator[None]:
    """Collect what the compiler's C++ writes to standard error, with its dumps of the IR."""
    sys.stderr.flush()
    saved = os.dup(2)
    with tempfile.TemporaryFile() as file, redirect_stdout(StringIO()):
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(saved, 2)
            os.close(saved)
            file.seek(0)
            diagnostics.append(file.read().decode(errors="replace"))


def _explained(error: BaseException, diagnostics: str, kernel: Any, launch: Launch) -> Refusal:
    if isinstance(error, assembler.NotAssembledError):
        words, origin = error.explained(launch.file)
        return Refusal(Code.COMPILE_ERROR, words, origin or launch.line, skippable=True)
    return explained(error, (kernel, *kernel.fn.__globals__.values()), launch, diagnostics)
