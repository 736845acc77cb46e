"""Calls a file on a case only to see its launches. With no kernel run, any size is quick."""

import math
from dataclasses import replace
from typing import Any

import torch

from triton_katas.errors import Code
from triton_katas.grader import runs
from triton_katas.grader.adapter import bare
from triton_katas.grader.adapter.replay import sizes_of
from triton_katas.grader.calling import backward, forward
from triton_katas.grader.findings import Rejected
from triton_katas.grader.runs import Sizes
from triton_katas.grader.session import DEVICE, Session
from triton_katas.interpreter import Launch
from triton_katas.spec import FLOATS, Case, Tensor
from triton_katas.spec.tensors import lay_out, make, realised

_FILLED = 2**12  # elements, up to which a tensor gets its values: the host may read a small one
_FILLED_INTEGERS = 2**24  # which may be indices


def survey(session: Session, case: Case) -> list[Launch]:
    """Return the launches of a case, once for each autotune config, and run none of them.

    If the host code stops, as by refusing the case, these are the launches up to there.
    """

    def stop_at_the_kernel(launch: Launch) -> None:  # what follows in run() is a slow reference
        last = launch.tuning is None or launch.tuning.index == launch.tuning.count - 1
        if session.bare and last and launch.kernel == session.task.kernel:
            raise Rejected(Code.NO_LAUNCH, "stopped on purpose")

    settings = {"every_config": True, "spoil_empty": False, "before": stop_at_the_kernel}
    return call(session, case, hollow=True, dry=True, **settings).launches


def call(session: Session, case: Case, *, hollow: bool = False, **settings: Any) -> runs.Ran:
    """Run a case, backward pass included, and judge nothing. `settings` are the watch's.

    If `hollow`, large tensors are given no values, so that their memory stays untouched.
    """
    aside = replace(session, progress=lambda what: None)
    if session.bare:
        return runs.call_run(aside, run_sizes(session, case), **settings)

    def made(name: str, tensor: Tensor) -> torch.Tensor:
        count = math.prod(tensor.shape)
        if not (hollow and count > (_FILLED if tensor.dtype in FLOATS else _FILLED_INTEGERS)):
            return make(tensor, DEVICE, name)
        dtype = getattr(torch, tensor.dtype)
        if tensor.layout == "transposed" and len(tensor.shape) > 1:
            *batch, rows, columns = tensor.shape
            values = torch.empty((*batch, columns, rows), dtype=dtype, device=DEVICE).transpose(
                -1, -2
            )
        else:
            values = torch.empty(tensor.shape, dtype=dtype, device=DEVICE)
            values = lay_out(values, tensor.layout, DEVICE)
        return values.requires_grad_() if tensor.requires_grad else values

    ran = runs.Ran()
    try:
        with aside.running(f"in the case {case.name}", **settings) as watch:
            ran.launches = watch.launches
            args = realised(case.args, DEVICE, made)
            returned = forward(session.lookup(session.task.slug), case, args)
            backward(args, returned, realised({"grad": case.grad}, DEVICE, made)["grad"])
    except Rejected as rejected:
        ran.stopped = rejected
    return ran


def run_sizes(session: Session, case: Case) -> Sizes:
    """Return the arguments with which a bare file's `run()` has the sizes of this case."""
    assert session.task.spec.bare is not None
    return bare.fitted(session, sizes_of(session.task.spec.bare, case.args))
