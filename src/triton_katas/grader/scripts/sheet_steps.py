"""The two steps of `katas compile FILE`, each in its own child. Both emit `Sheet`s as they go."""

import pickle
import time
from collections.abc import Sequence
from functools import partial

import triton

from triton_katas import interpreter, runner
from triton_katas.errors import Code
from triton_katas.grader.cost.book import Book
from triton_katas.grader.cost.launch_costs import Sheet
from triton_katas.grader.cost.meter import Meter
from triton_katas.grader.findings import Finding, OutOfTime, Rejected
from triton_katas.grader.host_work import host_work
from triton_katas.grader.jobs import time_limit
from triton_katas.grader.refusals import finding_of
from triton_katas.grader.scripts.pacing import paced
from triton_katas.grader.scripts.staging import open_script, run_to_its_end
from triton_katas.interpreter.compiler import interleaving
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.launching import logbook
from triton_katas.submission.file import Submission


def interpret(
    file: Submission, arguments: Sequence[str], target: str, seconds: float
) -> list[Finding]:
    """Run a script as `python` would, and count its launches. Return what stopped it."""
    harness = open_script(file, arguments, target)
    book = Book(harness)
    meter = Meter(book.counted, order=partial(paced, time.monotonic() + seconds))
    running = harness.running(
        "in the script", quiet=False, keep=False, before=book.begin, **meter.settings
    )
    errors = []
    try:
        with (
            time_limit(harness, seconds),
            logbook.logging(book.logged),
            running,
            host_work(file) as book.work,
        ):
            run_to_its_end(file)
    except (Rejected, OutOfTime) as stopped:
        errors = [stopped.finding]
    for sheet in book.sheets.values():
        runner.emit(sheet)
    return errors + [warning for warning in harness.warnings if warning.code == Code.SKIPPED]


def compile_all(
    sheets: list[Sheet], file: Submission, target: str, stage: str | None
) -> list[Finding]:
    """Add the compiler's figures, and a listing for each new binary. Return what is refused."""
    interpreter.install(target)
    # The cache may hold the same kernel from another file, whose lines the listing would name.
    triton.knobs.compilation.always_compile = stage is not None
    reports: dict[bytes, Compiled] = {}
    findings = []
    for sheet in sheets:
        if sheet.entry is None:
            continue
        if sheet.entry not in reports:
            runner.emit(f"while compiling `{sheet.kernel}`")
            entry = pickle.loads(sheet.entry)
            report = reports[sheet.entry] = entry.compiled(interpreter.find_target(target))
            if stage and report.code:
                sheet.listing = interleaving.beside_source(report.code, stage, entry.launch.file)
            if report.refusal:
                files = entry.launch.file, entry.launch.call_file
                findings.append(finding_of(report, file, *files, sheet.configs > 1))
        report = reports[sheet.entry]
        sheet.figures.registers, sheet.figures.spills = report.registers, report.spills
        sheet.shared, sheet.matrix = report.shared, report.matrix
        runner.emit(sheet)
    return findings
