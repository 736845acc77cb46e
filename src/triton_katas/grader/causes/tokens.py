"""Edits of one token: a name, an operator, a number or a function, and two arguments swapped."""

import ast
import itertools
import math
import re
from collections.abc import Iterator

from triton_katas.grader.causes.renaming import TEXTS, affinity, parameter_of, renames
from triton_katas.grader.causes.sites import Edit, Site, quoted
from triton_katas.submission.syntax import called, names

# What was typed: what may have been meant, with its odds.
_OPERATORS: dict[str, dict[str, float]] = {
    "+": {"-": 0.7, "*": 0.7, "/": 0.1},
    "-": {"+": 2, "*": 1},
    "*": {"+": 0.7, "/": 0.3, "//": 0.3, "-": 0.15, "%": 0.15},
    "/": {"*": 2, "//": 0.5, "+": 0.5, "-": 0.2},
    "//": {"%": 2, "*": 1.5, "/": 1},
    "%": {"//": 2, "*": 0.2},
    "**": {"*": 1},
    "&": {"|": 0.5},
    "|": {"&": 8},
    "^": {"&": 1, "|": 1},
    "<<": {">>": 2},
    ">>": {"<<": 2},
    "<": {"<=": 0.7, ">": 0.5, ">=": 0.3},
    "<=": {"<": 8, ">=": 1, ">": 0.5},
    ">": {"<": 3, ">=": 2, "<=": 0.5},
    ">=": {">": 2, "<": 2, "<=": 1},
    "==": {"!=": 1, "<": 0.3, ">": 0.2},
    "!=": {"==": 2, "<": 0.5},
    "and": {"or": 1},
    "or": {"and": 1},
    "is": {"is not": 1},
    "is not": {"is": 1},
    "+=": {"-=": 0.5, "*=": 0.5, "=": 0.3},
    "-=": {"+=": 4},
    "*=": {"+=": 2, "/=": 0.5},
    "/=": {"*=": 2},
}
_LESSONS = {
    ("|", "&"): "masks joined with `|` let a lane through if either holds",
    ("<=", "<"): "a bound that is off by one",
}
# Functions, methods and types that are typed for one another.
_KIN = """max min sum; maximum minimum; argmax argmin; exp exp2; log log2; exp log; sqrt rsqrt;
    sin cos; sigmoid tanh; cumsum sum; program_id num_programs; store atomic_add;
    atomic_add atomic_max atomic_min; float32 float16 bfloat16; int64 int32 int8; floor ceil;
    zeros empty ones; zeros_like empty_like ones_like; new_zeros new_empty; stride size"""
_KIN_LESSONS = {
    "float32": "values are rounded to {} along the way",
    "store": "`{}` adds to memory that may be uninitialised, and each element has only one writer",
    "zeros": "the kernel needs zeros, and `{}` leaves the memory uninitialised",
}


def edits(site: Site) -> Iterator[Edit]:
    for node in site.nodes:
        match node:
            case ast.Name():
                yield from renames(site, node)
                yield from _kin(site, node, node.id)
            case ast.Attribute():
                yield from _kin(site, node, node.attr)
            case ast.Constant():
                yield from _constants(site, node)
            case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
                yield from _operators(site, node, left, right)
            case ast.Compare(left, _, [right, *_]) | ast.BoolOp(_, [left, right, *_]):
                yield from _operators(site, node, left, right)
        yield from _swaps(site, node)


def _kin(site: Site, node: ast.Name | ast.Attribute, old: str) -> Iterator[Edit]:
    if isinstance(node, ast.Name) and old in site.scope.kinds:
        return
    end = site.text.span(node)[1]
    for group in (group.split() for group in _KIN.split(";")):
        for new in group if old in group else ():
            stem = new.removeprefix("new_").removesuffix("_like")
            lesson = "" if "ones" in old else _KIN_LESSONS.get(stem, "")
            odds = 2.0 if new == group[0] else 0.3 if old == "store" else 0.8
            if new != old:
                change = (end - len(old), end), new
                yield site.within(node, [change], odds, lesson.format(old)).given(
                    {"kin": 1, "kin, for a value": site.of_values}
                )


