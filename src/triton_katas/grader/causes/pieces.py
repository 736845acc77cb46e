"""Edits that add, drop or move a piece: a mask, `other=`, a cast, a sign, a statement."""

import ast
import itertools
import textwrap
from collections.abc import Iterator

from triton_katas.grader.causes.sites import Edit, Site, quoted
from triton_katas.submission.syntax import called, calls, names, parameters

_REDUCTIONS = ("sum", "max", "min", "argmax", "argmin", "cumsum", "dot")
_FILLS = {"0": 1.0, '-float("inf")': 0.7, 'float("inf")': 0.05, "1": 0.05, "-1": 0.05}
ACCESSES = {"load": 1, "store": 2, "atomic_add": 2, "atomic_max": 2, "atomic_min": 2}
"""The place of each one's mask among its arguments."""


def edits(site: Site) -> Iterator[Edit]:
    for node in site.nodes:
        if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store):
            yield from _reworded(site, node)
        if isinstance(node, ast.Call) and site.body.is_kernel:
            yield from _accesses(site, node)
            yield from _spare_lanes(site, node)
    yield from _statements(site)


def wider(site: Site) -> Iterator[Edit]:
    """Yield the edits for an offset that overflows 32 bits."""
    why = "an offset overflows 32 bits, so widen the index before scaling it"
    for node in site.nodes if site.body.is_kernel else ():
        if isinstance(node, ast.Call) and called(node) in ("program_id", "arange", "load"):
            odds = {"program_id": 3, "arange": 2}.get(called(node) or "", 1)
            family = "" if called(node) == "load" else "int64"
            yield site.replace(
                node, f"{site.text(node)}.to({site.text.tl}.int64)", odds, why, family
            )
        elif isinstance(node, ast.Name) and site.kind(node)[0] == "int":
            yield site.replace(
                node, f"{site.text.tl}.cast({node.id}, {site.text.tl}.int64)", 0.1, why
            )


def _reworded(site: Site, node: ast.expr) -> Iterator[Edit]:
    text, module = site.text, site.text.tl if site.body.is_kernel else "triton"
    match node:
        case ast.BinOp(left, op, right):
            odds = 0.6 if isinstance(right, ast.Constant) else 0.05
            yield site.replace(node, text(left), odds)
            yield site.replace(node, text(right), 0.03)
            if isinstance(op, ast.FloorDiv):
                what = "count" if site.body.is_kernel else "grid"
                why = f"a floor-divided {what} drops the last, partial block"
                yield site.replace(node, f"{module}.cdiv({text(left)}, {text(right)})", 4, why, why)
        case ast.UnaryOp(_, operand):
            yield site.replace(node, site.operand(operand), 0.5)
            if text(node) == "-1":
                yield site.replace(node, "0", 1.5).given({"constant": 1})
        case ast.Compare(a, [first, second], [ast.BinOp(b, ast.BitAnd(), c), d]):
            halves = ast.Compare(a, [first], [b]), ast.Compare(c, [second], [d])
            meant = " & ".join(f"({ast.unparse(half)})" for half in halves)
            yield site.replace(node, meant, 50, "`&` binds more tightly than a comparison")
        case ast.Call(args=[top, bottom]) if called(node) == "cdiv":
            yield site.replace(node, f"({site.operand(top)} // {site.operand(bottom)})", 0.2)
    parent = text.parents[node]
    is_value = isinstance(parent, ast.Call | ast.keyword | ast.Assign | ast.BinOp)
    if is_value and getattr(parent, "func", None) is not node:
        if called(node) == "float" or site.kind(node)[0] == "float":
            odds = (
                3 if called(node) == "float" else 0.5 if called(parent) in ("exp", "exp2") else 0.02
            )
            yield site.replace(node, f"-{site.operand(node)}", odds)
        elif site.kind(node)[0] == "int" or text(node) == "1":
            for sign in "+-":
                yield site.replace(node, f"({text(node)} {sign} 1)", 0.01)
    if isinstance(node, ast.Name) and site.kind(node)[1] == 1 and isinstance(parent, ast.BinOp):
        for axes in ("[:, None]", "[None, :]"):
            yield site.replace(node, node.id + axes, 0.15, "a missing broadcast")


def _masks(site: Site) -> dict[str, float]:
    """Return the masks at hand: variables, and the comparisons that the function writes out."""
    written = (node for node in ast.walk(site.body.tree) if isinstance(node, ast.Compare))
    found = {f"({site.text(n)})": 0.5 for n in written if {*names(n)} <= site.scope.kinds.keys()}
    for name, (kind, rank) in site.scope.kinds.items():
        if kind == "mask" and rank:
            found[name] = 1.0 if site.body.reads[name] else 5.0
    return found


def _bounds(site: Site, pointers: ast.expr) -> dict[str, float]:
    """Return new masks, each of which holds one of the pointers' indices below one size."""
    sizes = parameters(site.body.tree) if isinstance(site.body.tree, ast.FunctionDef) else []
    blocks = [
        node if not isinstance(outer := site.text.parents[node], ast.Subscript) else outer
        for node in ast.walk(pointers)
        if isinstance(node, ast.Name) and site.kind(node)[0] == "int" and site.kind(node)[1]
    ]
    return {
        f"({site.text(block)} < {size})": 0.02 if site.body.reads[size] else 1.0
        for block in blocks
        for size in sizes
        if site.scope.kinds.get(size) == ("int", 0)
    }


