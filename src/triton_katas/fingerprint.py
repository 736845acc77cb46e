"""Fingerprints of code: blind to comments, docstrings and layout, and alike on every Python.

`ast.dump` and the tokenizer both change between Python versions, so the tree is written out here.
"""

import ast
import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

from triton_katas.catalog import Problem
from triton_katas.errors import KatasError

_PACKAGE = Path(__file__).resolve().parent
_FAMILIES = "triton_katas.families"
_IGNORED_FIELDS = frozenset({"ctx", "kind", "type_comment", "type_ignores"})


def fingerprint(problem: Problem) -> str:
    """Return the fingerprint of a problem's solution, cases, tolerances and benchmark.

    It covers the solution, the spec, the families that the spec imports and the tolerance rules.
    The known mistakes are left out, since no record depends on them.
    """
    shared = [_PACKAGE / "spec" / "tolerances.py"]
    pending = [problem.spec_path]
    while pending:
        found = [path for path in _read(pending.pop())[1] if path not in shared]
        shared += found
        pending += found
    return of_files([problem.solution_path, problem.spec_path, *sorted(shared)])


def of_files(paths: Iterable[Path]) -> str:
    """Return one fingerprint for these Python files, in this order.

    Raises:
        KatasError: One of them is not valid Python.
    """
    return hashlib.sha256("".join(_read(path)[0] for path in paths).encode()).hexdigest()


def _read(path: Path) -> tuple[str, tuple[Path, ...]]:
    try:
        return _digest(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise KatasError(f"{path} is not valid Python: {error}") from None


@functools.lru_cache(maxsize=256)
def _digest(source: bytes) -> tuple[str, tuple[Path, ...]]:
    """Return the digest of some code, and the files of the families that it imports."""
    body = [node for node in ast.parse(source).body if not _is_about_mistakes(node)]
    words: list[str] = []
    _write(body, words)
    return hashlib.sha256(" ".join(words).encode()).hexdigest(), _families(body)


def _is_about_mistakes(node: ast.stmt) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.FunctionDef(name=name):
            return name.lower().endswith("mistakes")
    return False


def _families(body: list[ast.stmt]) -> tuple[Path, ...]:
    modules: list[str] = []
    for node in body:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [f"{node.module}.{alias.name}" for alias in node.names]
    names = {module.split(".")[2] for module in modules if module.startswith(f"{_FAMILIES}.")}
    return tuple(_PACKAGE / "families" / f"{name}.py" for name in sorted(names))


def _write(value: object, words: list[str]) -> None:
    if isinstance(value, ast.Name):
        words.append(value.id)
    elif isinstance(value, ast.Constant):
        words.append(ascii(value.value))
    elif isinstance(value, ast.JoinedStr):
        words.append("f")
        _write(_merged(value.values), words)
    elif isinstance(value, ast.AST):
        words.append(f"({type(value).__name__}")
        for field in value._fields:
            child = getattr(value, field, None)
            # Leaving out empty fields hides those that later Pythons add.
            if child is not None and child != [] and field not in _IGNORED_FIELDS:
                words.append(f"{field}=")
                _write(child, words)
        words.append(")")
    elif isinstance(value, list):
        words.append("[")
        for item in value:
            if not _is_docstring(item):
                _write(item, words)
        words.append("]")
    else:
        words.append(ascii(value))


def _is_docstring(node: object) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )


def _merged(parts: list[ast.expr]) -> list[object]:
    """Join an f-string's literal parts, which Python versions split differently."""
    merged: list[object] = [""]
    for part in parts:
        if isinstance(part, ast.Constant):
            merged[-1] = f"{merged[-1]}{part.value!s}"
        else:
            merged += [part, ""]
    return merged
