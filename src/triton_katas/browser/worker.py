"""What the editor's buttons call, by way of `calls`: `check`, `run` and `draw`.

It finds the problems beside the package, where `bundle` put them.
"""

import contextlib
import functools
import signal
import sys
from dataclasses import replace
from pathlib import Path

from triton_katas import interpreter, spec
from triton_katas.browser.calls import FILENAME, Answer, Page, submission, verdict
from triton_katas.grader import transcript
from triton_katas.grader.cost.counting import after_pass
from triton_katas.grader.findings import Finding, OutOfTime, Rejected, Unchecked, ordered
from triton_katas.grader.harness import Harness
from triton_katas.grader.judge import judge
from triton_katas.grader.session import Session, Task
from triton_katas.grader.tracebacks import as_python_prints
from triton_katas.plumbing.terminal import printable
from triton_katas.trace import FEW_SMS, tracing

_ROOT = Path(__file__).resolve().parents[2]


def check(page: Page, slug: str, source: str, search: float) -> Answer:
    """Judge `source`. Its `failing` test, if it has one that can be drawn, is for `draw`.

    The page hears that it `failed` as soon as that is certain. The cause is then sought for
    `search` seconds.
    """
    file, task, left = submission(source), _task(slug), list[Unchecked]()
    interpreter.pretend_cuda()
    session = Session(
        file,
        progress=page.doing,
        task=task,
        search=search,
        unchecked=left.append,
        failed=lambda finding: page.tell("failed", verdict([finding], slug)),
        searching=page.searching,
        titled=page.title,
    )
    page.title(transcript.WHILE_LOADING)
    cost = None
    with session.stopped_by(signal.SIGINT):
        findings = judge(session)
        if all(finding.severity != "error" for finding in findings):
            with contextlib.suppress(OutOfTime, interpreter.Unavailable):  # the pass stands
                cost, wasteful = after_pass(session)
                findings += filter(None, [wasteful])
    unchecked = [*task.spec.rules.unchecked, *dict.fromkeys(each.sentence for each in left)]
    return verdict(findings, slug, cost, unchecked) | {
        "left_out": transcript.left_out(file),
        "failing": next((f.call for f in findings if f.severity == "error"), None),
    }


def run(page: Page, source: str) -> Answer:
    """Run `source` as `python` would, but on the pretended GPU and under the memory checks."""
    harness = Harness(submission(source), progress=page.doing)
    interpreter.pretend_cuda()
    errors: list[Finding] = []
    try:
        with (
            harness.stopped_by(signal.SIGINT),
            harness.running("in the file", quiet=False, keep=False, tf32=True),
        ):
            harness.submission.run_as_script()
    except Rejected as rejected:
        page.title("What ended it")
        print(as_python_prints(harness.submission, rejected), end="", file=sys.stderr)
        message = rejected.finding.message.partition("\nIt happened in the file.")[0]
        errors.append(replace(rejected.finding, message=message))
    return verdict(ordered(errors + harness.warnings))


def draw(
    page: Page, source: str, slug: str | None = None, failing: int | dict[str, int] | None = None
) -> Answer:
    """Return the trace picture of `source`: `html` and `ran`, or `why_not`."""
    try:
        interpreter.pretend_cuda(sms=FEW_SMS)
        with Harness(submission(source)).stopped_by(signal.SIGINT):
            picture = _picture(source, slug, failing)
    except (Exception, OutOfTime) as error:
        return {"why_not": printable(str(error).partition("\n")[0])}
    return {"html": picture.html, "ran": picture.ran}


def _picture(
    source: str, slug: str | None, failing: int | dict[str, int] | None
) -> tracing.Picture:
    if slug is None:
        return tracing.of_source(source, FILENAME)
    problem = slug, _task(slug).spec
    if failing is None:
        return tracing.of_source(source, FILENAME, problem)
    call = problem[1].cases[failing] if isinstance(failing, int) else failing
    return tracing.of_call(source, FILENAME, problem, call)


@functools.cache
def _task(slug: str) -> Task:
    folder = _ROOT / "snippets" / slug
    solution = (folder / "solution.py").read_text(encoding="utf-8")
    loaded = spec.load(folder / "spec.py")
    return Task(slug, loaded.spec, solution, loaded.mistakes)
