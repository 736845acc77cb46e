"""torch's global state."""

import contextlib
import math
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from triton_katas.browser.standin import dtypes
from triton_katas.browser.standin.registry import PROVIDED, provide
from triton_katas.browser.standin.storages import CPU, placed
from triton_katas.interpreter import unavailable


class Generator:
    """`torch.Generator`. Its numbers are NumPy's, so a seed gives other ones than in torch."""

    def __new__(cls, device: Any = None) -> Self:
        """Start from seed 0."""
        return super().__new__(cls).manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        self.last_seed, self.numbers = seed, np.random.default_rng(int(seed) % 2**64)
        return self

    def initial_seed(self) -> int:
        return self.last_seed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise unavailable(f"`torch.Generator.{name}`")


now = SimpleNamespace(generator=Generator())


def reset() -> None:
    """Undo whatever a file has set."""
    now.dtype, now.device, now.grad = dtypes.float32, CPU, True
    now.generator.manual_seed(0)


reset()


class GradMode(contextlib.ContextDecorator):
    """Turns autograd on or off, as a context or a decorator."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.outer: list[bool] = []

    def __enter__(self) -> None:
        self.outer.append(now.grad)
        now.grad = self.enabled

    def __exit__(self, *_: object) -> None:
        now.grad = self.outer.pop()


class _SetGradMode(GradMode):
    """Takes effect at once, since `set_grad_enabled` is a plain function too."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self.outer:
            super().__enter__()

    def __call__(self, function: Any) -> Any:
        self.__exit__()
        return GradMode(self.enabled)(function)


@provide("no_grad inference_mode autograd.no_grad")
def _no_grad(mode: Any = True) -> Any:
    return GradMode(False)(mode) if callable(mode) else GradMode(not mode)


@provide("set_default_dtype")
def _set_default_dtype(d: dtypes.DType) -> None:
    now.dtype = d


@provide("set_default_device")
def _set_default_device(device: Any) -> None:
    now.device = placed(device or CPU)


# These choose among torch's own GPU kernels, or how it prints.
@provide("set_float32_matmul_precision use_deterministic_algorithms set_printoptions")
@provide("set_num_threads")
def _no_effect(*_: Any, **__: Any) -> None:
    pass


PROVIDED.update(
    {
        "STAND_IN": True,
        "__version__": "2.11.0+standin",
        "version.cuda": None,
        "version.hip": None,
        "Generator": Generator,
        "default_generator": now.generator,
        "manual_seed": now.generator.manual_seed,
        "random.manual_seed": now.generator.manual_seed,
        "initial_seed": now.generator.initial_seed,
        "enable_grad": lambda: GradMode(True),
        "set_grad_enabled": _SetGradMode,
        "is_grad_enabled": lambda: now.grad,
        "is_autocast_enabled": lambda device_type="cuda": False,  # the stand-in cannot enable it
        "get_autocast_dtype": lambda kind: dtypes.bfloat16 if kind == "cpu" else dtypes.float16,
        "get_default_dtype": lambda: now.dtype,
        "get_default_device": lambda: now.device,
        "backends.cuda.matmul.allow_tf32": False,
        "backends.cudnn.allow_tf32": True,
        "backends.mps.is_available": lambda: False,
        "compile": lambda model=None, **_: model or (lambda function: function),
        "compiler.is_compiling": lambda: False,
        "inf": math.inf,
        "nan": math.nan,
        "pi": math.pi,
        "e": math.e,
        **{name: f"torch.{name}" for name in ("strided", "contiguous_format", "preserve_format")},
    }
)
