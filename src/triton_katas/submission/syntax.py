"""What can be told from a file's syntax tree, without running it."""

import ast
import io
import tokenize
from collections.abc import Iterator


def functions(tree: ast.AST) -> dict[str, ast.FunctionDef]:
    """Return every function in the file by name; of two with one name, the later."""
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    return {node.name: node for node in sorted(found, key=lambda node: node.lineno)}


def is_kernel(function: ast.FunctionDef) -> bool:
    """Return whether `triton.jit` decorates the function, however it was imported."""
    return any(called(item) == "jit" for item in function.decorator_list)


def kernels(tree: ast.AST) -> list[ast.FunctionDef]:
    return [function for function in functions(tree).values() if is_kernel(function)]


def gluon_kernels(tree: ast.AST) -> list[ast.FunctionDef]:
    return [k for k in kernels(tree) if ast.unparse(k.decorator_list[-1]).startswith("gluon.jit")]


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


def uncommented(source: str) -> str:
    """Return `source` without its comments, and with every line where it was."""
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    return "\n".join(lines)
