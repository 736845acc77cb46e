"""Predicts what a GPU would refuse, by running the host code with each launch compiled offline."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace

from triton_katas import interpreter
from triton_katas.errors import Code
from triton_katas.grader.findings import Finding
from triton_katas.grader.host_calls import Action, host_calls, rehearse
from triton_katas.grader.refusals import findings_in
from triton_katas.grader.session import Session
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.launching.offline import compiling

_BUDGET_SECONDS = 4.0  # of processor time; past it, only new dtypes and paths are compiled
_ASSEMBLING_SECONDS = 1.0  # past it, no further call is taken through the assembler
_SMALL_BLOCK = 32
_LARGE_TILE = 2**12  # elements
_SMALLER_CARDS = ("sm_86", "sm_75")


def compile_calls(session: Session, thorough: bool = False) -> list[Finding]:
    """Load the file, compile the launches of `run()` and the cases, and return what is refused.

    If `thorough`, compile every call however long that takes, in search of a known failure.
    """
    deadline = math.inf if thorough else time.process_time() + _BUDGET_SECONDS
    spent, allowed = 0.0, math.inf if thorough else _ASSEMBLING_SECONDS
    findings: list[Finding] = []
    hungriest: tuple[int, Action] = (0, session.submission.load)
    with compiling(session.target) as reports:
        for needed, advisory, action in host_calls(session):
            if not needed and time.process_time() > deadline:
                continue
            done = len(reports)
            found = [*rehearse(session, action), *findings_in(session, reports[done:])]
            if needed and spent < allowed and not any(f.severity == "error" for f in found):
                began = _processor_time()
                found += _assembled(session, action, reports[done:])
                spent += _processor_time() - began
            if broken := next((each for each in found if each.code == Code.SKIPPED), None):
                return [Finding(broken.code, f"not compiled. {broken.message}", None, "warning")]
            findings += [finding.as_warning() if advisory else finding for finding in found]
            if any(finding.severity == "error" for finding in findings):
                return findings
            shared = max((r.shared or 0 for r in reports[done:] if not r.tuning), default=0)
            hungriest = max(hungriest, (shared, action), key=lambda pair: pair[0])
    if not reports:
        message = "with the interpreter off the file launched nothing, so nothing was compiled."
        findings.append(Finding(Code.SKIPPED, message, severity="warning"))
    return findings + _on_smaller_cards(session, *hungriest)


def _assembled(session: Session, action: Action, reports: Sequence[Compiled]) -> list[Finding]:
    """Take one call's kernels through the assembler, which refuses things that came this far.

    It refuses instructions, whatever the tile, and a large tile takes many seconds to get there.
    So a small one is tried first, and the real ones only to confirm a refusal.
    """
    sound = [report for report in reports if not report.refusal]
    if not sound:
        return []
    config = next((report.tuning.index for report in sound if report.tuning), 0)
    small = {name: _SMALL_BLOCK for report in sound for name in _large_blocks(report)}
    attempts: list[tuple[dict[str, int], int | None]] = [(small, config), ({}, config), ({}, None)]
    for constants, chosen in attempts[not small :]:
        with compiling(session.target, full=True, config=chosen) as full:
            rehearse(session, action, constants=constants, config=chosen)
        if full and not any(report.refusal for report in full):
            return []
    return [*findings_in(session, full)]


def _large_blocks(report: Compiled) -> list[str]:
    """Return the names of the block sizes, if together they make a large tile."""
    sizes = {name: int(text) for name, text in report.constants.items() if text.isdecimal()}
    blocks = {name: n for name, n in sizes.items() if n > _SMALL_BLOCK and n.bit_count() == 1}
    return [*blocks] if math.prod(blocks.values()) >= _LARGE_TILE else []


def _processor_time() -> float:
    return sum(os.times()[:4])  # the assembler is a process of its own


def _on_smaller_cards(session: Session, shared: int, action: Action) -> list[Finding]:
    """Repeat the call that took most shared memory. A launcher may choose other tiles there."""
    for card in map(interpreter.find_target, _SMALLER_CARDS):
        if shared <= card.shared:
            continue
        with compiling(card) as reports:
            rehearse(session, session.submission.load)  # anew, since it may have cached the GPU
            rehearse(session, action)
        for finding in findings_in(session, reports):
            if finding.code == Code.SHARED_MEMORY:
                headline = f"this launch fits {session.target}, but not the {card.card}."
                return [replace(finding, message=f"{headline}\n{finding.message}").as_warning()]
    return []
