"""The judging core: source text and a spec in, findings out.

It starts no process and opens no file. It expects Triton to be interpreting with a pretended GPU,
or a real GPU.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from triton_katas.grader import bare, diagnose, rules, runs
from triton_katas.grader.cases import run_case
from triton_katas.grader.diagnose import Probe
from triton_katas.grader.findings import CANNOT_JUDGE, Finding, Rejected, ordered
from triton_katas.grader.session import Session
from triton_katas.grader.source import from_starter, is_empty, kernels
from triton_katas.grader.tensors import NoRoomError
from triton_katas.spec import Case, Tensor

_TESTS_FOR_EACH_CONFIG = 7
_MOST_ADVICE = 3


@dataclass(frozen=True)
class Test:
    """One step of judging a kernel.

    Attributes:
        name: The case or the sizes.
        case: The spec's case, where the file is judged through its launcher.
    """

    name: str
    probe: Probe
    case: Case | None = None


def judge(session: Session, *, explain: bool = True, run_first: bool = True) -> list[Finding]:
    """Judge the session's file. The options are those of `Settings`."""
    errors = []
    try:
        errors = _judge(session, explain, run_first)
    except Rejected as rejected:
        errors = [rejected.finding]
    return ordered(errors + session.warnings)


def uses_launcher(session: Session) -> bool:
    """Return whether the file is judged through its launcher, and not through its `run()`."""
    task = session.task
    tree = session.submission.tree
    return task.spec.bare is None or from_starter(tree, ast.parse(task.solution), task.slug)


def _judge(session: Session, explain: bool, run_first: bool) -> list[Finding]:
    with session.running("while the file was loading", quiet=False, spoil_empty=False):
        session.submission.load()
    if unfinished := list(_unfinished(session)):
        return unfinished
    ran = _default_run(session) if run_first else None
    tests = list(_tests(session))
    required = [test for test in tests if not (test.case and test.case.advisory)]
    if failure := _first_failure(session, required, explain):
        todo = ran and ran.stopped and ran.stopped.finding.code == "not-implemented"
        return [failure, ran.stopped.finding] if ran and ran.stopped and todo else [failure]
    if session.interpreted:
        rules.check_whole(session)
    runs.check_true(session, ran or _default_run(session))
    if session.interpreted:
        runs.check_notices_spoiling(session, bare.telling_sizes(session))
        if failure := _under_autotuning(session, required, explain):
            return [failure]
    _advise(session, [test for test in tests if test not in required], explain)
    return []


def _default_run(session: Session) -> runs.Ran:
    ran = runs.call_run(session, quiet=False, tf32=True)
    if ran.stopped is None:
        print(repr(ran.value)[:200])
    return ran


def _unfinished(session: Session) -> Iterator[Finding]:
    """Yield what the file has yet to define or fill in."""
    task, submission = session.task, session.submission
    wanted = {task.kernel: "the kernel", "run": "the function"}
    wanted |= {task.slug: "the launcher"} if uses_launcher(session) else {}
    for name, what in wanted.items():
        if not callable(session.lookup(name)) and not hasattr(session.lookup(name), "run"):
            message = f"{what} `{name}` is missing. `katas start {task.slug}` writes a starter."
            yield Finding("missing-definition", message)
    if (kernel := session.lookup(task.kernel)) is not None and not hasattr(kernel, "run"):
        message = f"`{task.kernel}` is no kernel: it needs `@triton.jit`."
        yield Finding("missing-definition", message, submission.line_of(task.kernel))
    elif callable(session.lookup("run")) and not runs.takes(session, {}):
        message = "run() must have a default for each of its arguments."
        yield Finding("missing-definition", message, submission.line_of("run"))
    empty = [kernel for kernel in kernels(submission.tree) if is_empty(kernel)]
    # Other kernels may wait: a forward pass is judged before its backward pass is written.
    for function in empty if any(function.name == task.kernel for function in empty) else ():
        message = (
            f"the body of `{function.name}` is still to write.\n"
            f"`katas hint {task.slug}` gives a nudge."
        )
        yield Finding("not-implemented", message, function.lineno)


