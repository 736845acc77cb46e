"""Finds what the compiler's front end refuses, for a browser, which has no more of the compiler."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from triton_katas.grader.findings import Finding, ordered
from triton_katas.grader.harness import Harness
from triton_katas.grader.host_calls import host_calls, rehearse
from triton_katas.grader.refusals import findings_in, lines_calling
from triton_katas.grader.session import Session
from triton_katas.interpreter.launching.screening import screening
from triton_katas.submission.file import Submission


def screen_calls(session: Session) -> list[Finding]:
    """Make the call of `run()` and of each case that needs no GPU, and return what is refused."""
    findings: list[Finding] = []
    file = Submission(session.submission.source, session.submission.filename)  # to load anew
    session = replace(session, submission=file)
    with _as_on_a_gpu(), screening(run=False) as reports:
        for _, advisory, action in host_calls(session, gpu_only=False):
            if any(finding.severity == "error" for finding in findings):
                break
            done = len(reports)
            found = [*rehearse(session, action), *findings_in(session, reports[done:])]
            findings += [finding.as_warning() if advisory else finding for finding in found]
    return ordered(findings)


@contextmanager
def screened(harness: Harness) -> Iterator[list[Finding]]:
    """Interpret the launches in this block. After it, the list has what a GPU would refuse.

    A refused `print` is only a warning, since printing is what one runs the interpreter for.
    """
    findings: list[Finding] = []
    with screening(run=True) as reports:
        try:
            yield findings
        finally:
            for finding in findings_in(harness, reports) if reports else ():
                prints = finding.line in lines_calling(harness.submission.tree, "print")
                findings.append(finding.as_warning() if prints else finding)


@contextmanager
def _as_on_a_gpu() -> Iterator[None]:
    """Files choose devices and sizes by this variable. Triton itself no longer reads it."""
    setting = os.environ.pop("TRITON_INTERPRET", "1")
    try:
        yield
    finally:
        os.environ["TRITON_INTERPRET"] = setting
