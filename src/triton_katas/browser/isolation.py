"""Keeps one check from changing the next. A browser cannot fork, and a restart takes seconds."""

import contextlib
import contextvars
import gc
import io
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from triton_katas.browser import standin

Result = TypeVar("Result")
_PACKAGES = ("builtins", "math", "numpy", "time", "torch", "triton", "triton_katas")
_ABSENT = object()


def isolated(action: Callable[[], Result]) -> Result:
    """Call `action`, then undo what it set on the libraries. This is no sandbox."""
    owners: list[Any] = [
        module for name, module in sys.modules.items() if name.partition(".")[0] in _PACKAGES
    ]
    owners.append(sys.modules["torch"].Tensor)
    saved = [(owner, dict(vars(owner))) for owner in owners]
    streams, environment = (sys.stdin, sys.stdout, sys.stderr), dict(os.environ)
    depth, main = sys.getrecursionlimit(), sys.modules["__main__"]
    sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)
    try:
        return contextvars.copy_context().run(action)  # Triton keeps its allocator in a context
    finally:
        for owner, names in saved:
            _restore(owner, names)
        sys.stdin, sys.stdout, sys.stderr = streams
        for stream in streams[1:]:  # a file can reach these as `sys.__stdout__` and its like
            with contextlib.suppress(ValueError):
                stream.flush()
        sys.setrecursionlimit(depth)
        os.environ.clear()
        os.environ.update(environment)
        sys.modules.pop("katas_submission", None)
        sys.modules["__main__"] = main
        standin.reset()
        gc.collect()


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    """Return a stream that holds nothing back, to be lost at a Stop or shown in the next call."""
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)


def _restore(owner: Any, names: dict[str, Any]) -> None:
    now = vars(owner)
    for name, value in names.items():
        if now.get(name, _ABSENT) is not value:
            setattr(owner, name, value)
    for name in now.keys() - names.keys():
        if not isinstance(now[name], ModuleType):  # one that was imported meanwhile stays
            delattr(owner, name)
