"""A Triton driver for a GPU that is not there."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import triton
import triton.testing
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import KernelInterface

from triton_katas.errors import Code
from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import Unsupported
from triton_katas.interpreter.core.targets import Target
from triton_katas.interpreter.core.watching import state
from triton_katas.plumbing.advice import Advice


def gpu_target(target: Target) -> Any:
    """Return Triton's own description of a target."""
    major, minor = target.capability
    arch = 10 * major + minor if target.backend == "cuda" else target.name
    return GPUTarget(target.backend, arch, target.warp_size)


def _needs_a_gpu(what: str) -> Unsupported:
    return Unsupported(f"{what} cannot run without a GPU.", *user_line(), (), None)


class _NoCode(dict[str, str]):
    def __missing__(self, stage: str) -> str:
        message = f"An interpreted kernel has no compiled code. {Advice.COMPILED_CODE.words()}"
        raise Unsupported(message, *user_line(), (), None)


class NoBinary:
    """Stands for the compiled kernel that a launch or `warmup` returns.

    Its figures are made up, for scripts that compute occupancy. Launching it launches its kernel.
    """

    n_regs = 32
    n_spills = 0

    def __init__(self, kernel: Any = None, options: Mapping[str, Any] | None = None) -> None:
        self._kernel, self._options = kernel, options or {}
        self.metadata = SimpleNamespace(shared=1024, num_warps=self._options.get("num_warps", 4))
        self.asm = _NoCode()

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        if self._kernel is None:
            raise _needs_a_gpu("Launching a compiled kernel")
        return lambda *args, stream=None: self._kernel[grid](*args, **self._options)

    def _init_handles(self) -> None:
        pass


class Watched:
    """A real compiled kernel, whose launches go the long way round, so that each one is seen."""

    def __init__(self, kernel: Any, options: Mapping[str, Any], binary: Any) -> None:
        self._launching, self._binary = NoBinary(kernel, options), binary

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return self._launching[grid]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._binary, name)


class _Driver:
    @property
    def utils(self) -> "_Driver":
        return self

    def get_current_target(self) -> Any:
        return gpu_target(state.target)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return state.target.capability

    def get_device_properties(self, device: int | None = None) -> dict[str, int]:
        return {
            "max_shared_mem": state.target.shared,
            "max_num_regs": 65536,
            "multiprocessor_count": state.target.sms,
            "warpSize": state.target.warp_size,
            "max_threads_per_sm": 2048,
        }

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        return time_once


def time_once(
    fn: Callable[[], Any],
    *_: Any,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **__: Any,
) -> float | list[float]:
    message = "With no GPU, this times one interpreted call. It says nothing about speed."
    state.watch.notice(Code.NOT_TIMED, *user_line(), message)
    start = time.perf_counter()
    fn()
    milliseconds = 1000 * (time.perf_counter() - start)
    if quantiles is not None and len(quantiles) > 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" else milliseconds


def _skip_sweep(mark: Any, *args: Any, return_df: bool = False, **_: Any) -> None:
    if return_df:
        raise _needs_a_gpu("A `perf_report` sweep whose table is used")
    message = "With no GPU there is nothing to time, so this `perf_report` sweep was skipped."
    state.watch.notice(Code.NOT_TIMED, *user_line(), message)


def _launchable(warmup: Callable[..., Any]) -> Callable[..., Any]:
    def warmed(kernel: Any, /, *args: Any, grid: Any, **keywords: Any) -> Any:
        binary = warmup(kernel, *args, grid=grid, **keywords)
        if not isinstance(binary, NoBinary):
            return binary
        options = {name: v for name, v in keywords.items() if name not in kernel.arg_names}
        return NoBinary(kernel, options)

    return warmed


@cache
def install() -> None:
    """Make Triton answer questions about the device from the current target."""
    triton.runtime.driver.set_active(_Driver())
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = time_once
    triton.testing.Mark.run = _skip_sweep
    KernelInterface.warmup = _launchable(KernelInterface.warmup)
