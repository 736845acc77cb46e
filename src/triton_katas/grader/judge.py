"""The judge of a whole file: source text and a spec in, findings out.

It starts no process and opens no file. It expects Triton to be interpreting with a pretended GPU,
or a real GPU.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from triton_katas.errors import Code
from triton_katas.grader import naming, rehearsals, rules, runs, sizes
from triton_katas.grader.adapter import bare
from triton_katas.grader.findings import (
    BEYOND_THE_STATEMENT,
    LOADING,
    Finding,
    Lacking,
    Rejected,
    ordered,
)
from triton_katas.grader.session import Session
from triton_katas.grader.suite import Test, first_failure, tests_of
from triton_katas.grader.transcript import OWN_CALL
from triton_katas.plumbing.advice import Advice
from triton_katas.submission.file import describe, takes
from triton_katas.submission.syntax import is_empty, kernels

_MOST_ADVICE = 3
_ON_A_KERNELS_LINE = (
    Code.WRONG_VALUES,
    Code.WRONG_GRADIENT,
    Code.INPUT_CHANGED,
    Code.TF32,
    Code.TF32_TOLERANCE,
)


def judge(session: Session, *, explain: bool = True, run_first: bool = True) -> list[Finding]:
    """Judge the session's file. The options are those of `Settings`."""
    try:
        errors = _judge(session, explain, run_first)
    except Rejected as rejected:
        errors = [rejected.finding]
    # One would only echo the error, and the other holds only once a rehearsal has confirmed it.
    aside = (Code.RUN_FALSE_ELSEWHERE, Code.MASKED_UNDEFINED) if errors else ()
    findings = errors + [warning for warning in session.warnings if warning.code not in aside]
    return ordered([_placed(session, finding) for finding in findings])


def _placed(session: Session, finding: Finding) -> Finding:
    """Keep a line of an imported kernel from being taken for a line of the file."""
    submission, task = session.submission, session.task
    if finding.code not in _ON_A_KERNELS_LINE or kernels(submission.tree):
        return finding
    home = submission.home_of(task.kernel)
    if home is None or finding.line in (None, submission.line_of(task.slug)):
        return finding
    message = f"{finding.message}\nThat is on line {finding.line} of {home}."
    return replace(finding, message=message, line=None)


def _judge(session: Session, explain: bool, run_first: bool) -> list[Finding]:
    with session.running(LOADING, quiet=False, spoil_empty=False):
        session.submission.load()
    session.task = naming.resolved(session)
    if unfinished := list(_unfinished(session)):
        return unfinished
    session.bare = bare.is_bare(session)
    if session.bare and not callable(session.lookup("run")):
        return [_missing(session, "the function", "run")]
    if not session.interpreted:
        return _judge_on_gpu(session)
    ran = _default_run(session) if run_first else None
    tests = list(tests_of(session))
    required = [test for test in tests if not test.advisory]
    if failure := first_failure(session, required, explain):
        return [failure, *(_unwritten_run(session, ran) if ran else ())]
    rules.check_whole(session)
    ran = ran or _default_run(session)
    unwritten = _unwritten_run(session, ran)
    if not unwritten:
        _check_run(session, ran)
    if failure := rehearsals.first_surprise(session, required, explain):
        return [failure, *unwritten]
    if unwritten:
        right = f"The kernels are right: they pass all {len(required)} cases in the interpreter."
        return [replace(finding, message=f"{finding.message}\n{right}") for finding in unwritten]
    with rehearsals.settled(session):
        _advise(session, [test for test in tests if test.advisory], explain)
    return []


def _unwritten_run(session: Session, ran: runs.Ran) -> list[Finding]:
    """Return the finding for a `run()` that is absent, empty or still as the starter has it."""
    function = session.submission.functions.get("run")
    if not callable(session.lookup("run")):
        return [_missing(session, "the function", "run")]
    if function and is_empty(function):
        return [Finding(Code.NOT_IMPLEMENTED, "run() is still to write.", function.lineno)]
    stopped = [ran.stopped.finding] if ran.stopped else []
    return [finding for finding in stopped if finding.code == Code.NOT_IMPLEMENTED]


