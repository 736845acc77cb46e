"""Edited copies of the file. Most are made by swapping one function, which is far quicker."""

import __future__

import ast
import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from types import ModuleType

from triton_katas.grader.causes.sites import Edit, Text
from triton_katas.grader.harness import patched
from triton_katas.grader.session import Session
from triton_katas.interpreter.operations.rewriting import revised
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import is_kernel, kernels

_Definition = ast.FunctionDef | ast.ClassDef
_numbers = itertools.count()


def loaded(session: Session, source: str) -> Session:
    """Return a silent session of its own for this text. Raise what stops it from loading."""
    submission = Submission(source, f"<trial {next(_numbers)}>")
    return session.loading(submission, progress=lambda what: None)


class _Swapped(Submission):
    """A loaded file with an edit's text, for a test that loads it anew as on another GPU."""

    def __init__(self, loaded: Submission, edit: Edit) -> None:
        vars(self).update(vars(loaded))
        self.source, self.filename = edit.apply(loaded.source), f"<trial {next(_numbers)}>"


class Copies:
    """Makes sessions in which the file behaves as if it had been edited."""

    def __init__(self, session: Session) -> None:
        self._session, self._text = session, Text(session.submission)
        self._spare: Session | None = None
        tree = session.submission.tree
        captured = {node.id for node in _at_loading(tree) if isinstance(node, ast.Name)}
        definitions = [node for node in tree.body if isinstance(node, _Definition)]
        self._swappable = [
            node
            for node in {node.name: node for node in definitions}.values()
            if _is_kernel(node) or not (node.name in captured or kernels(node))
        ]

    def whole(self, edit: Edit) -> Session:
        """Load the edited file from its first line."""
        if "library" in self._text.source:
            self._spare = None  # whose custom operators this replaces
        return loaded(self._session, edit.apply(self._text.source))

    @contextlib.contextmanager
    def quick(self, edit: Edit) -> Iterator[Session]:
        """Give a session that runs the edited code, though its tree may be the original's."""
        if (node := next((n for n in self._swappable if self._holds(n, edit)), None)) is None:
            yield self.whole(edit)
            return
        spare = self._spare = self._spare or loaded(_lenient(self._session), self._text.source)
        module = spare.submission.module
        trial = replace(spare, submission=_Swapped(spare.submission, edit))
        first = min(each.lineno for each in (node, *node.decorator_list))
        head = edit.apply(self._text.source[: self._text.span(node)[1]])
        text = "\n" * (first - 1) + head.split("\n", first - 1)[-1]
        if _is_kernel(node):
            (tree,) = ast.parse(text).body
            assert isinstance(tree, ast.FunctionDef)
            with revised(getattr(module, node.name), tree):
                yield trial
            return
        lazy = __future__.annotations.compiler_flag * hasattr(module, "annotations")
        with patched(module, node.name, lambda original: original):
            try:
                _forget(module)
                exec(compile(text, spare.submission.filename, "exec", lazy), vars(module))
                yield trial
            finally:
                _forget(module)

    def _holds(self, node: _Definition, edit: Edit) -> bool:
        start, end = self._text.span(node.body[0])[0], self._text.span(node)[1]
        return all(start <= first and last <= end for (first, last), _ in edit.changes)


def _lenient(session: Session) -> Session:
    """Leave out the rules that take long to observe. A repair meets them when it is confirmed."""
    spec = session.task.spec
    rules = replace(spec.rules, uncopied=(), host_waits=True, passes=None)
    return replace(session, task=replace(session.task, spec=replace(spec, rules=rules)))


def _is_kernel(node: _Definition) -> bool:
    return isinstance(node, ast.FunctionDef) and is_kernel(node)


def _at_loading(node: ast.AST) -> Iterator[ast.AST]:
    """Walk the code that runs when the file loads, which leaves out the bodies of functions."""
    yield node
    skipped = node.body if isinstance(node, ast.FunctionDef) else ()
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from _at_loading(child)


def _forget(module: ModuleType) -> None:
    for value in vars(module).values():
        if callable(value) and hasattr(value, "cache_clear"):
            value.cache_clear()
