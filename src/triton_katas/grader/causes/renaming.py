"""Guesses which variable was meant where another was typed."""

import ast
import builtins
import difflib
import functools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from triton_katas.grader.causes.sites import Clues, Edit, Site
from triton_katas.submission.syntax import called, parameters

TEXTS = {"str", "PosixPath"}  # never edited, since they may name files
_NUMBERS = {"int", "float", "limit"}
_MEMORY = {"pointer", "Tensor"}


def renames(site: Site, node: ast.Name) -> Iterator[Edit]:
    """Yield an edit for each other variable at hand that could change the failing test."""
    old, scope, reads, parent = node.id, site.scope, site.body.reads, site.text.parents[node]
    stored, undefined = _is_stored(node), old not in scope.kinds
    kind, wanted = site.kind(node), _wanted(site, node)
    if kind[0] in TEXTS or (undefined and not stored and _names_a_library(site, node)):
        return
    if stored and undefined and reads[old]:  # a variable that is read needs its assignment
        return
    near, known = neighbours(site, node), frozenset(scope.kinds)
    here = Counter(each.id for each in site.nodes if isinstance(each, ast.Name))
    siblings = [
        *getattr(parent, "elts", ()),
        *(parent.args if isinstance(parent, ast.Call) else ()),
    ]
    items = [each.id for each in siblings if isinstance(each, ast.Name)]
    calm = site.calm.traces if site.calm else {}
    shown = parent if isinstance(parent, ast.expr) else node
    for new, other in scope.kinds.items():
        same = not stored and scope.traces.get(new, 0) == scope.traces.get(old, 1)
        if new == old or same or other[0] in TEXTS or (wanted and other[0] not in wanted):
            continue
        if other[0] == "limit" and kind[0] != "limit" and not isinstance(parent, ast.Compare):
            continue
        clues: Clues = {
            "rename": 1,
            "rename a target": stored,
            "typing": math.log(_chance_of_typing(old, new, known)),
            "misfit": undefined or (wanted is not None and kind[0] not in wanted),
            "other kind, and an error" if site.stopped else "other kind": other[0] != kind[0],
            "other rank": other[1] != kind[1],
            "new suits its neighbours": affinity(new, near),
            "old suits its neighbours": affinity(old, near),
            "new is never read": not reads[new],
            "new is read often": math.log1p(reads[new]),
            "old is read only here": reads[old] == 1,
            "old is read often": math.log1p(reads[old]),
            "new is in the statement": new in here,
            "old is in it twice": here[old] > 1,
            "old is an item twice": items.count(old) > 1,
            "new is fresh": site.freshness(new),
            "old is fresh": site.freshness(old),
            "equal where it passed": calm.get(new, 0) == calm.get(old, 1),
            "unequal where it passed": calm.get(new, 0) != calm.get(old, 0)
            and {new, old} <= {*calm},
        }
        if site.least_odds(node, clues) < 1:
            edit = site.within(shown, [(site.text.span(node), new)], 1).given(clues)
            # Made everywhere, a rename would only swap a block's size for one that hides the bug.
            yield edit if undefined or not reads[new] else replace(edit, family=None)


def _names_a_library(site: Site, node: ast.Name) -> bool:
    return hasattr(site.text.submission.module, node.id) or hasattr(builtins, node.id)


def _wanted(site: Site, node: ast.Name) -> set[str] | None:
    """Return the kinds of value that can stand here, where the place alone tells."""
    parent = site.text.parents[node]
    if isinstance(parent, ast.keyword) and parent.arg == "mask":
        return {"mask"}
    if isinstance(parent, ast.Call) and (parameter := parameter_of(site, parent, node)):
        return _MEMORY | {"NoneType"} if parameter.endswith("_ptr") else None
    if isinstance(parent, ast.Call) and called(parent) in ("arange", "range", "cdiv"):
        return {"int"}
    if not site.body.is_kernel:
        return None
    if isinstance(parent, ast.Call) and called(parent) in ("load", "store", "atomic_add"):
        place = parent.args.index(node) if node in parent.args else None
        mask = 1 if called(parent) == "load" else 2
        return {"pointer"} if place == 0 else {"mask"} if place == mask else None
    if isinstance(parent, ast.BinOp) and isinstance(
        parent.op, ast.Mult | ast.Div | ast.FloorDiv | ast.Mod
    ):
        return _NUMBERS | {"mask"}
    return _NUMBERS | {"NoneType", "str"} if isinstance(parent, ast.Compare) else None


@functools.lru_cache(maxsize=2**16)
def _chance_of_typing(old: str, new: str, known: frozenset[str]) -> float:
    """Return the chance that a slip at `new` gives `old`, of all the names `known`."""
    return math.exp(6 * _likeness(old, new)) / _total(new, known) + 0.3 / len(known)


@functools.lru_cache(maxsize=2**14)
def _total(name: str, known: frozenset[str]) -> float:
    return 1 + sum(math.exp(6 * _likeness(each, name)) for each in known if each != name)


@functools.cache
def _likeness(a: str, b: str) -> float:
    return 0.3 if len(a) == len(b) == 1 else difflib.SequenceMatcher(None, a, b).ratio()


@functools.cache
def _words(name: str) -> frozenset[str]:
    """Return the pieces of a name: `stride`, `a` and `m` for `stride_am`."""
    parts = name.lower().split("_")
    return frozenset(word for part in parts for word in (part if len(part) == 2 else [part]))


def neighbours(site: Site, node: ast.expr) -> dict[str, float]:
    """Return the names around this node, the nearest weighing most."""
    near: dict[str, float] = {}
    weight, inner = 1.0, node
    for outer in site.text.around(node):
        if isinstance(outer, ast.keyword) and outer.arg:
            near.setdefault(outer.arg, 2 * weight)
        if isinstance(outer, ast.Call) and (parameter := parameter_of(site, outer, inner)):
            return near | {parameter: 2 * weight}
        if outer is not site.statement or isinstance(outer, ast.Assign | ast.AugAssign):
            found = (n for n in ast.walk(outer) if isinstance(n, ast.Name) and n is not node)
            if new := {n.id for n in found if n.id in site.scope.kinds or _is_stored(n)} - {*near}:
                near |= dict.fromkeys(new, weight / len(new))
                weight *= 0.6
        if outer is site.statement:
            break
        inner = outer  # type: ignore[assignment]
    return near


def _is_stored(node: ast.Name) -> bool:
    return isinstance(node.ctx, ast.Store)


def parameter_of(site: Site, call: ast.Call, argument: ast.AST) -> str | None:
    """Return the name that the file's own function or kernel has for a positional argument."""
    target = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    function = site.text.submission.functions.get(called(target) or "")
    if function is None or argument not in call.args:
        return None
    index, known = call.args.index(argument), parameters(function)
    if any(isinstance(earlier, ast.Starred) for earlier in call.args[:index]):
        if any(isinstance(later, ast.Starred) for later in call.args[index:]):
            return None
        known = [name for name in known if name not in {each.arg for each in call.keywords}]
        index -= len(call.args)
    return known[index] if -len(known) <= index < len(known) else None


def affinity(name: str, near: dict[str, float]) -> float:
    """Names that share a piece go together, as `offs_m` and `M` do; a name seldom meets itself."""
    return sum(
        weight * (0.0 if other == name and weight < 2 else bool(_words(name) & _words(other)))
        for other, weight in near.items()
    )
