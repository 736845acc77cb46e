"""Lists the small edits that might mend a file, the likeliest first, from that file alone.

None is ever reported on its looks: `trials` makes each in turn, and runs the tests.
"""

import ast
import functools
import heapq
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from triton_katas.errors import Code
from triton_katas.grader.causes import pieces, terms, tokens, weights
from triton_katas.grader.causes.scopes import Scope, Scopes
from triton_katas.grader.causes.sites import Body, Clues, Edit, Site, Text
from triton_katas.grader.findings import Finding
from triton_katas.spec import Case
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import called, calls, is_kernel, kernels, names

_TOKEN = re.compile(r"[\w.]+|[^\s\w]")
_OF_ADDRESSES = (Code.OUT_OF_BOUNDS, Code.RACE, Code.UNWRITTEN_OUTPUT)
_STOPPED = (Code.CRASH, Code.COMPILE_ERROR)
_MOST_EDITS = 2000
_REACH = 24  # characters either side of an edit that are read for its context


def candidates(
    submission: Submission, finding: Finding, failing: Scopes, passing: Scopes, case: Case | None
) -> list[Edit]:
    """Return the edits of the statements that ran."""
    text, body_of = Text(submission), functools.cache(Body)
    regions, stopped = _regions(text, failing, finding), finding.code in _STOPPED
    launched: Scopes = {k: Scope() for k in kernels(submission.tree) if k.body[-1] in failing}
    of_values = not stopped and finding.code not in _OF_ADDRESSES
    found: list[Edit] = []
    far = case is not None and "far" in case.layouts  # so an offset passed 2^31
    for statement, scope in {**failing, **launched}.items():
        body = body_of(_function(text, statement))
        if case and case.advisory and not body.is_kernel:
            continue  # an edit of host code can end the process, and the file has passed
        calm = passing.get(statement, Scope()) if passing and scope.visits else None
        site = Site(text, body, statement, scope, calm, regions, stopped, of_values)
        found += (
            pieces.wider(site)
            if far
            else [edit for kind in (tokens, terms, pieces) for edit in kind.edits(site)]
        )
    found = heapq.nlargest(_MOST_EDITS, found, key=lambda edit: weights.score(edit.clues))
    pairs = Counter(_pairs(text.source))
    found = [edit.given(_fluency(text.source, pairs, edit)) for edit in found]
    found += _together(found)
    return sorted(found, key=lambda edit: (-weights.score(edit.clues), edit.line, edit.says))


def _function(text: Text, node: ast.AST) -> ast.AST:
    return next(n for n in text.around(node) if isinstance(n, ast.FunctionDef | ast.Module))


def _regions(text: Text, ran: Iterable[ast.stmt], finding: Finding) -> dict[ast.AST, str]:
    """Say of each part of the file how it bears on what went wrong."""
    here = [s for s in ran if s.lineno <= (finding.line or 0) <= (s.end_lineno or 0)]
    here = sorted(here, key=lambda statement: statement.lineno)[-1:]
    of_addresses, stopped = finding.code in _OF_ADDRESSES, finding.code in _STOPPED
    how = "an error" if stopped else "an address" if of_addresses else "a value"
    regions: dict[ast.AST, str] = {text.submission.tree: f"on the host, for {how}"}
    for function in text.submission.functions.values():
        inside = [statement for statement in here if function in text.around(statement)]
        seeds: list[ast.AST]
        if is_kernel(function):
            regions[function] = "beside the way" if inside else "in another kernel"
            seeds = [*_addresses(function)] if of_addresses else [] if stopped else [function]
            if inside and finding.code == Code.OUT_OF_BOUNDS:
                seeds = [*_addresses(inside[0])]
        else:
            seeds = [
                n for n in ast.walk(function) if isinstance(getattr(n, "func", 0), ast.Subscript)
            ]
            if not (of_addresses or stopped):
                regions |= dict.fromkeys(
                    _feeding(text, function, _passed_on(text, function)), "passed on"
                )
        if inside and stopped:
            seeds = [*inside]
        where = f"on the way to {how}" if is_kernel(function) or inside else "feeding a launch"
        regions |= dict.fromkeys(_feeding(text, function, seeds), where)
        for test in (n.test for n in ast.walk(function) if isinstance(n, ast.If) and _refuses(n)):
            regions |= {} if stopped else {test: "in a refusal"}
        if inside and of_addresses and is_kernel(function):
            access = [*_addresses(inside[0]), *calls(inside[0], *pieces.ACCESSES)]
            regions |= dict.fromkeys(access, "in the access")
        for call in calls(function, "store") if of_addresses else ():
            regions |= dict.fromkeys(call.args[1:2], "beside the way")
    return regions | dict.fromkeys(here if stopped else (), "at the error")