def _tests(session: Session) -> Iterator[Test]:
    if not uses_launcher(session):
        yield from (Test(name, probe) for name, probe in bare.tests(session))
        return
    for case in session.task.spec.cases:
        if session.interpreted and case.gpu_only:
            continue
        # On a GPU these take gigabytes, and a stray access would spoil every case after it.
        if not session.interpreted and case.advisory and (case.slices or "far" in _layouts(case)):
            continue
        yield Test(case.name, partial(run_case, case=case), case)


def _layouts(case: Case | None) -> set[str]:
    values = case.args.values() if case else ()
    return {value.layout for value in values if isinstance(value, Tensor)}


def _first_failure(session: Session, tests: Sequence[Test], explain: bool) -> Finding | None:
    for position, test in enumerate(tests):
        try:
            test.probe(session)
        except NoRoomError:
            continue
        except Rejected as rejected:
            if not session.interpreted and "out of memory" in rejected.finding.message:
                session.warn("skipped", f"the case {test.name} does not fit on this GPU.")
                continue
            others = [*tests[position:], *tests[:position]]
            return _described(session, rejected, test, [t.probe for t in others], explain)
    return None


def _described(
    session: Session, rejected: Rejected, test: Test, probes: Sequence[Probe], explain: bool
) -> Finding:
    code = rejected.finding.code
    if code in ("crash", "not-implemented", "sizes-ignored", "block-pointers", CANNOT_JUDGE):
        return rejected.finding
    rejected.add(f"Smallest failing case: {test.name}.")
    if not (explain and session.interpreted):
        return rejected.finding
    layouts = _layouts(test.case)
    if test.case and layouts - {"contiguous", "far"} and _passes_contiguous(session, test.case):
        rejected.add("The same call passes on contiguous tensors: a stride is ignored or mixed up.")
        rejected.__cause__ = None  # so no mask is to blame
    return diagnose.explain(session, rejected, probes, far="far" in layouts)


def _passes_contiguous(session: Session, case: Case) -> bool:
    args = {
        name: replace(value, layout="contiguous") if isinstance(value, Tensor) else value
        for name, value in case.args.items()
    }
    return diagnose.passes(session, partial(run_case, case=replace(case, args=args, launches=())))


def _under_autotuning(session: Session, tests: Sequence[Test], explain: bool) -> Finding | None:
    """Try what a GPU's autotuner would do: its timing runs, and each of the other configs."""
    if session.seen.configs < 2:
        return None
    if launch := session.seen.piling:
        names, line = launch
        if uses_launcher(session):
            harmed = not all(
                diagnose.passes(session, partial(test.probe, tuning_runs=True)) for test in tests
            )
        else:
            harmed = not runs.call_run(session, tuning_runs=True).true
        if harmed:
            message = (
                f"the kernel adds into `{names[0]}`, and the autotuner runs it many times before "
                "the real launch, so on a GPU the sums pile up.\n"
                f"Give `triton.autotune` reset_to_zero={names}, or restore_value."
            )
            return Finding("autotune-atomics", message, line)
    for config in range(1, session.seen.configs):
        label = f"autotune config {config + 1} of {session.seen.configs}"
        chosen = [
            Test(f"{test.name}, with {label}", partial(test.probe, config=config), test.case)
            for test in tests[:_TESTS_FOR_EACH_CONFIG]
        ]
        if failure := _first_failure(session, chosen, explain):
            return failure
    return None


def _advise(session: Session, tests: Sequence[Test], explain: bool) -> None:
    """Run the cases that go beyond the statement. Failing one is only a warning."""
    failures = (_first_failure(session, [test], explain) for test in tests)
    for _, failure in zip(range(_MOST_ADVICE), filter(None, failures), strict=False):
        message = (
            f"{failure.message}\nThe problem does not ask for this, but production code would."
        )
        session.warn(failure.code, message, failure.line)
