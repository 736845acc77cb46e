"""Derives a starter from a solution, so that the two cannot drift and the solution needs no marks.

Three things are blanked: the body of every `@triton.jit` function, every launch with its `grid`,
and the body of `run()`. Signatures, docstrings, input checks and allocations stay, and so does a
drop-in's function `launch`, whose calls are its launches. A Gluon kernel has no interpreter to be
graded in, so it stays whole, and so does the function that launches it.
"""

import ast
from collections.abc import Iterator

from triton_katas.submission import syntax

MARK = "TODO"
_Blank = tuple[ast.stmt, ast.stmt, list[str]]  # first statement, last statement, new lines


def starter(solution: str) -> str:
    """Return the text of the starter for this solution."""
    lines = solution.splitlines()
    blanks = sorted(_blanks(ast.parse(solution)), key=lambda blank: -blank[0].lineno)
    for first, last, replacement in blanks:
        start = first.lineno - 1
        while lines[start - 1].lstrip().startswith("#"):  # its comments would spoil it too
            start -= 1
        lines[start : last.end_lineno] = [" " * first.col_offset + line for line in replacement]
        if not replacement and lines[start - 1] == lines[start] == "":
            del lines[start]
    return "\n".join(lines) + "\n"


def is_blank(statement: ast.stmt | None) -> bool:
    """Return whether this is one of the `raise` statements that stand for what is to write."""
    return isinstance(statement, ast.Raise) and MARK in ast.unparse(statement)


def _blanks(module: ast.Module) -> Iterator[_Blank]:
    in_gluon = {kernel.name for kernel in syntax.gluon_kernels(module)}
    for node in module.body:
        if in_gluon.intersection(syntax.names(node)):
            continue
        if isinstance(node, ast.FunctionDef) and _is_jit(node):
            yield _body(node, [f"# {MARK}: write the body.", "pass"])
        elif isinstance(node, ast.FunctionDef) and node.name == "run":
            yield _body(node, [f'raise NotImplementedError("{MARK}: write run()")'])
        elif not (isinstance(node, ast.FunctionDef) and node.name == "launch"):
            yield from _launches(node)


def _is_jit(function: ast.FunctionDef) -> bool:
    return any(ast.unparse(item).startswith("triton.jit") for item in function.decorator_list)


def _body(function: ast.FunctionDef, replacement: list[str]) -> _Blank:
    body = function.body[1:] if ast.get_docstring(function) else function.body
    return body[0], body[-1], replacement


def _launches(node: ast.AST) -> Iterator[_Blank]:
    match node:
        case ast.Assign(targets=[ast.Name(id="grid")]) | ast.FunctionDef(name="grid"):
            yield node, node, []
        case ast.Expr(
            value=ast.Call(func=ast.Subscript(value=kernel))
            | ast.Call(func=ast.Name(id="launch"), args=[kernel, *_])
        ):
            todo = f"{MARK}: choose a grid and launch {ast.unparse(kernel)}"
            yield node, node, [f'raise NotImplementedError("{todo}")']
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _launches(child)
