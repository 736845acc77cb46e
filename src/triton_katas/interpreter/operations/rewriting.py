"""Turns a kernel's source into a Python function that means what the compiled kernel does."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from triton_katas.interpreter.core.signatures import parse
from triton_katas.interpreter.operations import statements

_HELPERS = "_statements_"
_ORDERINGS = {
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_made_of: dict[Callable[..., Any], Callable[..., Any]] = {}


def rewritten(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function to interpret. It keeps the original's file, lines and globals."""
    if function not in _made_of:
        _made_of[function] = _made(function, parse(function))
    return _made_of[function]


@contextmanager
def revised(kernel: Any, tree: ast.FunctionDef) -> Iterator[None]:
    """In this block, interpret this definition in place of a top-level kernel's own."""
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    own, _made_of[kernel] = rewritten(kernel), _made(kernel, tree)
    try:
        yield
    finally:
        _made_of[kernel] = own


def _made(function: Callable[..., Any], tree: ast.FunctionDef) -> Callable[..., Any]:
    tree.decorator_list, tree.returns, tree.args.defaults = [], None, []
    tree.args.kw_defaults = [None] * len(tree.args.kwonlyargs)
    for parameter in ast.walk(tree.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    tree.name = f"{function.__name__} "  # so that it hides no global, such as `max` in tl.max

    scope = {k: v for k, v in statements.BUILTINS.items() if k not in function.__globals__}
    scope |= {_HELPERS: statements, **_closure(function)}
    module = ast.parse(f"def make({', '.join(scope)}): return made")
    maker: Any = module.body[0]
    maker.body[0].value.id = tree.name
    maker.body.insert(0, _Rewriter().visit(tree))
    names: dict[str, Any] = {}
    code = compile(module, function.__code__.co_filename, "exec")
    exec(code, function.__globals__, names)

    made: Callable[..., Any] = names["make"](**scope)
    made.__code__ = made.__code__.replace(co_name=function.__name__)
    made.__qualname__ = function.__name__
    made.__defaults__, made.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return made


def _closure(function: Callable[..., Any]) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def _at(node: ast.expr) -> dict[str, Any]:
    """Return a place on this node's first line alone, since Python blames a method's last line."""
    line, column = node.lineno, node.col_offset
    return {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}


def _helper(name: str, at: ast.expr) -> ast.expr:
    return ast.Attribute(ast.Name(_HELPERS, ast.Load(), **_at(at)), name, ast.Load(), **_at(at))


def _call(name: str, at: ast.expr, *args: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_helper(name, at), [*args], []), at)


class _Rewriter(ast.NodeTransformer):
    def visit_Name(self, node: ast.AST) -> ast.AST:
        return node  # most nodes are leaves, and need no search

    visit_Constant = visit_arg = visit_Load = visit_Name

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        several = isinstance(node.targets[0], ast.Tuple | ast.List)
        node.value = _call("unpacked" if several else "assigned", node.value, node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        self.generic_visit(node)
        if node.value and "constexpr" not in ast.unparse(node.annotation):
            node.value = _call("assigned", node.value, node.value)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        match node.iter:
            case ast.Call(func=ast.Name(id="range")) as call:
                call.func = _helper("Loop", call.func)
        return node

    def _test(self, node: ast.If | ast.IfExp | ast.While | ast.Assert, helper: str) -> ast.AST:
        self.generic_visit(node)
        node.test = _call(helper, node.test, node.test)
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        return self._test(node, "truth")

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        return self._test(node, "truth")

    def visit_While(self, node: ast.While) -> ast.AST:
        return self._test(node, "keep_going")

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return self._test(node, "holds")

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        reads_value = node.attr == "value" and isinstance(node.ctx, ast.Load)
        return _call("value_of", node, node.value) if reads_value else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("negated", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        word = ast.Constant("and" if isinstance(node.op, ast.And) else "or", **_at(node))
        nothing = ast.arguments([], [], None, [], [], None, [])
        later = (ast.Lambda(nothing, value, **_at(node)) for value in node.values)
        return _call("joined", node, word, *later)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if len(node.ops) == 1 or any(type(op) not in _ORDERINGS for op in node.ops):
            return node
        names = ast.Constant(tuple(_ORDERINGS[type(op)] for op in node.ops), **_at(node))  # type: ignore[arg-type]
        return _call("chained", node, names, node.left, *node.comparators)
