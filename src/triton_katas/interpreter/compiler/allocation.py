"""Stops the compiler once it has laid out a kernel's memory, and keeps what it found.

Triton caches only what it compiled to the end. Here the front end always runs, with its refusals,
and the passes that follow run once for each program that it makes.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import triton
from triton._C import libtriton
from triton.compiler import make_backend
from triton.runtime.cache import get_cache_manager, triton_key

from triton_katas.interpreter.core.targets import Target
from triton_katas.interpreter.device.driver import gpu_target

_FILE = "allocation.json"
_SIZES = ("ttg.shared", "ttg.tensor_memory_size")
_OWN_TEXT = Path(__file__).read_text(encoding="utf-8")


class Allocated(BaseException):
    """Leaves the compiler, with the bytes of shared memory and the columns of tensor memory."""


@contextlib.contextmanager
def stopping(target: Target) -> Iterator[None]:
    """Cut the pipeline just before lowering to LLVM, where large tiles take nearly all the time."""
    backend = make_backend(gpu_target(target))
    vendor = libtriton.nvidia if target.backend == "cuda" else libtriton.amd
    kept = None  # stays so for Gluon, which has no first stage

    def recall(make_ttir: Callable[..., Any], module: Any, metadata: Any, *rest: Any) -> Any:
        nonlocal kept
        kept = get_cache_manager(_key(backend, module, metadata))
        if not triton.knobs.compilation.always_compile and (path := kept.get_file(_FILE)):
            with contextlib.suppress(OSError, ValueError, TypeError):  # if damaged, it is made anew
                shared, columns = json.loads(Path(path).read_bytes())
                raise Allocated(int(shared), columns)
        return make_ttir(module, metadata, *rest)

    def until_allocated(make_llir: Callable[..., Any], module: Any, *rest: Any) -> Any:
        def run_passes_so_far(passes: Any, *_: Any) -> None:
            passes.run(module, "allocate")
            sizes = [module.get_int_attr(name) for name in _SIZES]
            if kept is not None:
                kept.put(json.dumps(sizes), _FILE, binary=False)
            raise Allocated(*sizes)

        with mock.patch.object(vendor.passes.ttgpuir, "add_to_llvmir", run_passes_so_far):
            return make_llir(module, *rest)

    with _around(backend, "make_ttir", recall), _around(backend, "make_llir", until_allocated):
        yield


def _key(backend: Any, module: Any, metadata: dict[str, Any]) -> str:
    """The metadata holds the target, the options and the variables that bear on the passes."""
    settings = sorted((name, repr(value)) for name, value in metadata.items() if name != "hash")
    parts = (_OWN_TEXT, triton_key(), backend.hash(), settings, module.str_nodebug())
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _around(
    backend: Any, stage: str, hook: Callable[..., Any]
) -> contextlib.AbstractContextManager[Any]:
    """Call `hook` in place of a stage, which it gets first. Only some stages are static methods."""
    own = vars(type(backend))[stage]
    return mock.patch.object(
        type(backend), stage, lambda self, *args: hook(own.__get__(self), *args)
    )