def _accesses(site: Site, call: ast.Call) -> Iterator[Edit]:
    if (place := ACCESSES.get(called(call) or "")) is None or not call.args:
        return
    text, given = site.text, {keyword.arg: keyword.value for keyword in call.keywords}
    given |= dict(zip(("mask", "other"), call.args[place:], strict=False))
    end = max(span[1] for span in (*map(text.span, call.args), *map(text.span, call.keywords)))
    is_load = called(call) == "load"

    def adding(words: str, odds: float, why: str) -> Edit:
        says = f"it needs {quoted(words)}"
        return site.lesson(call, [((end, end), f", {words}")], odds, why, says, words)

    for mask, odds in (_bounds(site, call.args[0]) | _masks(site)).items():
        if "mask" not in given:
            other = ", other=0" * (is_load and "other" not in given)
            yield adding(f"mask={mask}{other}", 3 * odds, "a missing tail mask")
        elif mask.strip("()") not in text(given["mask"]):
            old = site.operand(given["mask"])
            is_flat = "None" not in mask and site.kind(ast.parse(mask, mode="eval").body)[1] == 1
            spread = is_flat and ("None" in old or site.kind(call.args[0])[1] == 2)
            for new in (f"{mask}[:, None]", f"{mask}[None, :]") if spread else (mask,):
                why = "the mask lets too much through"
                yield site.replace(given["mask"], f"{old} & {new}", 0.6 * odds, why)
    if is_load and "mask" in given and "other" not in given:
        for fill, odds in _FILLS.items():
            yield adding(f"other={fill}", 3 * odds, "masked lanes join the result")
    if is_load and called(text.parents[call]) != "to":
        why = "the arithmetic is done in the input's own dtype"
        yield site.replace(call, f"{text(call)}.to({text.tl}.float32)", 0.7, why, why)


def _spare_lanes(site: Site, call: ast.Call) -> Iterator[Edit]:
    """Blank the spare lanes of what a reduction is given, where that variable is assigned."""
    if called(call) not in _REDUCTIONS or not call.args:
        return
    fill = '-float("inf")' if "max" in (called(call) or "") else "0"
    why = f"spare lanes, which the mask leaves out, enter the {quoted(site.text(call.func))}"
    why += f" on line {call.lineno}"
    fed = {name for name in names(call.args[0]) if site.scope.kinds.get(name, ("", 0))[1]}
    latest = {
        node.targets[0].id: node.value
        for node in sorted(ast.walk(site.body.tree), key=lambda node: getattr(node, "lineno", 0))
        if isinstance(node, ast.Assign) and node.lineno < site.statement.lineno
        if isinstance(node.targets[0], ast.Name) and node.targets[0].id in fed
    }
    places = [(value, 0.3) for value in latest.values() if not any(calls(value, "load"))]
    for (mask, odds), (node, share) in itertools.product(
        _masks(site).items(), [*places, (call.args[0], 0.1)]
    ):
        new = f"{site.text.tl}.where({mask}, {site.text(node)}, {fill})"
        yield site.replace(node, new, odds * share, why)


def _statements(site: Site) -> Iterator[Edit]:
    text, statement = site.text, site.statement
    span, shown = text.span(statement), quoted(text(statement))
    match statement:
        case ast.Assign([ast.Name(name) as target], value) if name in site.scope.kinds:
            if name not in names(value):
                gap = text.span(target)[1], text.source.index("=", span[0]) + 1
                why = f"this overwrites `{name}` instead of updating it"
                yield site.within(statement, [(gap, " +=")], 15, why)
                yield site.within(statement, [(gap, " *=")], 0.5, why)
        case ast.Expr(ast.Call(args=arguments) as call) if called(call) not in ACCESSES:
            for name in (each.id for each in arguments if isinstance(each, ast.Name)):
                if site.body.is_kernel:
                    why = "the result is thrown away"
                    yield site.replace(statement, f"{name} = {text(statement)}", 5, why)
        case ast.FunctionDef():
            for a, b in itertools.pairwise(statement.args.args):
                says = f"`{a.arg}` and `{b.arg}` are the wrong way round, here or in the launch"
                yield site.edit(a, [(text.span(a), text(b)), (text.span(b), text(a))], 0.02, says)
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
        return
    if site.body.is_kernel and not _defines(site):
        odds, why = 3 if isinstance(statement, ast.Return | ast.Expr) else 0.1, ""
        if isinstance(statement, ast.Return):
            why = "a program that returns early leaves its part unwritten"
        yield site.lesson(statement, [(span, "pass")], odds, why, f"{shown} should not be here", "")
    if isinstance(loop := text.parents[statement], ast.For | ast.While) and site.body.is_kernel:
        over = "the K loop" if any(calls(loop, "dot")) else "the loop"
        start, end = text.span(loop)
        margin = text.source[text.source.rfind("\n", 0, start) + 1 : start]
        moved = textwrap.indent(ast.unparse(statement), margin).lstrip()
        odds = 0.05 if _defines(site) or isinstance(statement, ast.AugAssign) else 1
        for side, change in (
            ("after", ((end, end), f"\n{margin}{moved}")),
            ("before", ((start, start), f"{moved}\n{margin}")),
        ):
            why, says = f"{shown} is inside {over}", f"it belongs {side} the loop"
            yield site.lesson(statement, [(span, "pass"), change], odds, why, says, "")


def _defines(site: Site) -> bool:
    """Return whether the statement gives a variable its first value."""
    known = parameters(site.body.tree) if isinstance(site.body.tree, ast.FunctionDef) else []
    targets = (name for each in getattr(site.statement, "targets", ()) for name in names(each))
    return any(name not in site.scope.kinds and name not in known for name in targets)