def _constants(site: Site, node: ast.Constant) -> Iterator[Edit]:
    value, parent = node.value, site.text.parents[node]
    guesses: dict[str, float] = {}
    if isinstance(value, bool):
        guesses = {str(not value): 1}
    elif isinstance(value, int):
        guesses = {
            str(value // 2): 0.3
        }  # never a much smaller or a larger block, which hides a bug
        guesses |= {str(value + 1): 0.7, str(value - 1): 1.5 if value else 0.1}
    elif isinstance(value, float):
        guesses = {f"{new:.16g}": 0.4 for new in (value * 2, value / 2, value + 1, value - 1)}
        guesses = {new if "." in new or "e" in new else f"{new}.0": 0.4 for new in guesses}
        guesses |= {"0.0": 1.5, "1.0": 0.5, repr(-value): 0.2}
    elif value in ("inf", "-inf"):
        guesses = {'"-inf"' if value == "inf" else '"inf"': 2}
    if type(value) in (int, float):
        guesses |= {'-float("inf")': 0.5} if value == 0 and site.body.is_kernel else {}
        for name, kind in site.scope.kinds.items():
            if kind in (("int", 0), ("float", 0)):
                guesses[name] = 0.01 if site.body.reads[name] else 0.5
    shown = parent if isinstance(parent, ast.expr) else node
    if isinstance(parent, ast.keyword):
        shown = parent  # type: ignore[assignment]
    for new, odds in guesses.items():
        if new not in (repr(value), "-0.0") and not (
            new == "0" and isinstance(parent, ast.UnaryOp)
        ):
            clue = "constant to name" if new in site.scope.kinds else "constant"
            yield site.within(shown, [(site.text.span(node), new)], odds).given(
                {clue: 1, "a float constant": type(value) is float}
            )


def _operators(
    site: Site, node: ast.expr | ast.stmt, left: ast.expr, right: ast.expr
) -> Iterator[Edit]:
    start, end = site.text.span(left)[1], site.text.span(right)[0]
    gap = re.sub(r"#.*", lambda comment: " " * len(comment[0]), site.text.source[start:end])
    found = re.search(r"is not|[^\s()\\]+", gap)
    assert found, "something stands between two operands"
    for new, odds in _OPERATORS.get(found[0], {}).items():
        change = (start + found.start(), start + found.end()), new
        clues = {"operator": 1.0, "operator on floats": site.kind(node)[0] == "float"}
        yield site.within(node, [change], odds, _LESSONS.get((found[0], new), "")).given(clues)


def _swaps(site: Site, node: ast.AST) -> Iterator[Edit]:
    odds = 0.5
    match node:
        case ast.Tuple([ast.Slice(), ast.Constant()] | [ast.Constant(), ast.Slice()] as items):
            a, b = map(site.text.span, items)
            changes = [(a, site.text(items[1])), (b, site.text(items[0]))]
            shown = site.text.parents[node]
            assert isinstance(shown, ast.expr)
            yield site.within(shown, changes, 1.5, "a broadcast along the wrong axis").given(
                {"axis": 1}
            )
            return
        case ast.Call(args=items) | ast.Tuple(items):
            pass
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Mod(), right):
            items, odds = [left, right], 0.2
        case _:
            return
    for (i, first), (j, second) in itertools.combinations(enumerate(items), 2):
        one, other = site.text(first), site.text(second)
        if one == other or any(_is_text(site, each) for each in (first, second)):
            continue
        chance = odds * (1 if j == i + 1 else 0.05)
        chance *= 4 if ast.Starred in (type(first), type(second)) else 1
        if isinstance(node, ast.Call):
            here, there = ({parameter_of(site, node, each) or "": 2.0} for each in (first, second))
            gain = sum(affinity(n, there) - affinity(n, here) for n in names(first))
            gain += sum(affinity(n, here) - affinity(n, there) for n in names(second))
            chance *= math.exp(0.75 * gain)
        changes = [(site.text.span(first), other), (site.text.span(second), one)]
        says = f"{quoted(one)} and {quoted(other)} are the wrong way round"
        is_launch = isinstance(getattr(node, "func", None), ast.Subscript)
        is_grid = isinstance(node, ast.Tuple) and called(first) == "cdiv"
        why = "`tl.program_id` does not follow the order of the grid's axes" * is_grid
        yield site.lesson(node, changes, chance * (1 + 5 * is_grid), why, says, "").given(
            {"swap": 1, "swap in a launch": is_launch}
        )


def _is_text(site: Site, node: ast.expr) -> bool:
    spelled = isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)
    return spelled or any(site.scope.kinds.get(name, ("",))[0] in TEXTS for name in names(node))
