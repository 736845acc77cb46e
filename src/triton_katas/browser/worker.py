"""What the page's web worker calls: `start` once, then `check` and `draw` for each attempt.

It finds the problems beside the package, where `site.editor.bundle` put them.
"""

import contextlib
import functools
import gc
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from triton_katas import interpreter, spec
from triton_katas.browser import standin, wasm32
from triton_katas.browser.isolation import isolated
from triton_katas.errors import KatasError
from triton_katas.grader.findings import CANNOT_JUDGE, Finding, OutOfTime, Rejected, Verdict
from triton_katas.grader.source import decode
from triton_katas.grader.submission import Submission
from triton_katas.interpreter import libtriton
from triton_katas.site.picture import FEW_SMS
from triton_katas.terminal import printable

if TYPE_CHECKING:
    from triton_katas.grader.session import Task

RAN_ON = "CPU interpreter, in the browser"
_ROOT = Path(__file__).resolve().parents[2]
_FILENAME = "<your solution>"


def start() -> str:
    """Put the stand-ins in place and import the grader. Return Triton's version."""
    os.environ["TRITON_INTERPRET"] = "1"
    sys.dont_write_bytecode = True
    wasm32.install()
    libtriton.install()
    standin.install(json.loads((_ROOT / "torch_names.json").read_text(encoding="utf-8")))
    import triton

    triton.knobs.runtime.interpret = True  # pinned, whatever a file does to the variable
    interpreter.pretend_cuda()
    import triton_katas.grader.judge
    import triton_katas.site.picture.tracing  # noqa: F401

    gc.freeze()  # so that collecting after each check looks only at what that check made
    return str(triton.__version__)


def check(slug: str, source: str, progress: Callable[[str], None]) -> str:
    """Judge `source`, and return the verdict as JSON. What it prints goes to standard output.

    `progress` hears of each step. The caller sends SIGINT when a step has taken too long.
    """
    try:
        findings = isolated(functools.partial(_judge, slug, source, progress))
    except (Rejected, OutOfTime) as stop:
        findings = [stop.finding]
    except (KatasError, interpreter.Unavailable) as error:
        findings = [Finding(CANNOT_JUDGE, str(error))]
    except Exception:
        findings = [Finding(CANNOT_JUDGE, f"the grader itself failed:\n{traceback.format_exc()}")]
    verdict = Verdict(slug, RAN_ON, [replace(f, message=printable(f.message)) for f in findings])
    return json.dumps(verdict.to_json() | {"status": verdict.status})


def draw(slug: str, source: str) -> str:
    """Return the trace picture of `source` as JSON: `html` and `ran`, or `why_not`."""
    from triton_katas.site.picture import tracing

    def trace() -> dict[str, Any]:
        interpreter.pretend_cuda(sms=FEW_SMS)
        with _time_limit(Submission(source, _FILENAME), lambda: "while it was traced"):
            picture = tracing.of_source(source, _FILENAME, (slug, _task(slug).spec))
        return {"html": picture.html, "ran": picture.ran}

    try:
        return json.dumps(isolated(trace))
    except (Exception, Rejected, OutOfTime) as error:
        return json.dumps({"why_not": printable(str(error).partition("\n")[0])})


def _judge(slug: str, source: str, progress: Callable[[str], None]) -> list[Finding]:
    from triton_katas.grader.judge import judge
    from triton_katas.grader.session import Session

    doing = "while the file was loading"

    def note(what: str) -> None:
        nonlocal doing
        progress(doing := what)

    submission = Submission(decode(source.encode(errors="replace")), _FILENAME)
    interpreter.pretend_cuda()
    with _time_limit(submission, lambda: doing):
        return judge(Session(submission, progress=note, task=_task(slug)))


@functools.cache
def _task(slug: str) -> "Task":
    from triton_katas.grader.session import Task

    folder = _ROOT / "snippets" / slug
    solution = (folder / "solution.py").read_text(encoding="utf-8")
    return Task(slug, spec.load(folder / "spec.py").spec, solution)


@contextlib.contextmanager
def _time_limit(submission: Submission, doing: Callable[[], str]) -> Iterator[None]:
    """Turn the caller's SIGINT into `OutOfTime`, with the line that is running."""
    began = time.monotonic()

    def ring(number: int, frame: FrameType | None) -> None:
        message = (
            f"it was stopped after {time.monotonic() - began:.0f} s, still running {doing()}.\n"
            "If no loop is endless, use larger blocks or smaller defaults in run(), or check it on "
            "your machine with `katas check --timeout`."
        )
        raise OutOfTime(message, submission.line_in(frame))

    signal.signal(signal.SIGINT, ring)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
