"""Runs any Triton script with no GPU, for `katas run FILE`.

The script runs once, in the interpreter, which logs each launch. The compiler then reads the log.
"""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from triton_katas import runner
from triton_katas.errors import Code
from triton_katas.grader.findings import Finding, needing_a_gpu, ordered, unjudged
from triton_katas.grader.jobs import Settings
from triton_katas.grader.steps import Progress, step
from triton_katas.grader.verdict import Verdict
from triton_katas.interpreter import DEFAULT_TARGET
from triton_katas.runner import INTERPRETER
from triton_katas.submission.file import InvalidPython, Submission
from triton_katas.submission.reading import read_source


def run_script(
    path: Path, arguments: Sequence[str], settings: Settings, printed: Callable[[str], None]
) -> Verdict:
    """Run any Triton script under the memory checks, as if on a GPU, and compile its launches."""
    try:
        file = Submission(read_source(path), str(path.resolve()))
    except InvalidPython as error:
        return Verdict(None, None, [unjudged(error)])
    runner.warm("interpreter")
    runner.warm("compiler")
    with tempfile.TemporaryDirectory(prefix="katas-") as folder:
        log = Path(folder, "launches")
        log.touch()
        common = settings.target or DEFAULT_TARGET, settings.timeout, log
        job = partial(_interpret, file, list(arguments), *common)
        findings = step(job, "interpreter", settings, Progress(), printed)
        ended = all(finding.severity != "error" for finding in findings)
        if log.stat().st_size:
            job = partial(_compile, file, *common, ended)
            findings = _merged(
                findings, step(job, "compiler", settings, Progress(), lambda _: None)
            )
        elif ended and all(finding.code != Code.SKIPPED for finding in findings):
            message = "the script launched no kernel, so none was checked."
            findings.append(Finding(Code.SKIPPED, message, None, "warning"))
    return Verdict(None, INTERPRETER, ordered(findings))


def _merged(interpreted: list[Finding], compiled: list[Finding]) -> list[Finding]:
    """Join the steps' findings. The compiler has the last word on what compiles."""
    if any(f.severity == "error" and f.code == Code.COMPILE_ERROR for f in compiled):
        interpreted = [f for f in interpreted if f.code != Code.COMPILE_ERROR]
    elif not any(f.code == Code.SKIPPED for f in interpreted + compiled):
        interpreted = [needing_a_gpu(f) if f.code == Code.COMPILE_ERROR else f for f in interpreted]
    return compiled + interpreted


def _interpret(
    file: Submission, arguments: list[str], target: str, seconds: float, log: Path
) -> list[Finding]:
    from triton_katas.grader.scripts import script_steps

    return script_steps.interpret(file, arguments, target, seconds, log)


def _compile(
    file: Submission, target: str, seconds: float, log: Path, every_config: bool
) -> list[Finding]:
    from triton_katas.grader.scripts import script_steps

    return script_steps.compile_log(file, target, seconds, log, every_config)
