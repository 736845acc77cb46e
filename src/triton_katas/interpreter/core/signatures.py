"""Reads a kernel's source."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any


def parse(function: Callable[..., Any]) -> ast.FunctionDef:
    """Return a fresh syntax tree of the function, with its file's line numbers."""
    tree = ast.parse(_source(function))
    return next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))


@cache
def _source(function: Callable[..., Any]) -> str:
    """Return the function's text, after as many lines as its file has before it."""
    try:
        lines, first = inspect.getsourcelines(function)
    except OSError as error:
        raise ValueError("@jit functions should be defined in a Python file") from error
    nested = lines[0][0].isspace()  # dedenting would trip over comments and strings at the margin
    return "\n" * (first - 1 - nested) + "if 1:\n" * nested + "".join(lines)


definition = cache(parse)


@cache
def annotations(function: Callable[..., Any]) -> dict[str, str]:
    """Return the parameters' annotations as Triton spells them: `constexpr`, `i64`."""
    from triton.runtime.jit import _normalize_ty

    return {name: _normalize_ty(kind) for name, kind in inspect.get_annotations(function).items()}


def constexpr_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """Return the names of the `tl.constexpr` parameters."""
    return tuple(name for name, kind in annotations(function).items() if "constexpr" in kind)
