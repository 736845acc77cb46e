"""Keeps one check from changing the next. A browser cannot fork, and a restart takes seconds."""

import contextvars
import gc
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
    depth = sys.getrecursionlimit()
    try:
        return contextvars.copy_context().run(action)  # Triton keeps its allocator in a context
    finally:
        for owner, names in saved:
            _restore(owner, names)
        sys.stdin, sys.stdout, sys.stderr = streams
        sys.setrecursionlimit(depth)
        os.environ.clear()
        os.environ.update(environment)
        sys.modules.pop("katas_submission", None)
        standin.reset()
        gc.collect()


def _restore(owner: Any, names: dict[str, Any]) -> None:
    now = vars(owner)
    for name, value in names.items():
        if now.get(name, _ABSENT) is not value:
            setattr(owner, name, value)
    for name in now.keys() - names.keys():
        if not isinstance(now[name], ModuleType):  # one that was imported meanwhile stays
            delattr(owner, name)
