"""Edits that put back a term or a factor that was left out."""

import ast
import itertools
import math
from collections.abc import Iterator

from triton_katas.grader.causes.renaming import affinity, neighbours
from triton_katas.grader.causes.sites import Clues, Edit, Site
from triton_katas.submission.syntax import calls, names


def edits(site: Site) -> Iterator[Edit]:
    for node in site.nodes:
        if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store):
            yield from _added_terms(site, node)
    if site.body.is_kernel:
        yield from _strides(site)
        yield from _lanes(site)
        yield from _rescaled(site)


def _strides(site: Site) -> Iterator[Edit]:
    """An integer parameter that nothing reads is often a stride that was left out."""
    kinds = site.scope.kinds
    unread = [n for n, kind in kinds.items() if kind == ("int", 0) and not site.body.reads[n]]
    indices = [
        name for name, (kind, _) in kinds.items() if kind == "int" and site.body.assigned[name]
    ]
    for node in site.nodes if unread else ():
        if (
            not isinstance(node, ast.Name)
            or site.kind(node) != ("pointer", 0)
            or site.body.assigned[node.id]
        ):
            continue
        for stride, index in itertools.product(unread, indices):
            odds = math.exp(affinity(index, {stride: 1.0}) + affinity(node.id, {stride: 1.0}) - 2)
            for term in (
                dict.fromkeys([index, *_spread(index, kinds[index][1], 2)])
                if index != stride
                else ()
            ):
                new = f"{node.id} + {term} * {stride}"
                yield site.replace(node, new, odds, f"nothing reads `{stride}`")


def _lanes(site: Site) -> Iterator[Edit]:
    """Make a block of an index that is a scalar."""
    match site.statement:
        case ast.Assign(_, value) if not any(calls(value, "arange")):
            values = value.elts if isinstance(value, ast.Tuple) else [value]
        case _:
            return
    for node in (each for each in values if site.kind(each) == ("int", 0)):
        for size in (name for name in site.scope.kinds if name.isupper()):
            if site.scope.kinds[size] == ("int", 0):
                new = f"{site.text(node)} + {site.text.tl}.arange(0, {size})"
                yield site.replace(node, new, 2 if size in names(node) else 0.1)


def _added_terms(site: Site, node: ast.expr) -> Iterator[Edit]:
    """A variable that nothing reads has often been left out of a sum or a product."""
    parent, kind = site.text.parents[node], site.kind(node)[0]
    is_part = (
        isinstance(parent, ast.Attribute | ast.Subscript) or getattr(parent, "func", 0) is node
    )
    if isinstance(node, ast.Constant) and node.value == 1 and node.value is not True:
        kind = "float"  # as in `1 - p`
    elif is_part or not isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.BinOp):
        return
    kind = kind or ("int" if any(calls(node, "program_id", "arange")) else "")
    summed = isinstance(parent, ast.BinOp | ast.AugAssign) and isinstance(parent.op, ast.Add)
    old, near = site.operand(node), neighbours(site, node)
    for name, (other, rank) in site.scope.kinds.items():
        if not {kind, other} <= {"int", "float", "pointer"} or other == "pointer":
            continue
        if (other == "float" and kind != "float") or name == old:
            continue
        clues: Clues = {
            "term": 1,
            "term is never read": not site.body.reads[name],
            "term is read often": math.log1p(site.body.reads[name]),
            "term is a neighbour": name in near,
            "term suits its neighbours": affinity(name, near),
            "term is fresh": site.freshness(name),
            "term is of the same kind": other == kind,
            "term after a name": not isinstance(node, ast.BinOp),
        }
        signs = {"*": 6 if summed and not rank else 1, "+": 0.7, "-": 0.7}
        signs |= {"/": 0.5} if kind == "float" else {"%": 0.5, "//": 0.5}
        least = site.least_odds(node, clues)
        for sign, share in signs.items():
            if (kind != "pointer" or sign == "+") and share > least:
                for term in _spread(name, rank, site.kind(node)[1]):
                    new = f"{old} {sign} {term}"
                    bare = not isinstance(parent, ast.BinOp | ast.UnaryOp) or summed
                    yield site.replace(node, new if bare else f"({new})", share).given(clues)


def _spread(name: str, rank: int, wanted: int) -> list[str]:
    """Return the ways in which a variable of this rank can join a block of the `wanted` one."""
    return [f"{name}[:, None]", f"{name}[None, :]"] if (rank, wanted) == (1, 2) else [name]


def _rescaled(site: Site) -> Iterator[Edit]:
    """Scale a running total before it is added to, as a moving maximum makes necessary."""
    match statement := site.statement:
        case ast.Assign([ast.Name(name) as target], value) | ast.AugAssign(
            ast.Name(name) as target, ast.Add(), value
        ):
            (kind, rank), why = site.kind(target), f"`{name}` is not rescaled before it is added to"
        case _:
            return
    reads = [each for each in ast.walk(value) if isinstance(each, ast.Name) and each.id == name]
    for other, (its_kind, its_rank) in site.scope.kinds.items():
        if not (kind == its_kind == "float" and other != name and its_rank <= min(rank, 1)):
            continue
        odds = 0.05 + site.freshness(other)
        for term in _spread(other, its_rank, rank):
            if isinstance(statement, ast.AugAssign):
                new = f"{name} = {name} * {term} + {site.operand(value)}"
                yield site.replace(statement, new, odds, why)
            elif reads and isinstance(site.text.parents[statement], ast.For | ast.While):
                yield site.replace(reads[0], f"({name} * {term})", odds, why)
