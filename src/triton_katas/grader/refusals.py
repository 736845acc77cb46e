"""Turns the compiler's refusal of a launch into a finding."""

import ast
import re
from collections.abc import Iterator, Sequence

from triton_katas.errors import Code
from triton_katas.grader.findings import Finding
from triton_katas.grader.harness import Harness
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import calls

_PRINT = "The interpreter prints anything. Compiled, `print` takes one string and then tensors."


def lines_calling(tree: ast.Module, name: str) -> set[int]:
    """Return the lines that the calls of a function stand on."""
    return {n for call in calls(tree, name) for n in range(call.lineno, (call.end_lineno or 0) + 1)}


def findings_in(harness: Harness, reports: Sequence[Compiled]) -> Iterator[Finding]:
    """Yield the findings in the reports of one call."""
    for report in reports:
        if refusal := report.refusal:
            file = harness.submission
            refused = [r for r in reports if r.call_line == report.call_line and r.refusal]
            others = report.tuning is not None and len(refused) < report.tuning.count
            home = str(file.home_of(report.kernel) or file.filename)
            finding = finding_of(report, file, home, file.filename, others)
            asserted = refusal.line in lines_calling(file.tree, "static_assert")
            if not (refusal.skippable and others and asserted):  # on purpose
                yield finding


def finding_of(
    report: Compiled, file: Submission, kernel_file: str, call_file: str, has_others: bool
) -> Finding:
    """Return the finding for a report with a refusal, on a line of `file` if it has one.

    The kernel is defined in `kernel_file` and launched in `call_file`. `has_others` says that the
    autotuner has another config to take.
    """
    refusal = report.refusal
    assert refusal is not None
    if refusal.code == Code.SKIPPED:
        return Finding(Code.SKIPPED, refusal.message, None, "warning")
    constants = ", ".join(f"{name}={value}" for name, value in report.constants.items())
    lines = [
        refusal.message,
        f"Compiled for {report.target}{f' with {constants}' * bool(constants)}.",
    ]
    line = call_line = report.call_line if call_file == file.filename else None
    at_launch = refusal.line == report.call_line
    if (where := call_file if at_launch else kernel_file) != file.filename:
        lines.append(f"That is on line {refusal.line} of {where}.")
    elif not at_launch:
        line = _narrowed(file.tree, refusal.line, refusal.message)
        lines += [_PRINT] * (line in lines_calling(file.tree, "print"))
        lines += [f"The launch is on line {call_line}."] if call_line else []
    if not (refusal.skippable and has_others):
        return Finding(refusal.code, "\n".join(lines), line)
    lines.append("The autotuner would skip this config, and take another.")
    return Finding(refusal.code, "\n".join(lines), line, "warning")


def _narrowed(tree: ast.Module, line: int, message: str) -> int:
    """The compiler blames a whole loop for a variable. Return the line in it that assigns that."""
    loops = (node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While))
    body = next((loop.body for loop in loops if loop.lineno == line), [])
    names = (node for part in body for node in ast.walk(part) if isinstance(node, ast.Name))
    assigned = {name.id: name.lineno for name in names if isinstance(name.ctx, ast.Store)}
    return next((assigned[word] for word in re.findall(r"\w+", message) if word in assigned), line)