def _missing(session: Session, what: str, name: str) -> Finding:
    advice = Advice.STARTER.words(slug=session.task.slug)
    return Finding(Code.MISSING_DEFINITION, f"{what} `{name}` is missing. {advice}")


def _check_run(session: Session, ran: runs.Ran) -> None:
    """Check the file's own test, once its kernel is known to be right."""
    if isinstance(ran.stopped, Lacking) and not session.bare:
        lack = ran.stopped.finding
        headline = "run() was not judged. The kernels were, through their launcher."
        session.warn(Code.SKIPPED, f"{headline}\n{lack.message}", lack.line)
        return
    runs.check_true(session, ran)
    sizes.check_used(session)
    runs.check_notices_spoiling(session, bare.telling_sizes(session))


def _judge_on_gpu(session: Session) -> list[Finding]:
    ran = _default_run(session)
    # Tuning anew for every case would take minutes, and the interpreter has tried each config.
    tuned = [launch.tuning.index for launch in ran.launches if launch.tuning]
    tests = [test.under("", config=tuned[0]) if tuned else test for test in tests_of(session)]
    ran.check_finished()
    if failure := first_failure(session, [test for test in tests if not test.advisory], False):
        return [failure]
    runs.check_true(session, ran)
    try:
        _advise(session, [test for test in tests if test.advisory], False)
    except torch.AcceleratorError as error:
        message = "a case beyond the statement left the GPU unusable, so the rest were not run."
        session.warn(Code.SKIPPED, f"{message}\n{describe(error)}")
    return []


def _default_run(session: Session) -> runs.Ran:
    session.titled(OWN_CALL)
    ran = runs.call_run(session, quiet=False, tf32=True)
    if ran.stopped is None:
        print(repr(ran.value)[:200])
    return ran


def _unfinished(session: Session) -> Iterator[Finding]:
    """Yield what the file has yet to define or fill in."""
    task, submission = session.task, session.submission
    wanted = {} if task.launched else {task.kernel: "the kernel"}
    if task.spec.bare is None:
        wanted[task.slug] = "the launcher"
    elif not takes(session.lookup(task.slug), task.spec.trace.args):
        wanted["run"] = (
            "the function"  # with a launcher, the kernels are judged before it is missed
        )
    for name, what in wanted.items():
        nested = name == task.kernel and name in submission.functions
        if not (callable(found := session.lookup(name)) or hasattr(found, "run") or nested):
            yield _missing(session, what, name)
    if (kernel := session.lookup(task.kernel)) is not None and not hasattr(kernel, "run"):
        message = f"`{task.kernel}` is no kernel: it needs `@triton.jit`."
        yield Finding(Code.MISSING_DEFINITION, message, submission.line_of(task.kernel))
    elif callable(session.lookup("run")) and not takes(session.lookup("run"), {}):
        message = "run() must have a default for each of its arguments."
        yield Finding(Code.MISSING_DEFINITION, message, submission.line_of("run"))
    empty = [kernel for kernel in kernels(submission.tree) if is_empty(kernel)]
    hint = Advice.HINT.words(slug=task.slug)
    # Other kernels may wait: a forward pass is judged before its backward pass is written.
    for function in empty if any(function.name == task.kernel for function in empty) else ():
        message = f"the body of `{function.name}` is still to write.\n{hint}"
        yield Finding(Code.NOT_IMPLEMENTED, message, function.lineno)


def _advise(session: Session, tests: Sequence[Test], explain: bool) -> None:
    """Run the cases that go beyond the statement. Failing one is only a warning."""
    failures = (first_failure(session, [test], explain) for test in tests)
    for _, failure in zip(range(_MOST_ADVICE), filter(None, failures), strict=False):
        session.warn(failure.code, f"{failure.message}\n{BEYOND_THE_STATEMENT}", failure.line)
