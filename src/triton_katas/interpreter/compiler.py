"""Compiles one launch for one target, as `JITFunction.run` would on that GPU."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any
from unittest import mock

import triton
from triton._C import libtriton
from triton.compiler import ASTSource, make_backend
from triton.compiler.errors import CompilationError
from triton.runtime.jit import create_function_from_signature

from triton_katas.interpreter import binaries
from triton_katas.interpreter.driver import gpu_target
from triton_katas.interpreter.launches import Launch
from triton_katas.interpreter.offline import Compiled, Refusal
from triton_katas.interpreter.session import state
from triton_katas.interpreter.source import definition
from triton_katas.interpreter.targets import Target

_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_MAX_THREADS = 1024
_TENSOR_MEMORY_COLUMNS = 512


class _Allocated(BaseException):
    """Leaves the compiler once it has laid out shared memory."""


def compile_launch(
    kernel: Any, launch: Launch, target: Target, full: bool, seen: set[str]
) -> Compiled | None:
    """Return the report, or `None` if `seen` shows that it would repeat an earlier one."""
    constants = {name: launch.arguments[name] for name in launch.constexprs} | launch.options
    report = Compiled(
        kernel=launch.kernel,
        target=target.name,
        line=launch.line,
        call_line=launch.call_line,
        constants={name: str(value) for name, value in constants.items() if value is not None},
        tuning=launch.tuning,
        shared_limit=target.shared,
    )

    def is_new(*key: Any) -> bool:
        count = len(seen)
        seen.add(repr((target.name, id(kernel), *key)))
        return len(seen) > count

    if refusal := _grid_refusal(launch, target):
        return replace(report, refusal=refusal) if is_new(launch.call_line) else None
    diagnostics: list[str] = []
    try:
        with mock.patch.object(state, "target", target), _captured(diagnostics):
            source, options = _specialised(kernel, launch, target)
            if not is_new(source.signature, source.constants, source.attrs, options):
                return None
            return _compiled(report, source, options, target, full)
    except MemoryError:
        raise
    except Exception as error:
        refusal = _explained(error, "".join(diagnostics), kernel, launch)
        return replace(report, refusal=refusal) if is_new(refusal, launch.tuning) else None


def _grid_refusal(launch: Launch, target: Target) -> Refusal | None:
    for axis, (size, limit) in enumerate(zip(launch.grid, _GRID_LIMITS, strict=False)):
        if size > limit and target.backend == "cuda":
            message = (
                f"The grid has {size:,} programs on axis {axis}, where the limit is {limit:,}."
            )
            return Refusal("grid-limit", message, launch.call_line)
    return None


def _specialised(kernel: Any, launch: Launch, target: Target) -> tuple[Any, Any]:
    backend = make_backend(gpu_target(target))
    keywords = {"debug": bool(kernel.debug)} | launch.options
    binder = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, specialisation, rest = binder(**launch.arguments, **keywords)
    options, *parts = kernel._pack_args(backend, keywords, bound, specialisation, rest)
    if (threads := options.num_warps * target.warp_size) > _MAX_THREADS:
        raise triton.OutOfResources(threads, _MAX_THREADS, "threads")
    return ASTSource(kernel, *parts), options


def _compiled(report: Compiled, source: Any, options: Any, target: Target, full: bool) -> Compiled:
    def build() -> Any:
        return triton.compile(source, target=gpu_target(target), options=options.__dict__)

    try:
        with _stopping_at_allocation(target, stop=not full):
            binary = build()
        shared, columns = binary.metadata.shared, getattr(binary.metadata, "tmem_size", None)
        report = replace(report, **binaries.inspect(binary, target)) if full else report
    except _Allocated as stop:
        shared, columns = stop.args
    report = replace(report, shared=shared)
    if shared > target.shared:
        need = f"{shared:,} bytes of shared memory, and {target.name} allows {target.shared:,}"
    elif (columns or 0) > _TENSOR_MEMORY_COLUMNS:
        need = f"{columns} columns of tensor memory, and there are {_TENSOR_MEMORY_COLUMNS}"
    else:
        return report
    message = f"One program needs {need}. Use smaller blocks or fewer stages."
    return replace(report, refusal=Refusal("shared-memory", message, report.call_line))


@contextmanager
def _stopping_at_allocation(target: Target, stop: bool) -> Iterator[None]:
    """Cut the pipeline just before lowering to LLVM, where large tiles take nearly all the time."""
    if not stop:
        yield
        return
    backend = type(make_backend(gpu_target(target)))
    vendor = libtriton.nvidia if target.backend == "cuda" else libtriton.amd
    make_llir = backend.make_llir

    def until_allocated(*args: Any) -> Any:
        module = next(arg for arg in args if hasattr(arg, "get_int_attr"))

        def run_passes_so_far(passes: Any, *_: Any) -> None:
            passes.run(module, "allocate")
            names = ("ttg.shared", "ttg.tensor_memory_size")
            raise _Allocated(*(module.get_int_attr(name) for name in names))

        with mock.patch.object(vendor.passes.ttgpuir, "add_to_llvmir", run_passes_so_far):
            return make_llir(*args)

    static = isinstance(vars(backend)["make_llir"], staticmethod)
    replacement = staticmethod(until_allocated) if static else until_allocated
    with mock.patch.object(backend, "make_llir", replacement):
        yield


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
    line, message = launch.call_line, ""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, CompilationError):
            line = _line_in_file(cause, kernel, launch) or line
            message = cause.error_message or message
        else:
            message = str(cause.args[0] if isinstance(cause, KeyError) else cause) or message
        cause = cause.__cause__
    if found := re.search(r"^(.*?):(\d+):\d+: error: (.*)$", diagnostics, re.MULTILINE):
        line, message = int(found[2]) if found[1] == launch.file else launch.line, found[3]
    return Refusal("compile-error", _unwrapped(message) or repr(error), line)


def _unwrapped(message: str) -> str:
    """Triton passes some errors on as their `repr`."""
    found = re.fullmatch(r"""(\w+)\((['"])(.*)\2\)""", message.strip(), re.DOTALL)
    return f"{found[1]}: {found[3]}".replace("\\'", "'") if found else message.strip()


def _line_in_file(error: Any, kernel: Any, launch: Launch) -> int | None:
    """The error counts lines from the `def` of the function that it quotes."""
    for value in (kernel, *kernel.fn.__globals__.values()):
        while isinstance(value, triton.runtime.KernelInterface):
            own = getattr(value, "src", None) == error.src
            if own and value.fn.__code__.co_filename == launch.file:
                return definition(value.fn).lineno + int(getattr(error.node, "lineno", 1)) - 1
            value = value.fn
    return None
