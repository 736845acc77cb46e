"""Runs one launch in the interpreter."""

import math
import traceback
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.jit import mangle_type

from triton_katas.interpreter.core.callers import is_library
from triton_katas.interpreter.core.faults import KernelError
from triton_katas.interpreter.core.launches import Launch
from triton_katas.interpreter.core.regions import is_descriptor
from triton_katas.interpreter.core.signatures import annotations
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.operations.addresses import AddressSpace
from triton_katas.interpreter.operations.builder import builder, semantic
from triton_katas.interpreter.operations.handles import Handle, rounded
from triton_katas.interpreter.operations.lateness import Lateness
from triton_katas.interpreter.operations.rewriting import rewritten
from triton_katas.interpreter.operations.running import Running

MOST_PROGRAMS = 2**24  # more than an hour's work, even if each does next to nothing


def execute(kernel: Any, launch: Launch) -> None:
    """Run the programs in turn on the tensors' own memory, up to a `Fault` or a `KernelError`."""
    function, types = rewritten(kernel.fn), annotations(kernel.fn)
    run = Running(launch, state.watch, AddressSpace(launch.tensors))
    if (count := math.prod(launch.grid)) > MOST_PROGRAMS and not builder.skims:
        limit = f"past the interpreter's limit of {MOST_PROGRAMS:,}"
        raise run.unsupported(f"A grid of {count:,} programs, {limit},")
    builder.begin(run)
    try:
        with np.errstate(all="ignore"):
            exempt, arguments = _unspecialised(kernel), dict(launch.arguments)
            for place, (name, value) in enumerate(launch.arguments.items()):
                if name not in launch.constexprs:
                    specialised = name not in exempt and place not in exempt
                    arguments[name] = _passed(run, name, value, specialised, types.get(name))
            _run_programs(run, function, arguments)
    finally:
        del builder.run


def _unspecialised(kernel: Any) -> Any:
    """Return the names and places in `do_not_specialize`, of an interpreted or a plain kernel."""
    return getattr(kernel, "kwargs", vars(kernel)).get("do_not_specialize") or ()


def _run_programs(run: Running, function: Any, arguments: dict[str, Any]) -> None:
    every = range(1, math.prod(run.launch.grid) + 1)[:: -1 if run.watch.reverse else 1]
    numbers = run.watch.order(run.launch) if run.watch.order else every
    run.lateness = Lateness() if run.watch.late else None
    for run.number in numbers:
        if run.lateness:
            run.lateness.begin(run.number)
        run.program = run.program_of(run.number)
        builder.grid_idx = (*run.program, 0, 0)[:3]
        run.ordered, run.idle_turns = False, 0
        run.unfenced.clear()
        try:
            function(**arguments)
        except MemoryError:
            raise
        except Exception as error:
            raise _located(run, error) from error


def _located(run: Running, error: Exception) -> KernelError:
    file, line = run.launch.file, run.launch.line
    for frame, number in traceback.walk_tb(error.__traceback__):
        if not is_library(frame.f_globals.get("__name__") or ""):
            file, line = frame.f_code.co_filename, number
    message, launch = f"{type(error).__name__}: {error}", run.launch
    ones = [n for n, v in launch.arguments.items() if _is_one(v) and n not in launch.constexprs]
    if ones and isinstance(error, AttributeError) and _is_one(error.obj):
        names = "`, `".join(ones)
        message += (
            f"\nAn integer argument equal to 1 is compiled as a constant: here `{names}`."
            " `tl.cast(x, dtype)` takes a constant too, and `do_not_specialize` turns this off."
        )
    return KernelError(message, file, line, run.program, launch)


def _passed(
    run: Running, name: str, value: Any, specialised: bool, annotation: str | None = None
) -> Any:
    """Return what the kernel sees of a run-time argument."""
    if isinstance(value, tuple):
        items = [_passed(run, f"{name}[{i}]", item, specialised) for i, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if name in run.launch.tensors:
        region = run.launch.tensors[name]
        if str(getattr(region.tensor, "device", "")) == "meta":
            raise ValueError(f"`{name}` is on the meta device, so it has no memory")
        kind = tl.str_to_ty(mangle_type(region.tensor), None)
        pointer = tl.tensor(Handle(np.array([run.space.base(region)], np.uint64), kind), kind)
        return _descriptor(value, pointer) if is_descriptor(value) else pointer
    if isinstance(value, bool | int | float):
        if specialised and _is_one(value) and not _is_scalar_type(annotation):
            return value  # the compiler makes it a constant
        dtype = _scalar_type(value, annotation)
        return tl.tensor(rounded(np.array([value]), dtype), dtype)
    if isinstance(value, list | dict | np.ndarray | np.generic):
        raise TypeError(f"a kernel cannot take `{name}`, which is a {type(value).__name__}")
    return value


def _is_one(value: Any) -> bool:
    return type(value) is int and value == 1


def _is_scalar_type(annotation: str | None) -> bool:
    return bool(annotation and annotation[0] in "iufb" and annotation[-1].isdigit())


def _scalar_type(value: float, annotation: str | None) -> Any:
    if _is_scalar_type(annotation):
        return tl.str_to_ty(annotation, None)
    if isinstance(value, bool):
        return tl.int1
    if isinstance(value, float):
        return tl.float32
    return tl.int32 if -(2**31) <= value < 2**31 else tl.int64 if value < 2**63 else tl.uint64


def _descriptor(host: Any, base: Any) -> Any:
    descriptor = semantic.make_tensor_descriptor(
        base,
        [semantic.to_tensor(int(size)) for size in host.shape],
        [tl.constexpr(int(stride)) for stride in host.strides],
        [tl.constexpr(size) for size in host.block_shape],
        host.padding,
    )
    descriptor.handle.round_f32_to_tf32 = getattr(host, "round_f32_to_tf32", False)
    return descriptor
