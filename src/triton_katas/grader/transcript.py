"""Says whose call each part of a file's output comes from.

A child's output and its events travel apart, so a title keeps its place by travelling in the
output, between two characters that Unicode reserves for a program's own use.
"""

import ast
import contextlib
import io
import os
import re
import sys
from collections.abc import Callable

from triton_katas.plumbing.advice import Advice
from triton_katas.submission.file import Submission

WHILE_LOADING = "While the file was loading"
OWN_CALL = "The check's own call, `print(run())`"
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MOST_KEPT = 50_000  # characters of one call
_MOST_QUOTED = 60


class Overheard(io.StringIO):
    """Stands in for standard output, and keeps the start of what the latest calls printed."""

    def __init__(self) -> None:
        super().__init__()
        self._parts: dict[str, io.StringIO] | None = None
        self._part: io.StringIO | None = None

    def begin(self) -> None:
        """Keep what follows, and forget what came before."""
        self._parts, self._part = {}, None

    def during(self, what: str) -> "Overheard":
        """File what follows under these words, which complete "it happened"."""
        if self._parts is not None:
            self._part = self._parts.setdefault(what, io.StringIO())
        return self

    def write(self, text: str) -> int:
        if self._part is not None:
            self._part.write(text[: _MOST_KEPT - self._part.tell()])
        return len(text)

    def end(self) -> dict[str, str]:
        """Stop keeping, and return what was printed, by when it was."""
        parts, self._parts, self._part = self._parts or {}, None, None
        return {what: part.getvalue() for what, part in parts.items() if part.tell()}


def send_title(title: str) -> None:
    """In a child, put a title between what has been printed and what will be."""
    with contextlib.suppress(AttributeError, OSError, ValueError):  # the file may have closed them
        sys.stdout.flush()
        sys.stderr.flush()
        os.write(1, f"{_OPEN}{title}{_CLOSE}".encode(errors="replace"))


def parted(printed: Callable[[str, str], None]) -> Callable[[str], None]:
    """Return a listener to a child's output, which passes on each text after its title."""
    title, in_title = WHILE_LOADING, False

    def listen(output: str) -> None:
        nonlocal title, in_title
        for piece in filter(None, re.split(f"([{_OPEN}{_CLOSE}])", output)):
            if piece in (_OPEN, _CLOSE):
                in_title = piece == _OPEN
                title = "" if in_title else title
            elif in_title:
                title += piece
            else:
                printed(title, piece)

    return listen


def left_out(submission: Submission) -> str | None:
    """Return a note on the statements that a check does not run, unless it makes the same call."""
    skipped = [
        node for node in submission.only_for_a_script() if ast.unparse(node) != "print(run())"
    ]
    if not skipped:
        return None
    text = ast.unparse(skipped[0]).partition("\n")[0]
    quoted = text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]} ..."
    more = f", and {len(skipped) - 1} more" if skipped[1:] else ""
    return (
        f"The check makes its own calls, so it skips line {skipped[0].lineno}, `{quoted}`{more}. "
        f"{Advice.AS_WRITTEN.words()}"
    )
