"""Counts and compiles each launch of any script, for `katas compile FILE`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from triton_katas import runner
from triton_katas.errors import Code
from triton_katas.grader.cost.launch_costs import Sheet
from triton_katas.grader.findings import Finding, ordered, unjudged
from triton_katas.grader.jobs import Settings
from triton_katas.grader.steps import Progress, step
from triton_katas.grader.verdict import Verdict
from triton_katas.interpreter import DEFAULT_TARGET
from triton_katas.submission.file import InvalidPython, Submission
from triton_katas.submission.reading import read_source


def cost_of_script(
    path: Path,
    arguments: Sequence[str],
    settings: Settings,
    stage: str | None,
    printed: Callable[[str], None],
) -> tuple[list[Sheet], Verdict]:
    """Return a sheet for each different launch, with that `stage` of its code, and any faults."""
    try:
        file = Submission(read_source(path), str(path.resolve()))
    except InvalidPython as error:
        return [], Verdict(None, None, [unjudged(error)])
    runner.warm("interpreter")
    runner.warm("compiler")
    target, sheets = settings.target or DEFAULT_TARGET, dict[int, Sheet]()

    def keep(sheet: Sheet) -> None:
        sheets[sheet.number] = sheet

    job = partial(_interpret, file, list(arguments), target, settings.timeout)
    findings = step(job, "interpreter", settings, Progress(), printed, keep)
    if sheets:
        job = partial(_compile, [*sheets.values()], file, target, stage)
        findings = step(job, "compiler", settings, Progress(), lambda _: None, keep) + findings
    elif not findings:
        findings = [Finding(Code.CANNOT_JUDGE, "the script launched no kernel.")]
    return [*sheets.values()], Verdict(None, runner.INTERPRETER, ordered(findings))


def _interpret(
    file: Submission, arguments: list[str], target: str, seconds: float
) -> list[Finding]:
    from triton_katas.grader.scripts import sheet_steps

    return sheet_steps.interpret(file, arguments, target, seconds)


def _compile(
    sheets: list[Sheet], file: Submission, target: str, stage: str | None
) -> list[Finding]:
    from triton_katas.grader.scripts import sheet_steps

    return sheet_steps.compile_all(sheets, file, target, stage)
