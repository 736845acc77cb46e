"""What can be told from a file's text, without running it."""

import ast
import difflib
import importlib.util
import re
import warnings
from collections.abc import Iterable, Iterator

from triton_katas.errors import KatasError
from triton_katas.grader.findings import Rejected

LARGEST_FILE = 2**20


def decode(data: bytes) -> str:
    """Return a file's text as Python would read it, with plain newlines.

    Raises:
        KatasError: It is too large, empty, or not text.
    """
    if len(data) > LARGEST_FILE:
        raise KatasError("the file is larger than 1 MiB, which no solution needs")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise KatasError("the file is saved as UTF-16, which Python cannot read: save it as UTF-8")
    if b"\0" in data:
        raise KatasError("the file is binary, not Python source")
    try:
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise KatasError(f"the file is not UTF-8 text ({error}): save it as UTF-8") from None
    if not text.strip():
        raise KatasError("the file is empty. `katas start SLUG` writes a starter")
    return text


def parse(source: str) -> ast.Module:
    """Return the file's syntax tree.

    Raises:
        Rejected: It is not valid Python.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<file>", "exec")  # finds more than parsing does, as a stray `return`
            return ast.parse(source)
    except SyntaxError as error:
        raise Rejected(
            "syntax-error", f"{type(error).__name__}: {error.msg}", error.lineno
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Rejected("syntax-error", f"Python cannot parse the file: {error}") from None


def problem_named(source: str, slugs: Iterable[str]) -> str:
    """Return the slug of the problem whose kernel the file defines.

    Raises:
        KatasError: There is none, or there are several and no launcher settles it.
    """
    defined = set(re.findall(r"^[ \t]*def[ \t]+(\w+)", source, re.MULTILINE))
    kernels = {f"{slug}_kernel": slug for slug in slugs}
    found = [slug for kernel, slug in kernels.items() if kernel in defined]
    if len(found) > 1:  # as in a backward problem, which brings its forward kernel along
        found = [slug for slug in found if slug in defined] or found
        found = [a for a in found if not any(b.startswith(f"{a}_") for b in found)]
    if len(found) == 1:
        return found[0]
    if found:
        raise KatasError(f"the file has kernels of {' and '.join(found)}: choose with --problem")
    near = [m for name in sorted(defined) for m in difflib.get_close_matches(name, kernels, 1, 0.8)]
    hint = f" Did you mean {near[0]}?" if near else ""
    raise KatasError(
        "cannot tell the problem, since no kernel is named <slug>_kernel after one that "
        f"`katas list` shows.{hint}"
    )


def functions(tree: ast.AST) -> dict[str, ast.FunctionDef]:
    """Return every function in the file by name; of two with one name, the later."""
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    return {node.name: node for node in sorted(found, key=lambda node: node.lineno)}


def is_kernel(function: ast.FunctionDef) -> bool:
    """Return whether `triton.jit` decorates the function, however it was imported."""
    return any(called(item) == "jit" for item in function.decorator_list)


def kernels(tree: ast.AST) -> list[ast.FunctionDef]:
    """Return the file's `triton.jit` functions."""
    return [function for function in functions(tree).values() if is_kernel(function)]


def is_empty(function: ast.FunctionDef) -> bool:
    """Return whether the body has nothing but a docstring, `pass` or `...`."""
    return all(
        isinstance(node, ast.Pass)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in function.body
    )


def parameters(function: ast.FunctionDef) -> list[str]:
    """Return the names of the function's parameters."""
    groups = (function.args.posonlyargs, function.args.args, function.args.kwonlyargs)
    return [parameter.arg for group in groups for parameter in group]


def called(node: ast.AST) -> str | None:
    """Return the last name of what is called or named: `load` for `tl.load(p)`."""
    match node.func if isinstance(node, ast.Call) else node:
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return None


def calls(tree: ast.AST, *names: str) -> Iterator[ast.Call]:
    """Yield the calls of any function with one of these last names."""
    return (node for node in ast.walk(tree) if isinstance(node, ast.Call) and called(node) in names)


def names(tree: ast.AST) -> list[str]:
    """Return the variables that occur under this node, each once."""
    return list(dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)))


def from_starter(tree: ast.Module, solution: ast.Module, slug: str) -> bool:
    """Return whether the file's launcher is the starter's, and so promises what ours does.

    A wrapper of the learner's own can have the same name. The starter is known by what it gave:
    a docstring or the words of an error, and a launcher that takes the same arguments.
    """
    theirs, ours = functions(tree).get(slug), functions(solution)[slug]
    return (
        theirs is not None
        and _required(theirs) <= len(parameters(ours)) <= len(parameters(theirs))
        and bool(_sentences(tree) & _sentences(solution))
    )


def _required(function: ast.FunctionDef) -> int:
    return len(function.args.posonlyargs + function.args.args) - len(function.args.defaults)


def _sentences(tree: ast.Module) -> set[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {" ".join(s.split()) for s in constants if isinstance(s, str) and len(s) > 30}
