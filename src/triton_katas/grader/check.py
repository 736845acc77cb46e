"""Judges a file in child processes: the interpreter, the compiler, then a GPU if there is one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from triton_katas import catalog, runner
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.grader.findings import CANNOT_JUDGE, Finding, Rejected, Verdict, ordered
from triton_katas.grader.source import LARGEST_FILE, decode, parse, problem_named
from triton_katas.interpreter.targets import DEFAULT_TARGET
from triton_katas.runner.devices import INTERPRETER

_JOBS = "triton_katas.grader.jobs"
_NARROW_PASSES = re.compile("tf32x3|bf16x[36]")
_GRACE_SECONDS = 5  # the child stops itself at the limit, which lets it name the line
_COMPILING_FACTOR = 5  # later steps wait for the compiler, and the file is known to end by then


@dataclass(frozen=True)
class Settings:
    """How a file is checked.

    Attributes:
        timeout: Seconds that the file may run in the interpreter.
        target: The architecture to compile for; by default the GPU at hand, else `sm_90`.
        gpu: Also run on the GPU, if there is one.
        explain: Look for the likely cause of a failure, by trying repairs.
        run_first: Call `run()` before the cases, so that its output shows even if one fails.
    """

    timeout: float = 60.0
    target: str | None = None
    gpu: bool = True
    explain: bool = True
    run_first: bool = True


class Progress:
    """Hears how a check goes. This one ignores it all."""

    def step(self, title: str) -> None:
        """A step has begun, such as compiling."""

    def doing(self, what: str) -> None:
        """The step has moved on, such as to the next case."""

    def printed(self, text: str) -> None:
        """The file printed something."""


def read_source(path: Path) -> str:
    """Return the text of the Python file at `path`.

    Raises:
        KatasError: It cannot be read, is over 1 MiB, is empty or is not text.
    """
    try:
        if path.exists() and not path.is_file():
            raise KatasError("it is a folder" if path.is_dir() else "it is not a regular file")
        with path.open("rb") as file:
            return decode(file.read(LARGEST_FILE + 1))
    except (OSError, KatasError) as error:
        raise KatasError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def require_syntax(source: str, name: str) -> None:
    """Refuse a file that Python cannot parse, for the commands that give no verdict.

    Raises:
        KatasError: It has a syntax error. The message gives `name` and the line.
    """
    try:
        parse(source)
    except Rejected as rejected:
        finding = rejected.finding
        raise KatasError(f"{name}, line {finding.line}: {finding.message}") from None


def identify(source: str) -> Problem:
    """Return the problem whose kernel the source defines.

    Raises:
        KatasError: There is none, or more than one.
    """
    known = {problem.slug: problem for problem in catalog.problems()}
    return known[problem_named(source, known)]


def check_file(
    path: Path,
    problem: Problem | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """Judge the file at `path`. One that cannot be read gets a `cannot-judge` finding."""
    try:
        source = read_source(path)
    except KatasError as error:
        return Verdict(problem.slug if problem else None, None, [Finding(CANNOT_JUDGE, str(error))])
    return check_source(source, problem, settings, progress, filename=str(path.resolve()))


def check_source(
    source: str,
    problem: Problem | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
    *,
    filename: str = "<solution>",
) -> Verdict:
    """Judge this text, as a solution of `problem` or else of the one that its kernel names."""
    findings = []
    try:
        parse(source)
    except Rejected as rejected:
        findings.append(rejected.finding)
    try:
        problem = problem or identify(source)
    except KatasError as error:
        return Verdict(None, None, findings or [Finding(CANNOT_JUDGE, str(error))])
    if findings:
        return Verdict(problem.slug, None, findings)
    return _Check(source, filename, problem, settings or Settings(), progress or Progress()).run()


def run_script(
    path: Path, arguments: Sequence[str], settings: Settings, printed: Callable[[str], None]
) -> Verdict:
    """Run any Triton script in the interpreter, under the memory checks, as if on a GPU.

    Raises:
        KatasError: The file cannot be read.
    """
    source = read_source(path)
    try:
        parse(source)
    except Rejected as rejected:
        return Verdict(None, None, [rejected.finding])
    job = {"source": source, "filename": str(path.resolve()), "arguments": list(arguments)}
    job["target"] = settings.target or DEFAULT_TARGET
    findings = _run_job("script", job, "interpreter", settings.timeout, Progress(), printed)
    return Verdict(None, INTERPRETER, findings)


class _Check:
    """One file's way through the steps."""

    def __init__(
        self, source: str, filename: str, problem: Problem, settings: Settings, progress: Progress
    ) -> None:
        self.file = {"source": source, "filename": filename, "problem": problem}
        self.source, self.slug = source, problem.slug
        self.settings = settings
        self.progress = progress
        self.output: list[str] = []

    def run(self) -> Verdict:
        runner.warm("interpreter")
        if self.settings.run_first:  # someone is waiting, so let both start at once
            runner.warm("compiler")
        gpu, target = _gpu_at_hand() if self.settings.gpu else (None, None)
        target = self.settings.target or target or DEFAULT_TARGET
        settings = replace(self.settings, target=target)

        self.progress.step("Running in Triton's interpreter, with memory checks")
        findings = self._step("interpret", "interpreter", self._printed, settings=settings)
        errors = [finding for finding in findings if finding.severity == "error"]
        warnings = [finding for finding in findings if finding not in errors]
        # The compiler has the last word on a kernel that the interpreter could not run.
        if any(error.code not in (CANNOT_JUDGE, "compile-error") for error in errors):
            return self._verdict(INTERPRETER, findings)

        self.progress.step(f"Compiling for {target}, offline")
        compiled = self._step("compile_all", "compiler", target=target, thorough=bool(errors))
        if any(finding.severity == "error" for finding in compiled):
            return self._verdict(INTERPRETER, compiled + warnings)
        warnings += [] if errors else compiled
        if gpu is None or any(warning.code == "cpu-tensor" for warning in warnings):
            return self._verdict(INTERPRETER, [*map(_needs_a_gpu, errors), *warnings])

        if errors:
            message = "the interpreter cannot run this file, so its accesses were not checked."
            warnings.append(Finding("skipped", message, errors[0].line, "warning"))
        self.progress.step(f"Running on {gpu}")
        # A dot of several narrow passes is not quite float32 either.
        tf32 = any(w.code == "tf32" for w in warnings) or bool(_NARROW_PASSES.search(self.source))
        return self._verdict(gpu, warnings + self._step("on_gpu", "gpu", self._printed, tf32=tf32))

    def _verdict(self, ran_on: str, findings: list[Finding]) -> Verdict:
        return Verdict(self.slug, ran_on, ordered(findings), "".join(self.output))

    def _printed(self, text: str) -> None:
        self.output.append(text)
        self.progress.printed(text)

    def _step(
        self,
        job: str,
        mode: runner.Mode,
        on_output: Callable[[str], None] | None = None,
        **arguments: Any,
    ) -> list[Finding]:
        seconds = self.settings.timeout * (1 if mode == "interpreter" else _COMPILING_FACTOR)
        return _run_job(job, self.file | arguments, mode, seconds, self.progress, on_output)


