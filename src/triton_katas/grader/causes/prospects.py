"""Picks the edits that tell whether a search is worth its time, where the file's fix is known."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

from triton_katas.grader.causes.sites import Edit

_TOKEN = re.compile(r"\w+|[^\s\w(),]")
_WITHIN_REACH = 700  # edits: a search of a few seconds gets no further
_NEAREST, _LIKELIEST = 8, 4


def best(edits: Sequence[Edit], source: str, fixed: str) -> list[Edit]:
    """Of the edits where `fixed` differs, return the nearest to it and the likeliest."""
    matcher = difflib.SequenceMatcher(None, source.split("\n"), fixed.split("\n"), autojunk=False)
    hunks = [(low, high - 1) for kind, low, high, *_ in matcher.get_opcodes() if kind != "equal"]
    surplus = Counter(_TOKEN.findall(source))
    surplus.subtract(_TOKEN.findall(fixed))

    def touches(edit: Edit) -> bool:
        lines = [source.count("\n", 0, place) for span, _ in edit.changes for place in span]
        # A hunk that only adds lines ends before it begins, and so stands for its two neighbours.
        return any(min(lines) <= max(hunk) and min(hunk) <= max(lines) for hunk in hunks)

    def distance(edit: Edit) -> int:
        left = surplus.copy()
        for (start, end), new in edit.changes:
            left.subtract(_TOKEN.findall(source[start:end]))
            left.update(_TOKEN.findall(new))
        return sum(map(abs, left.values()))

    there = list(filter(touches, edits[:_WITHIN_REACH]))
    return [*sorted(there, key=distance)[:_NEAREST], *there[:_LIKELIEST]]
