"""What the editor's buttons call, by way of `bridge`: `check`, `run`, `play` and `draw`.

It finds the problems beside the package, where `bundle` put them.
"""

import contextlib
import functools
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from triton_katas import interpreter, spec
from triton_katas.browser.bridge import (
    FILENAME,
    RAN_ON,
    Answer,
    Page,
    answer_of,
    submission,
    verdict,
)
from triton_katas.grader import marking, transcript
from triton_katas.grader.cost.book import Book
from triton_katas.grader.cost.counting import after_pass
from triton_katas.grader.cost.launch_costs import Sheet
from triton_katas.grader.cost.meter import Meter
from triton_katas.grader.early_refusals import screen_calls, screened
from triton_katas.grader.findings import Finding, OutOfTime, Rejected, Unchecked, ordered
from triton_katas.grader.harness import Harness, patched
from triton_katas.grader.judge import judge
from triton_katas.grader.session import Session, Task
from triton_katas.grader.tracebacks import as_python_prints
from triton_katas.grader.verdict import Verdict
from triton_katas.plumbing.terminal import printable
from triton_katas.submission import drills
from triton_katas.trace import FEW_SMS, tracing

_ROOT = Path(__file__).resolve().parents[2]
_SOLUTIONS = _ROOT / "solutions"
_MOST_COSTS = 6


def check(
    page: Page, slug: str, source: str, search: float, drill: str = "", reveal: bool = False
) -> Answer:
    """Judge `source`. Its `failing` test, if it has one that can be drawn, is for `draw`.

    The page hears that it `failed` as soon as that is certain. The cause is then sought for
    `search` seconds. With the name of a `drill` it is judged as that, whatever mark it bears.
    """
    file, task, left = submission(source), _task(slug), list[Unchecked]()
    chosen = None
    if drill:
        chosen = drills.named(drill, drills.from_spec(slug, task.solution, _spec_path(slug)))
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
        findings = judge(session, explain=not marking.withholds_causes(chosen, reveal))
        if _is_right(findings):
            findings = ordered(findings + screen_calls(session))
        if _is_right(findings):
            with contextlib.suppress(OutOfTime, interpreter.Unavailable):  # the pass stands
                cost, wasteful = after_pass(session)
                findings += filter(None, [wasteful])
    unchecked = (*task.spec.rules.unchecked, *dict.fromkeys(each.sentence for each in left))
    whole = Verdict(slug, RAN_ON, findings, unchecked=unchecked, cost=cost)
    whole = marking.marked(whole, chosen, file, reveal)
    return answer_of(whole) | {
        "left_out": transcript.left_out(file),
        "failing": next((error.call for error in whole.errors), None),
    }


def run(page: Page, source: str) -> Answer:
    """Run `source` as `python` would, but on the pretended GPU and under the memory checks."""
    return _as_written(page, Harness(submission(source), progress=page.doing))


def play(page: Page, source: str) -> Answer:
    """Do as `run` does, and count what each different launch costs."""
    harness = Harness(submission(source), progress=page.doing)
    book = Book(harness)
    with _solutions_at_hand():
        answer = _as_written(page, harness, before=book.begin, **Meter(book.counted).settings)
    counted = [sheet for sheet in book.sheets.values() if sheet.figures.tallies]
    if unshown := len(counted[_MOST_COSTS:]):
        answer["left_out"] = f"The costs of {unshown} more launches are not shown."
    return answer | {
        "costs": [*map(_cost_of, counted[:_MOST_COSTS])],
        "launched": bool(book.sheets),
    }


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


def _is_right(findings: list[Finding]) -> bool:
    return all(finding.severity != "error" for finding in findings)


def _as_written(page: Page, harness: Harness, **settings: Any) -> Answer:
    interpreter.pretend_cuda()
    errors: list[Finding] = []
    refused: list[Finding] = []
    try:
        with (
            harness.stopped_by(signal.SIGINT),
            screened(harness) as refused,
            harness.running("in the file", quiet=False, keep=False, tf32=True, **settings),
        ):
            harness.submission.run_as_script()
    except Rejected as rejected:
        page.title("What ended it")
        print(as_python_prints(harness.submission, rejected), end="", file=sys.stderr)
        message = rejected.finding.message.partition("\nIt happened in the file.")[0]
        errors.append(replace(rejected.finding, message=message))
    # A GPU would never have started a kernel that its compiler refuses.
    findings = refused + errors * _is_right(refused) + harness.warnings
    return verdict(ordered(findings)) | {"refused": not (errors or _is_right(refused))}


def _cost_of(sheet: Sheet) -> Answer:
    line = f" on line {sheet.call_line}" if sheet.call_line else ""
    repeats = f", the first of {sheet.times:,} launches" * (sheet.times > 1)
    return {
        "of": f"`{sheet.kernel}`{line}, grid {tuple(sheet.grid)}{repeats}",
        "table": [("", "Yours", "Least"), *sheet.rows()],
    }


@contextlib.contextmanager
def _solutions_at_hand() -> Iterator[None]:
    """In this block a script can import each solution, as if `katas add` had put it there."""
    with patched(sys, "path", lambda path: [*path, str(_SOLUTIONS)]):
        try:
            yield
        finally:
            for file in _SOLUTIONS.iterdir():
                sys.modules.pop(file.stem, None)


def _picture(
    source: str, slug: str | None, failing: int | dict[str, int] | None
) -> tracing.Picture:
    if slug is None:
        with _solutions_at_hand():
            return tracing.of_source(source, FILENAME)
    problem = slug, _task(slug).spec
    if failing is None:
        return tracing.of_source(source, FILENAME, problem)
    call = problem[1].cases[failing] if isinstance(failing, int) else failing
    return tracing.of_call(source, FILENAME, problem, call)


@functools.cache
def _task(slug: str) -> Task:
    solution = (_SOLUTIONS / f"{slug}.py").read_text(encoding="utf-8")
    loaded = spec.load(_spec_path(slug))
    return Task(slug, loaded.spec, solution, loaded.mistakes)


def _spec_path(slug: str) -> Path:
    return _ROOT / "snippets" / slug / "spec.py"
