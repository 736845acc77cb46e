"""Predicts what a GPU would refuse, by running the host code with each launch compiled offline."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from triton_katas import interpreter
from triton_katas.grader import bare
from triton_katas.grader.cases import call_case
from triton_katas.grader.findings import Finding, Rejected
from triton_katas.grader.harness import DEVICE_NOTICES
from triton_katas.grader.session import Session
from triton_katas.grader.submission import call
from triton_katas.grader.suite import uses_launcher
from triton_katas.grader.tensors import NoRoomError
from triton_katas.interpreter.offline import Compiled, compiling
from triton_katas.spec import Case, Tensor

_BUDGET_SECONDS = 4.0  # of processor time; past it, only new dtypes and paths are compiled
_LARGEST = 2**27  # elements of one tensor
_SMALLER_CARDS = ("sm_86", "sm_75")

Action = Callable[[], object]


def compile_calls(session: Session, thorough: bool = False) -> list[Finding]:
    """Compile the launches of `run()` and of the cases, and return what would be refused.

    Args:
        session: A file that is yet to be loaded, in a process in which Triton compiles.
        thorough: Compile every call however long that takes, in search of a known failure.
    """
    deadline = math.inf if thorough else time.process_time() + _BUDGET_SECONDS
    findings: list[Finding] = []
    hungriest: tuple[int, Action] = (0, session.submission.load)
    with compiling([session.target]) as reports:
        for needed, advisory, action in _calls(session):
            if not needed and time.process_time() > deadline:
                continue
            done = len(reports)
            found = [*_refused(session, action), *_refusals(reports[done:])]
            findings += [finding.as_warning() if advisory else finding for finding in found]
            if any(finding.severity == "error" for finding in findings):
                return findings
            shared = max((r.shared or 0 for r in reports[done:] if not r.tuning), default=0)
            hungriest = max(hungriest, (shared, action), key=lambda pair: pair[0])
    if not reports:
        message = "with the interpreter off the file launched nothing, so nothing was compiled."
        findings.append(Finding("skipped", message, severity="warning"))
    return findings + _on_smaller_cards(session, *hungriest)


def _refusals(reports: Sequence[Compiled]) -> Iterator[Finding]:
    """Yield the findings in the reports of one call."""
    for report in reports:
        if refusal := report.refusal:
            constants = ", ".join(f"{name}={value}" for name, value in report.constants.items())
            how = f"Compiled for {report.target}{f' with {constants}' * bool(constants)}."
            finding = Finding(refusal.code, f"{refusal.message}\n{how}", refusal.line)
            # The autotuner passes over such a config, as long as another one works.
            skipped = refusal.code == "shared-memory" or "static_assert" in refusal.message
            refused = [r for r in reports if r.call_line == report.call_line and r.refusal]
            spare = report.tuning is not None and len(refused) < report.tuning.count
            yield finding.as_warning() if skipped and spare else finding


def _on_smaller_cards(session: Session, shared: int, action: Action) -> list[Finding]:
    """Repeat the call that took most shared memory. A launcher may choose other tiles there."""
    for card in map(interpreter.find_target, _SMALLER_CARDS):
        if shared <= card.shared:
            continue
        with compiling([card]) as reports:
            _refused(session, session.submission.load)  # anew, since it may have cached the GPU
            _refused(session, action)
        for finding in _refusals(reports):
            if finding.code == "shared-memory":
                headline = f"this launch fits {session.target}, but not the {card.card}."
                return [replace(finding, message=f"{headline}\n{finding.message}").as_warning()]
    return []


def _refused(session: Session, action: Action) -> list[Finding]:
    """Run host code. Its outputs stay unwritten, so only what concerns a launch counts."""
    watch = None
    try:
        with session.running("while compiling", spoil_empty=False) as watch:
            action()
    except Rejected as rejected:
        if rejected.finding.code == "grid-limit":
            return [rejected.finding]
    except NoRoomError:
        pass
    found = [
        Finding(notice.code, notice.message, session.own(notice.file, notice.line))
        for notice in (watch.notices if watch else ())
        if notice.code in DEVICE_NOTICES
    ]
    on_purpose = "TRITON_INTERPRET" in session.submission.source
    return [f.as_warning() if on_purpose and f.code == "cpu-tensor" else f for f in found]


def _calls(session: Session) -> Iterator[tuple[bool, bool, Action]]:
    """Yield whether each call must be compiled, whether it is only advisory, and the call."""
    yield True, False, session.submission.load
    yield True, False, lambda: session.lookup("run")()
    if not uses_launcher(session):
        for sizes in bare.all_sizes(session):
            yield False, False, partial(lambda s: call(session.lookup("run"), s), sizes)
        return
    cases = [case for case in session.task.spec.cases if not (case.raises or case.call)]
    kinds: set[object] = set()
    ranked = []
    for case in filter(_fits, cases):
        tensors = [value for value in case.args.values() if isinstance(value, Tensor)]
        kind = (case.launches, case.grad is None, *(tensor.dtype for tensor in tensors))
        long = case.gpu_only and any(max(t.shape, default=0) > 65535 for t in tensors)
        ranked.append((kind in kinds and not long, case))
        kinds.add(kind)
    for repeat, case in sorted(ranked, key=lambda pair: pair[0]):
        yield not repeat, case.advisory, partial(call_case, session, case)


def _fits(case: Case) -> bool:
    tensors = [value for value in case.args.values() if isinstance(value, Tensor)]
    return all(math.prod(tensor.shape) <= _LARGEST for tensor in tensors)
