"""Predicts what a GPU would refuse, by running the host code with each launch compiled offline."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from triton_katas import interpreter
from triton_katas.grader import bare
from triton_katas.grader.cases import call_case
from triton_katas.grader.findings import Finding, Rejected
from triton_katas.grader.judge import uses_launcher
from triton_katas.grader.session import Session
from triton_katas.grader.submission import call
from triton_katas.grader.tensors import NoRoomError
from triton_katas.interpreter.offline import Compiled, compiling
from triton_katas.spec import Case, Tensor

BUDGET_SECONDS = 5.0  # of processor time; after that, only launches that prove a path are compiled
_LARGEST = 2**27  # elements of one tensor


def compile_calls(session: Session, budget: float = BUDGET_SECONDS) -> list[Finding]:
    """Compile the launches of `run()` and of the cases, and return what would be refused."""
    deadline = time.process_time() + budget
    findings: list[Finding] = []
    with compiling([session.target]) as reports:
        for needed, advisory, action in _calls(session):
            if not needed and time.process_time() > deadline:
                continue
            done = len(reports)
            found = [*_refused(session, action), *judge_reports(reports[done:])]
            findings += [f.as_warning() if advisory else f for f in found]
            if any(finding.severity == "error" for finding in findings):
                break
    return findings


def judge_reports(reports: Sequence[Compiled]) -> Iterator[Finding]:
    """Yield the findings in the reports of one call."""
    for report in reports:
        if refusal := report.refusal:
            finding = Finding(refusal.code, _with_constants(refusal.message, report), refusal.line)
            # The autotuner passes over a config that is too large, as long as another fits.
            skipped = refusal.code == "shared-memory" or "static_assert" in refusal.message
            spare = report.tuning is not None and report.tuning.count > 1 and skipped
            refused = [r for r in reports if r.call_line == report.call_line and r.refusal]
            spare = spare and report.tuning is not None and len(refused) < report.tuning.count
            yield finding.as_warning() if spare else finding
        elif report.shared and not report.tuning and (small := _smaller_cards(report.shared)):
            message = (
                f"this launch needs {report.shared:,} bytes of shared memory. That fits "
                f"{report.target}, but is more than these cards have: {small}."
            )
            yield Finding("shared-memory", message, report.call_line, "warning")


def _with_constants(message: str, report: Compiled) -> str:
    constants = ", ".join(f"{name}={value}" for name, value in report.constants.items())
    return f"{message}\nCompiled for {report.target}{f' with {constants}' * bool(constants)}."


def _smaller_cards(shared: int) -> str:
    # Older cards pipeline less and so need less: their own figure is not this one.
    cards = (t for t in interpreter.TARGETS.values() if t.backend == "cuda" and t.has_tf32)
    return ", ".join(f"{t.card} ({t.shared // 1024} KB)" for t in cards if t.shared < shared)


def _refused(session: Session, action: Callable[[], object]) -> list[Finding]:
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
    ]
    on_purpose = "TRITON_INTERPRET" in session.submission.source
    return [f.as_warning() if on_purpose and f.code == "cpu-tensor" else f for f in found]


def _calls(session: Session) -> Iterator[tuple[bool, bool, Callable[[], object]]]:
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