def _refuses(node: ast.If) -> bool:
    return isinstance(node.body[0], ast.Raise)


def _passed_on(text: Text, function: ast.FunctionDef) -> list[ast.AST]:
    """Return what host code hands to the file's other functions, or back to its caller."""
    own = {*text.submission.functions, "apply", "save_for_backward"}
    return [n for n in ast.walk(function) if isinstance(n, ast.Return)] + [*calls(function, *own)]


def _addresses(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield the pointers and masks of the accesses, and whole calls of any other kind."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        place = pieces.ACCESSES.get(called(call) or "")
        if place is not None:
            yield from (*call.args[:1], *call.args[place : place + 1])
            yield from (keyword.value for keyword in call.keywords if keyword.arg == "mask")
        elif isinstance(call.func, ast.Name) and not isinstance(tree, ast.FunctionDef):
            yield call


def _feeding(text: Text, kernel: ast.FunctionDef, seeds: list[ast.AST]) -> list[ast.AST]:
    """Return the seeds, and the statements and tests that their values depend on."""
    sources: dict[str, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(kernel):
        for target in [node.target] if hasattr(node, "target") else getattr(node, "targets", ()):
            for name in names(target):
                sources[name].append(node.iter if isinstance(node, ast.For) else node)
    found = list(seeds)
    for node in found:
        guards = (getattr(n, "test", None) or getattr(n, "iter", None) for n in text.around(node))
        more = [*filter(None, guards), *(each for name in names(node) for each in sources[name])]
        found += [each for each in dict.fromkeys(more) if each not in found]
    return found


def _pairs(code: str) -> list[tuple[str, ...]]:
    """Return each run of two and of three tokens."""
    words = _TOKEN.findall(code)
    return [tuple(words[i : i + n]) for n in (2, 3) for i in range(len(words) - n + 1)]


def _fluency(source: str, pairs: Counter[tuple[str, ...]], edit: Edit) -> Clues:
    """Say how much the place reads like the rest of the file, before the edit and after."""
    (start, end), new = edit.changes[0]
    if len(edit.changes) > 1 or len(new) + end - start > 2 * _REACH:
        return {}
    left, right = source[max(0, start - _REACH) : start], source[end : end + _REACH]
    before, after = ({*_pairs(left + piece + right)} for piece in (source[start:end], new))
    gained = [pairs[pair] > 0 for pair in after - before] or [False]
    lost = [pairs[pair] > 1 for pair in before - after] or [False]
    return {"new is familiar": sum(gained) / len(gained), "old is familiar": sum(lost) / len(lost)}


def _together(edits: Iterable[Edit]) -> Iterator[Edit]:
    """Yield each family's edits as one."""
    families: dict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        if edit.family:
            families[edit.family].append(edit)
    for group in families.values():
        spans = sorted(span for edit in group for span, _ in edit.changes)
        if len(group) < 2 or any(a[1] > b[0] for a, b in itertools.pairwise(spans)):
            continue
        first = min(group, key=lambda edit: edit.line)
        lines = sorted({edit.line for edit in group} - {first.line})
        where = f"on line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
        says = f"{first.says}, and likewise {where if lines else 'elsewhere on the line'}"
        changes = tuple(change for edit in group for change in edit.changes)
        least = min((edit.clues for edit in group), key=weights.score)
        yield Edit(changes, first.line, least | {"repeated": 1}, says)
