"""Turns a launch into what Triton compiles, as `JITFunction.run` does."""

import sys
from typing import Any

import triton
from triton.compiler import ASTSource
from triton.runtime.jit import create_function_from_signature

from triton_katas.interpreter.core.launches import Launch

_MAX_THREADS = 1024


def specialised(kernel: Any, launch: Launch, backend: Any) -> tuple[Any, Any]:
    """Return the source with its arguments' types, and the options. Raise what a launch would."""
    keywords = {"debug": bool(kernel.debug)} | launch.options
    binder = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, specialisation, rest = binder(**launch.arguments, **keywords)
    options, *parts = kernel._pack_args(backend, keywords, bound, specialisation, rest)
    if (threads := options.num_warps * backend.target.warp_size) > _MAX_THREADS:
        raise triton.OutOfResources(threads, _MAX_THREADS, "threads")
    if kernel.is_gluon():  # its module has then been imported, which in a browser it cannot be
        return sys.modules[type(kernel).__module__].GluonASTSource(kernel, *parts), options
    return ASTSource(kernel, *parts), options