def _run_job(
    job: str,
    arguments: dict[str, Any],
    mode: runner.Mode,
    seconds: float,
    progress: Progress,
    on_output: Callable[[str], None] | None,
) -> list[Finding]:
    """Return the findings of one of `jobs`, or the finding for how its process ended."""
    doings = ["while the file was loading"]

    def on_event(what: str) -> None:
        doings.append(what)
        progress.doing(what)

    outcome = runner.run_job(
        f"{_JOBS}:{job}",
        arguments | {"seconds": seconds},
        mode=mode,
        limits=runner.Limits(seconds + _GRACE_SECONDS, (16 if mode == "gpu" else 4) * 2**30),
        on_output=on_output,
        on_event=on_event,
    )
    if outcome.status == "returned":
        return list(outcome.value)
    if outcome.status == "raised":
        return [Finding(CANNOT_JUDGE, f"the grader itself failed:\n{outcome.detail}")]
    code = "timeout" if outcome.status == "timeout" else "crash"
    if code == "crash" and mode == "compiler":
        code = "compile-error"
    return [Finding(code, f"{outcome.detail}\nIt happened {doings[-1]}.")]


def _gpu_at_hand() -> tuple[str | None, str | None]:
    """Return the GPU's name and architecture, if there is one."""
    if not runner.gpu_available():
        return None, None
    name, target = runner.run_job(f"{_JOBS}:describe_gpu", mode="gpu").value or (None, None)
    return name, target


def _needs_a_gpu(error: Finding) -> Finding:
    if error.code == CANNOT_JUDGE:
        return error
    message = (
        "cannot judge without a GPU: the kernel compiles, but Triton's interpreter cannot run it.\n"
        f"{error.message}"
    )
    return Finding(CANNOT_JUDGE, message, error.line)
