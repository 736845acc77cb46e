"""A place in the user's file where an edit can be made, and the edit itself."""

import ast
import bisect
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from triton_katas.grader.causes import weights
from triton_katas.grader.causes.scopes import Kind, Scope
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import is_kernel, names

Span = tuple[int, int]  # of characters in the file
Clues = dict[str, float]
Change = tuple[Span, str]
_WIDEST_QUOTE = 60
_KINDS = {"float": "a float", "int": "an index", "mask": "a mask", "pointer": "a pointer"}


@dataclass(frozen=True)
class Edit:
    """One guess at a repair.

    Attributes:
        changes: Pieces of the file, each with the text that takes its place.
        line: Where the bug is, if the guess is right.
        clues: What speaks for or against it, by the names that `weights` has.
        says: The edit in words.
        family: Edits that share one are also tried all at once, since a slip is often repeated.
    """

    changes: tuple[Change, ...]
    line: int
    clues: Clues
    says: str
    family: str | None = None

    def given(self, clues: Clues) -> "Edit":
        """Return the edit with these clues too."""
        self.clues.update(clues)
        return self

    def apply(self, source: str) -> str:
        for (start, end), text in sorted(self.changes, reverse=True):
            source = source[:start] + text + source[end:]
        return source


class Text:
    """The file, with what it takes to go between its tree and its characters."""

    def __init__(self, submission: Submission) -> None:
        self.submission, self.source = submission, submission.source
        self._lines = self.source.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        walk = ast.walk(submission.tree)
        self.parents = {child: node for node in walk for child in ast.iter_child_nodes(node)}
        found = re.search(r"\b(\w+)\.(?:program_id|arange|load|store)\(", self.source)
        self.tl = found[1] if found else "tl"
        self.span = cache(self._span)

    def _span(self, node: ast.expr | ast.stmt | ast.arg | ast.keyword) -> Span:
        def at(line: int, byte: int) -> int:
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:byte].decode())

        return at(node.lineno, node.col_offset), at(node.end_lineno or 0, node.end_col_offset or 0)

    def __call__(self, node: ast.expr | ast.stmt | ast.arg | ast.keyword) -> str:
        return self.source[slice(*self.span(node))]

    def line_at(self, position: int) -> int:
        return bisect.bisect(self._starts, position)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield what holds this node, innermost first."""
        while node in self.parents:
            yield (node := self.parents[node])


class Body:
    """One function of the file, or its top level."""

    def __init__(self, tree: ast.AST) -> None:
        self.tree = tree
        self.is_kernel = isinstance(tree, ast.FunctionDef) and is_kernel(tree)
        self.reads, self.assigned = Counter[str](), defaultdict[str, list[int]](list)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self.reads[node.id] += 1
            elif isinstance(node, ast.Name):
                self.assigned[node.id].append(node.lineno)


@dataclass
class Site:
    """A statement that ran. Its methods make edits, with the clues that the place gives."""

    text: Text
    body: Body
    statement: ast.stmt
    scope: Scope
    calm: Scope | None  # its scope in the tests that passed; empty if it did not run in them
    regions: Mapping[ast.AST, str]  # how each part of the file bears on what went wrong
    stopped: bool  # whether the test ended in an error, and not in a wrong result
    of_values: bool  # whether only the numbers were wrong, and no address

    def __post_init__(self) -> None:  # each node is asked about for hundreds of edits
        self.kind, self._place = cache(self._kind), cache(self._clues_of_place)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """The statement and its own expressions: no inner statements, types or messages."""
        found: list[ast.AST] = [self.statement]
        for node in found:
            for name, value in ast.iter_fields(node):
                if name not in ("annotation", "returns", "msg", "exc") and not isinstance(
                    node, ast.Assert
                ):
                    children = value if isinstance(value, list) else [value]
                    wanted = ast.expr | ast.keyword | ast.comprehension
                    found += [child for child in children if isinstance(child, wanted)]
        return found

    def _kind(self, node: ast.AST) -> Kind:
        """Return what the expression probably is, from its variables."""
        if isinstance(node, ast.Name):
            return self.scope.kinds.get(node.id, ("", 0))
        kinds = [self.scope.kinds[name] for name in names(node) if name in self.scope.kinds]
        rank = max((rank for _, rank in kinds), default=0)
        order = ("pointer", "float", "mask", "int")
        found = next((kind for kind in order if kind in dict(kinds)), "")
        return "mask" if isinstance(node, ast.Compare) else found, rank

    def operand(self, node: ast.expr) -> str:
        """Return an expression's text, in brackets if an operator beside it could split it."""
        plain = ast.Name | ast.Call | ast.Subscript | ast.Attribute | ast.Constant
        return self.text(node) if isinstance(node, plain) else f"({self.text(node)})"

    def freshness(self, name: str) -> float:
        """Return 1 for a variable that was assigned on the line before, and less for older ones."""
        ages = (self.statement.lineno - line for line in self.body.assigned[name])
        return 1 / min((age for age in ages if age > 0), default=math.inf)

    def least_odds(self, node: ast.AST, clues: Clues) -> float:
        """Return the odds that an edit with these clues must pass for a search to get that far."""
        score = weights.score(clues | self._place(node))
        return math.exp((weights.HOPELESS - score) / weights.WEIGHTS["odds"])

    def _clues_of_place(self, node: ast.AST) -> Clues:
        """Give its region, and its kind of value if the result was wrong but no address."""
        region = next(self.regions[n] for n in (node, *self.text.around(node)) if n in self.regions)
        if not self.of_values:
            return {region: 1}
        kind = self.kind(node if isinstance(node, ast.expr) else self.statement)[0]
        kind = "float" if isinstance(getattr(node, "value", None), float) else kind
        return {region: 1, f"a wrong value, and {_KINDS.get(kind, 'neither')}": 1}

    def edit(
        self, node: ast.AST, changes: Sequence[Change], odds: float, says: str, family: str = ""
    ) -> Edit:
        """Make an edit that has these `odds` in a file of which nothing else is known."""
        clues = {"odds": math.log(odds), **self._place(node)}
        if self.calm is not None and not self.calm.visits:
            clues["ran only when it failed"] = 1
        line = self.text.line_at(changes[0][0][0])
        kin = f"{self.body.is_kernel} {family}" if family else None
        return Edit(tuple(changes), line, clues, says, kin)

    def lesson(
        self,
        node: ast.AST,
        changes: Sequence[Change],
        odds: float,
        why: str,
        says: str,
        family: str,
    ) -> Edit:
        """Make an edit. One with a `why` mends a common mistake, and the finding says which."""
        if not why:
            return self.edit(node, changes, odds, says, family)
        says = f"{why}. {says[0].upper()}{says[1:]}"
        return self.edit(node, changes, odds, says, family).given({"a common mistake": 1})

    def replace(
        self, node: ast.expr | ast.stmt, new: str, odds: float, why: str = "", family: str = ""
    ) -> Edit:
        """Put `new` in a node's place."""
        says = f"{quoted(old := self.text(node))} should be {quoted(new)}"
        if len(old) > _WIDEST_QUOTE and new.startswith(old):
            says = f"it needs {quoted(new.removeprefix(old))}"
        return self.lesson(node, [(self.text.span(node), new)], odds, why, says, family)

    def within(
        self, node: ast.expr | ast.stmt, changes: Sequence[Change], odds: float, why: str = ""
    ) -> Edit:
        """Make `changes` inside a node, which the finding shows whole if it is short."""
        start, end = self.text.span(node)
        old = new = self.text.source[start:end]
        for (first, last), piece in sorted(changes, reverse=True):
            new = new[: first - start] + piece + new[last - start :]
        pieces = [(self.text.source[slice(*span)], piece) for span, piece in changes]
        says = f"{quoted(old)} should be {quoted(new)}"
        if len(" ".join(old.split())) > _WIDEST_QUOTE:
            says = ", and ".join(f"{quoted(a)} should be {quoted(b)}" for a, b in pieces)
        return self.lesson(node, changes, odds, why, says, repr(pieces))


def quoted(code: str) -> str:
    return f"`{' '.join(code.split())}`"
