"""The tests that a file's kernel must pass, and the first one that it fails."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from triton_katas.errors import Code
from triton_katas.grader.adapter import bare
from triton_katas.grader.cases import run_case
from triton_katas.grader.causes import diagnose
from triton_katas.grader.causes.trials import passes
from triton_katas.grader.findings import SMALLEST_CASE, Finding, OutOfTime, Rejected
from triton_katas.grader.harness import gpu_ran_out
from triton_katas.grader.session import Probe, Session
from triton_katas.spec import Case, Tensor
from triton_katas.spec.tensors import NoRoomError

_OF_NO_ONE_CASE = (
    Code.CRASH,  # which names the case itself
    Code.NOT_IMPLEMENTED,
    Code.SIZES_IGNORED,
    Code.BLOCK_POINTERS,
    Code.CANNOT_JUDGE,
)


@dataclass(frozen=True)
class Test:
    """One step of judging a kernel."""

    name: str  # the case or the sizes
    probe: Probe
    case: Case | None = None  # the spec's case, where the file is judged through its launcher
    call: int | dict[str, int] | None = None  # for `Finding.call`

    @property
    def advisory(self) -> bool:
        """Whether failing it is only a warning."""
        return self.case is not None and self.case.advisory

    def under(self, label: str, **settings: Any) -> "Test":
        """Return the same test under other settings of `interpreter.watch`."""
        name = f"{self.name}, {label}" if label else self.name
        return replace(self, name=name, probe=partial(self.probe, **settings))


def tests_of(session: Session) -> Iterator[Test]:
    """Yield the tests of this file, smallest first."""
    if session.bare:
        yield from (Test(name, probe, call=dict(at)) for name, probe, at in bare.tests(session))
        return
    for number, case in enumerate(session.task.spec.cases):
        if session.interpreted and case.gpu_only:
            continue
        # On a GPU these take gigabytes or invite a stray access, which spoils every later case.
        risky = case.slices or case.raises or "far" in case.layouts
        if not session.interpreted and case.advisory and risky:
            continue
        yield Test(case.name, partial(run_case, case=case), case, number)


def first_failure(
    session: Session, tests: Sequence[Test], explain: bool, before: Sequence[Test] = ()
) -> Finding | None:
    """Run the tests until one fails, and return its finding. Those `before` have passed."""
    for position, test in enumerate(tests):
        try:
            _probe_aloud_if_it_fails(session, test)
        except NoRoomError:
            continue
        except Rejected as rejected:
            if not session.interpreted and gpu_ran_out(rejected):
                session.warn(Code.SKIPPED, f"the case {test.name} does not fit on this GPU.")
                continue
            passed = [each.probe for each in (*before, *tests[:position])]
            later = [each.probe for each in tests[position + 1 :]]
            failure = diagnose.Failure(rejected, test.probe, test.case, passed, later)
            return replace(_described(session, failure, test, explain), call=test.call)
    return None


def _probe_aloud_if_it_fails(session: Session, test: Test) -> None:
    """Run a test. If the file fails by it, show what the file printed meanwhile."""
    session.overheard.begin()
    try:
        test.probe(session)
    except (Rejected, OutOfTime):
        for during, text in () if test.advisory else session.overheard.end().items():
            session.titled(f"The failing test, {during}")
            with contextlib.suppress(ValueError):  # the file may have closed the stream
                print(text, end="", flush=True)
        raise
    finally:
        session.overheard.end()


def _described(session: Session, failure: diagnose.Failure, test: Test, explain: bool) -> Finding:
    rejected, code = failure.rejected, failure.rejected.finding.code
    if code not in _OF_NO_ONE_CASE:
        rejected.add(f"{SMALLEST_CASE} {test.name}.")
    if not (explain and session.interpreted and code in diagnose.EXPLAINED):
        return rejected.finding
    session.searching(True)
    try:
        return _explained(session, failure, test)
    finally:
        session.searching(False)


def _explained(session: Session, failure: diagnose.Failure, test: Test) -> Finding:
    rejected = failure.rejected
    layouts = test.case.layouts if test.case else set()
    if "far" in layouts:
        rejected.add("A `far` tensor has a stride so large that its offsets pass 2^31.")
    elif test.case and layouts - {"contiguous"} and _passes_contiguous(session, test.case):
        rejected.add("The same call passes on contiguous tensors, so look at strides and views.")
        rejected.__cause__ = None  # so no mask is to blame
    if not test.advisory:
        session.failed(rejected.finding)
    return diagnose.explain(session, failure)


def _passes_contiguous(session: Session, case: Case) -> bool:
    def dense(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(dense, value))
        return replace(value, layout="contiguous") if isinstance(value, Tensor) else value

    args = {name: dense(value) for name, value in case.args.items()}
    plain = replace(case, args=args, grad=dense(case.grad), launches=())
    return passes(session, partial(run_case, case=plain))
