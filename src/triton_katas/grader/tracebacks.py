"""Words what stopped a file as Python would, without the frames of the grader and the libraries."""

import traceback

from triton_katas import interpreter
from triton_katas.grader.findings import Rejected
from triton_katas.submission.file import Submission, causes


def as_python_prints(submission: Submission, rejected: Rejected) -> str:
    """Return the traceback. What only the grader objects to ends in its finding's code."""
    error, finding = rejected.__cause__ or rejected, rejected.finding
    located = (interpreter.Fault, interpreter.KernelError)
    if isinstance(error, Exception) and not any(isinstance(e, located) for e in causes(error)):
        report = traceback.TracebackException.from_exception(error)
        _keep_frames_of(submission.filename, report)
        return "".join(report.format())
    headline = finding.message.partition("\n")[0]
    frames = traceback.format_list(submission.frames(error))
    return "".join(
        ["Traceback (most recent call last):\n", *frames, f"{finding.code}: {headline}\n"]
    )


def _keep_frames_of(filename: str, report: traceback.TracebackException) -> None:
    report.stack[:] = [frame for frame in report.stack if frame.filename == filename]
    for linked in filter(None, [report.__cause__, report.__context__, *(report.exceptions or ())]):
        _keep_frames_of(filename, linked)
