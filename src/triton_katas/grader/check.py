"""Judges a file in child processes: the interpreter, the compiler, then a GPU if there is one."""

import contextlib
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from triton_katas import runner, spec
from triton_katas.catalog import Problem
from triton_katas.errors import Code, KatasError
from triton_katas.grader import jobs, marking, transcript
from triton_katas.grader.cost import waste
from triton_katas.grader.cost.ledger import Cost
from triton_katas.grader.findings import Finding, Unchecked, needing_a_gpu, ordered, unjudged
from triton_katas.grader.jobs import Settings
from triton_katas.grader.steps import Progress, emitted, step
from triton_katas.grader.verdict import Verdict
from triton_katas.interpreter import DEFAULT_TARGET
from triton_katas.runner import INTERPRETER
from triton_katas.submission import drills
from triton_katas.submission.file import Submission
from triton_katas.submission.identity import identify
from triton_katas.submission.reading import read_source

_NARROW_PASSES = re.compile("tf32x3|bf16x[36]")
_REGISTERS_SHARE = 0.2  # of the time limit; past it, the cost goes without registers and spills
_OVERFLOW_SHARE = 0.1
_OVERFLOW_MEMORY = 2**29  # bytes
_BY_EITHER = ("grader.jobs", "interpreter.launching.interception", "interpreter.device.pretend")
_IMPORTED_THERE: dict[runner.Mode, tuple[str, ...]] = {
    "interpreter": (*_BY_EITHER, "grader.judge", "grader.overflow", "grader.cost.counting"),
    "compiler": (*_BY_EITHER, "grader.compiling"),
}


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
        return Verdict(problem.slug if problem else None, None, [unjudged(error)])
    return check_source(source, problem, settings, progress, filename=str(path.resolve()))


def check_source(
    source: str,
    problem: Problem | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
    *,
    filename: str = "<solution>",
) -> Verdict:
    """Judge this text, as a solution of `problem` or else of the one that its kernel names.

    If it bears the mark of one of that problem's drills, it is judged as that drill.
    """
    try:
        file = Submission(source, filename)
        problem = problem or identify(source, filename)
        drill = drills.marked_in(source, problem)
    except KatasError as error:
        with contextlib.suppress(KatasError):  # a syntax error need not hide the problem
            problem = problem or identify(source, filename)
        return Verdict(problem.slug if problem else None, None, [unjudged(error)])
    settings = settings or Settings()
    if marking.withholds_causes(drill, settings.reveal):
        settings = replace(settings, explain=False)
    verdict = _Check(file, problem, settings, progress or Progress()).run()
    return marking.marked(verdict, drill, file, settings.reveal)


