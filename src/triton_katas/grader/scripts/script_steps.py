"""The two steps of `katas run FILE`, each in its own child: interpret it, compile its launches."""

import pickle
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from triton_katas import interpreter, runner
from triton_katas.errors import Code
from triton_katas.grader.findings import Finding, OutOfTime, Rejected
from triton_katas.grader.harness import DEVICE_NOTICES, Harness
from triton_katas.grader.jobs import time_limit
from triton_katas.grader.refusals import finding_of
from triton_katas.grader.scripts.hazards import Hazards
from triton_katas.grader.scripts.pacing import paced
from triton_katas.grader.scripts.staging import open_script, run_to_its_end
from triton_katas.interpreter import Launch
from triton_katas.interpreter.compiler.reports import Compiled
from triton_katas.interpreter.launching import logbook
from triton_katas.interpreter.launching.logbook import Entry
from triton_katas.submission.file import Submission

_SPARE = 0.25  # of the time limit, to repeat launches; and as much again to compile other configs


def interpret(
    file: Submission, arguments: Sequence[str], target: str, seconds: float, log: Path
) -> list[Finding]:
    """Run a script as `python` would, but under the checks. Write its launches to `log`."""
    harness = open_script(file, arguments, target)
    hazards = Hazards(harness, seconds * _SPARE)

    def after(launch: Launch) -> None:
        _note_tf32(harness, launch)
        hazards.after(launch, watch)

    running = harness.running(
        "in the script",
        quiet=False,
        keep=False,
        tf32=True,
        tuning_runs=True,
        before=hazards.before,
        after=after,
        order=partial(paced, time.monotonic() + seconds),
    )
    errors, notices = [], []
    with log.open("wb", buffering=0) as pages, logbook.logging(partial(pickle.dump, file=pages)):
        try:
            with time_limit(harness, seconds), running as watch:
                notices = watch.notices
                run_to_its_end(file)
        except (Rejected, OutOfTime) as stopped:
            errors = [stopped.finding]
    harness.warnings[:] = [w for w in harness.warnings if w.code != Code.MASKED_UNDEFINED]
    for notice in [*hazards.undefined, *(n for n in notices if n.code in DEVICE_NOTICES)]:
        harness.notice(notice)
    return errors + harness.warnings


def _note_tf32(harness: Harness, launch: Launch) -> None:
    warned = {warning.line for warning in harness.warnings if warning.code == Code.TF32}
    for dot in launch.dots:
        line = harness.own(launch.file, dot.line) or harness.launch_line(launch)
        if (dot.dtype, dot.precision) == ("fp32", "tf32") and line not in warned:
            message = (
                f"on {harness.target} `tl.dot` rounds float32 to TF32, about three digits, and so "
                'did this run.\nPass input_precision="ieee" to `tl.dot` for true float32.'
            )
            harness.warn(Code.TF32, message, line)


def compile_log(
    file: Submission, target: str, seconds: float, log: Path, every_config: bool
) -> list[Finding]:
    """Compile the log's entries, and return what a GPU would refuse.

    Once one config of an autotuned launch compiles, the others get a limited time, or none
    unless `every_config`.
    """
    interpreter.install(target)
    findings: list[Finding] = []
    spare = seconds * _SPARE * every_config
    for entries in _by_launch(log):
        launch, reports = entries[0].launch, list[Compiled]()
        runner.emit(f"while compiling `{launch.kernel}`")
        for entry in entries:
            began, extra = time.monotonic(), any(not report.refusal for report in reports)
            if extra and spare <= 0:
                break
            reports.append(entry.compiled(interpreter.find_target(target)))
            spare -= (time.monotonic() - began) * extra
            if (refusal := reports[-1].refusal) and refusal.code == Code.SKIPPED:
                message = f"`{launch.kernel}` and later launches were not compiled."
                skipped = Finding(Code.SKIPPED, f"{message}\n{refusal.message}", None, "warning")
                return [*findings, skipped]
        unlogged = launch.tuning is not None and len(reports) < launch.tuning.count
        others = unlogged or any(not report.refusal for report in reports)
        files = launch.file, launch.call_file
        findings += [finding_of(each, file, *files, others) for each in reports if each.refusal]
        if every_config and (left := len(entries) - len(reports)):
            message = (
                f"{left} of the {len(entries)} autotune configs of `{launch.kernel}` were not "
                "compiled, for lack of time.\nA larger --timeout allows more."
            )
            line = launch.line if launch.file == file.filename else None
            findings.append(Finding(Code.SKIPPED, message, line, "warning"))
    return findings


def _by_launch(log: Path) -> list[list[Entry]]:
    """Read the log, and group the configs of each autotuned launch, which are logged together."""
    groups: list[list[Entry]] = []
    with log.open("rb") as pages:
        while pages.peek(1):
            entry = pickle.load(pages)
            if groups and entry.belongs_with(groups[-1]):
                groups[-1].append(entry)
            else:
                groups.append([entry])
    return groups
