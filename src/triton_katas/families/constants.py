"""Reaches at a small size what a file's own constants would put beyond a CPU's patience."""

from collections.abc import Callable
from typing import Any
from unittest import mock


def lowered(**constants: int) -> Callable[..., Any]:
    """Return a `Case.call` during which the launcher's file has these module-level constants."""

    def call(launcher: Any, **args: Any) -> Any:
        with mock.patch.dict(getattr(launcher, "__globals__", {}), constants):
            return launcher(**args)

    return call
