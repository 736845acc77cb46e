"""The two steps of `katas compile FILE`, each in its own child. Both emit `Sheet`s as they go."""

import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import triton

from triton_katas import interpreter, runner
from triton_katas.errors import Code
from triton_katas.grader.cost.counting import move_into
from triton_katas.grader.cost.launch_costs import Sheet
from triton_katas.grader.cost.meter import Meter, Tally
from triton_katas.grader.findings import Finding, OutOfTime, Rejected
from triton_katas.grader.harness import Harness
from triton_katas.grader.host_work import HostWork, host_work
from triton_katas.grader.jobs import time_limit
from triton_katas.grader.refusals import finding_of
from triton_katas.grader.scripts.pacing import paced
from triton_katas.grader.scripts.staging import open_script, run_to_its_end
from triton_katas.interpreter import Launch
from triton_katas.interpreter.compiler import interleaving
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.launching import logbook
from triton_katas.submission.file import Submission


def interpret(
    file: Submission, arguments: Sequence[str], target: str, seconds: float
) -> list[Finding]:
    """Run a script as `python` would, and count its launches. Return what stopped it."""
    harness = open_script(file, arguments, target)
    book = _Book(harness)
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


@dataclass
class _Book:
    """Sorts launches into sheets."""

    harness: Harness
    work: HostWork = field(default_factory=HostWork)
    sheets: dict[str, Sheet] = field(default_factory=dict)
    entries: dict[str, bytes] = field(default_factory=dict)  # by `_binary`
    binary: str = field(init=False)  # that of the launch that is running
    sheet: Sheet = field(init=False)

    def begin(self, launch: Launch) -> None:
        given = {name: launch.arguments[name] for name in launch.constexprs} | launch.options
        constants = {name: str(value) for name, value in given.items() if value is not None}
        self.binary = repr((constants, _specialisation(launch)))
        views = [(region.shape, region.strides) for region in launch.tensors.values()]
        key = repr((self.binary, launch.call_file, launch.call_line, launch.grid, views))
        line, configs = (
            self.harness.launch_line(launch),
            launch.tuning.count if launch.tuning else 1,
        )
        new = Sheet(len(self.sheets) + 1, launch.kernel, line, launch.grid, constants, configs)
        new.entry = self.entries.get(self.binary)
        move_into(new.figures, self.work)
        self.sheet = self.sheets.setdefault(key, new)
        self.sheet.times += self.sheet is not new

    def logged(self, entry: logbook.Entry) -> None:
        self.sheet.entry = self.entries[self.binary] = pickle.dumps(entry)

    def counted(self, launch: Launch, tally: Tally) -> None:
        self.sheet.figures.tallies = self.sheet.figures.tallies or [tally]


def _specialisation(launch: Launch) -> object:
    """Return what, beside the constants, makes Triton compile a kernel anew."""
    pointers = [(r.tensor.dtype, r.address % 16 == 0) for r in launch.tensors.values()]
    numbers = [n for n in launch.arguments.values() if type(n) is int]
    kinds = [(n == 1, n % 16 == 0, n.bit_length() > 31) for n in numbers]
    return launch.file, launch.line, pointers, kinds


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