@dataclass
class _Check:
    """One file's way through the steps."""

    file: Submission
    problem: Problem
    settings: Settings
    progress: Progress
    output: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    counting: threading.Thread | None = None
    cost: Cost | None = None

    def run(self) -> Verdict:
        if note := transcript.left_out(self.file):
            self.progress.left_out(note)
        verdict = self._judged()
        if self.counting is None:
            return verdict
        if verdict.passed:
            self.progress.step("Counting what it costs")
        self.counting.join()
        if not (verdict.passed and self.cost):
            return verdict
        wasteful = filter(None, [waste.warning(self.cost, self.file)])
        return replace(verdict, findings=[*verdict.findings, *wasteful], cost=self.cost)

    def _count(self, target: str) -> None:
        seconds = self.settings.timeout
        job = partial(jobs.count_cost, self.file, self.problem, target)
        for cost in emitted(job, Cost, "interpreter", runner.Limits(seconds)):
            job = partial(jobs.count_registers, self.file, self.problem, cost)
            limits = runner.Limits(seconds * _REGISTERS_SHARE)
            self.cost = [cost, *emitted(job, Cost, "compiler", limits)][-1]

    def _overflow(self, target: str) -> list[Finding]:
        """Look in a process of its own, since host code may copy a tensor of gigabytes."""
        job = partial(jobs.find_overflows, self.file, self.problem, target)
        limits = runner.Limits(self.settings.timeout * _OVERFLOW_SHARE, _OVERFLOW_MEMORY)
        return emitted(job, Finding, "interpreter", limits)[:1]

    def _judged(self) -> Verdict:
        for mode, modules in _IMPORTED_THERE.items():
            runner.preload(mode, *(f"triton_katas.{module}" for module in modules))
        runner.warm("interpreter")
        if self.settings.run_first:  # someone is waiting, so let both start at once
            runner.warm("compiler")
        gpu = self.settings.gpu and runner.gpu_available()
        at_hand = runner.Child("gpu").call(jobs.gpu_target) if gpu else DEFAULT_TARGET
        target = self.settings.target or at_hand
        settings = replace(self.settings, target=target)
        self.progress.step("Running in Triton's interpreter, with memory checks")
        job = partial(jobs.interpret, self.file, self.problem, settings)
        findings = step(
            job, "interpreter", settings, self.progress, self._listener(), self.unchecked.append
        )
        errors = [finding for finding in findings if finding.severity == "error"]
        warnings = [finding for finding in findings if finding not in errors]
        # The compiler has the last word on a kernel that the interpreter could not run.
        if any(error.code not in (Code.CANNOT_JUDGE, Code.COMPILE_ERROR) for error in errors):
            return self._verdict(INTERPRETER, findings)
        if settings.cost and settings.run_first and not errors:
            # Beside the later steps, which hides its time. As a daemon, it cannot hold up Ctrl-C.
            self.counting = threading.Thread(target=self._count, args=[target], daemon=True)
            self.counting.start()
        if not errors and all(warning.code != Code.OUT_OF_BOUNDS for warning in warnings):
            warnings += self._overflow(target)
        self.progress.step(f"Compiling for {target}, offline")
        job = partial(jobs.compile_all, self.file, self.problem, target, bool(errors))
        compiled = step(job, "compiler", settings, self.progress, lambda text: None)
        if any(finding.severity == "error" for finding in compiled):
            cause = errors[0].cause if errors else None
            compiled = [f.blaming(cause) if f.severity == "error" else f for f in compiled]
            return self._verdict(INTERPRETER, compiled + warnings)
        if errors and any(finding.code == Code.SKIPPED for finding in compiled):
            return self._verdict(INTERPRETER, findings + compiled)
        warnings += [] if errors else compiled
        if not gpu or any(warning.code == Code.CPU_TENSOR for warning in warnings):
            return self._verdict(INTERPRETER, [*map(needing_a_gpu, errors), *warnings])
        return self._on_gpu(errors, warnings)

    def _on_gpu(self, errors: list[Finding], warnings: list[Finding]) -> Verdict:
        self.progress.step(f"Running on {runner.gpu().ran_on}")
        # A dot of several narrow passes is not quite float32 either.
        narrow = bool(_NARROW_PASSES.search(self.file.source))
        tf32 = narrow or any(warning.code == Code.TF32 for warning in warnings)
        job = partial(jobs.on_gpu, self.file, self.problem, tf32)
        found = step(job, "gpu", self.settings, self.progress, self._listener())
        failed = any(finding.severity == "error" for finding in found)
        if failed and (fault := runner.Child("gpu").call(jobs.gpu_fault)):
            skipped = Finding(Code.SKIPPED, fault, None, "warning")
            return self._verdict(INTERPRETER, [*map(needing_a_gpu, errors), skipped, *warnings])
        if errors:
            message = "the interpreter cannot run this file, so its accesses were not checked."
            warnings.append(Finding(Code.SKIPPED, message, errors[0].line, "warning"))
        return self._verdict(runner.gpu().ran_on, warnings + found)

    def _verdict(self, ran_on: str, findings: list[Finding]) -> Verdict:
        stated = spec.load(self.problem.spec_path).spec.rules.unchecked
        unchecked = (*stated, *dict.fromkeys(each.sentence for each in self.unchecked))
        output = "".join(self.output)
        return Verdict(self.problem.slug, ran_on, ordered(findings), output, unchecked)

    def _listener(self) -> Callable[[str], None]:
        """Return what hears one step's output. A title is told once there is text under it."""
        told = None

        def printed(title: str, text: str) -> None:
            nonlocal told
            if title != told:
                self.progress.titled(told := title)
            self.output.append(text)
            self.progress.printed(text)

        return transcript.parted(printed)
