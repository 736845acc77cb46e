"""Tells racecheck's reports on code that Triton adds from those on a file's own statements."""

import ast
import re
from collections import Counter

from triton_katas.submission import syntax

ENDED = "Every call has ended."
DISPATCH = "(racecheck's reports on how Triton gives a Gluon kernel's warps their parts)"
SET_UP = "(racecheck's warnings on the barriers that Triton sets up for a loop)"


def tritons_own(output: str, solution: str) -> dict[str, int]:
    """Count the reports of each kind, if the run ended well and it has no others.

    `DISPATCH`: a barrier of all threads stands between each write of that byte and its read, and
    racecheck now and then overlooks it. The read is the only one on the kernel's `def` line.

    `SET_UP`: Triton 3.7 lets an elected thread of the first warp set up a loop's barriers, and
    thread 0 use them at once. Those are the only writes on a loop's `for` line.
    """
    tree = ast.parse(solution)
    heads = {kernel.lineno for kernel in syntax.gluon_kernels(tree)}
    nodes = (node for kernel in syntax.kernels(tree) for node in ast.walk(kernel))
    loops = {node.lineno for node in nodes if isinstance(node, ast.For)}

    def kind(severity: str, report: str) -> str | None:
        if _only_on(heads, "Read", report):
            return DISPATCH
        return SET_UP if severity == "Warning" and _only_on(loops, "Write", report) else None

    _, *parts = re.split(r"(\w+): Race reported between", output)
    kinds = [kind(*pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    all_seen = re.search(rf"RACECHECK SUMMARY: {len(kinds)} hazards? displayed", output)
    return Counter(filter(None, kinds)) if ENDED in output and all_seen and all(kinds) else {}


def _only_on(lines: set[int], access: str, report: str) -> bool:
    found = re.findall(rf"{access} access at (?:.* in solution\.py:(\d+))?", report)
    return bool(found) and all(line and int(line) in lines for line in found)
