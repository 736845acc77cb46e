"""The calls of a file's host code whose launches are shown to a compiler."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from triton_katas.errors import Code
from triton_katas.grader.adapter import bare
from triton_katas.grader.cases import call_case
from triton_katas.grader.findings import Finding, Rejected
from triton_katas.grader.harness import DEVICE_NOTICES
from triton_katas.grader.session import Session
from triton_katas.spec.tensors import NoRoomError
from triton_katas.submission.file import bound

_LARGEST = 2**27  # elements of one tensor

Action = Callable[[], object]


def rehearse(session: Session, action: Action, **settings: Any) -> list[Finding]:
    """Run host code. Its outputs stay unwritten, so only what concerns a launch counts."""
    watch = None
    try:
        with session.running("while compiling", spoil_empty=False, **settings) as watch:
            action()
    except Rejected as rejected:
        if rejected.finding.code == Code.GRID_LIMIT:
            return [rejected.finding]
    except NoRoomError:
        pass
    found = [
        Finding(notice.code, notice.message, session.own(notice.file, notice.line))
        for notice in (watch.notices if watch else ())
        if notice.code in DEVICE_NOTICES
    ]
    on_purpose = "TRITON_INTERPRET" in session.submission.source
    return [f.as_warning() if on_purpose and f.code == Code.CPU_TENSOR else f for f in found]


def host_calls(session: Session, gpu_only: bool = True) -> Iterator[tuple[bool, bool, Action]]:
    """Yield whether each call must be compiled, whether it is only advisory, and the call.

    The cases that only a GPU can run are among them if `gpu_only`.
    """
    yield True, False, session.submission.load
    yield True, False, lambda: session.lookup("run")()
    if bare.is_bare(session):
        for sizes in bare.all_sizes(session):
            yield False, False, partial(lambda s: bound(session.lookup("run"), s)(), sizes)
        return
    cases = [case for case in session.task.spec.cases if not (case.raises or case.call)]
    cases = [case for case in cases if gpu_only or not case.gpu_only]
    kinds: set[object] = set()
    ranked = []
    for case in cases:
        if any(math.prod(tensor.shape) > _LARGEST for tensor in case.tensors):
            continue
        tensors = case.tensors
        kind = (case.launches, case.grad is None, *(tensor.dtype for tensor in tensors))
        long = case.gpu_only and any(max(t.shape, default=0) > 65535 for t in tensors)
        ranked.append((kind in kinds and not long, case))
        kinds.add(kind)
    for repeat, case in sorted(ranked, key=lambda pair: pair[0]):
        yield not repeat, case.advisory, partial(call_case, session, case)
