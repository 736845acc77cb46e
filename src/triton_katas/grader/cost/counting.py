"""Counts what a file that has passed costs, and the solution on the same call.

It starts no process and needs no compiler, so it also runs in a browser.
"""

import contextlib
from dataclasses import astuple, replace
from typing import Any

import torch

from triton_katas.errors import Code
from triton_katas.grader.adapter import roles
from triton_katas.grader.adapter.replay import Recording, sizes_of
from triton_katas.grader.calling import backward, forward
from triton_katas.grader.cost import waste
from triton_katas.grader.cost.ledger import Call, Cost, Figures, HostCall
from triton_katas.grader.cost.meter import Meter, Tally, TooLong
from triton_katas.grader.cost.sizings import calls_of, leaves
from triton_katas.grader.findings import Finding, Rejected
from triton_katas.grader.host_work import HostWork, host_work
from triton_katas.grader.session import DEVICE, Session
from triton_katas.interpreter import Launch
from triton_katas.spec import Case
from triton_katas.spec.tensors import dtype_name, make_arguments
from triton_katas.submission.file import Submission

_MOST_ACCESSES = 800  # a second or two in the interpreter
COUNTING = "while its cost was counted"


def after_pass(session: Session) -> tuple[Cost | None, Finding | None]:
    """Return the cost, and the warning, where there is no compiler."""
    cost = count(session)
    return cost, waste.warning(cost, session.submission) if cost else None


def count(session: Session) -> Cost | None:
    """Return the cost of a file that `judge` has passed, or `None` if it refuses the call."""
    session = replace(session)  # with warnings of its own, since this call is no case
    for halvings, case in enumerate(calls_of(session.task.slug, session.task.spec)):
        try:
            yours, dtype = _bare(session, case) if session.bare else (_counted(session, case), None)
        except TooLong:
            continue
        except Rejected:
            return None
        case = [*calls_of(session.task.slug, session.task.spec, dtype)][halvings]
        solution = None
        with contextlib.suppress(Rejected):
            solution = _counted(solution_of(session), case, patient=True)
        call = Call(case.name, halvings, dtype, bool(case.args.get("is_causal")))
        return Cost(call, session.target, yours, solution)
    return None


def solution_of(session: Session) -> Session:
    """Return a session in which our solution is the file, loaded."""
    submission = Submission(session.task.solution, f"<the solution of {session.task.slug}>")
    submission.module.__name__ = "katas_solution"
    return session.loading(submission, bare=False)


def make_call(session: Session, case: Case, figures: Figures, **settings: Any) -> None:
    """Call the launcher, backward pass included, and note its host work and its tensors' sizes."""
    args = make_arguments(case, DEVICE)
    grad = make_arguments(case, DEVICE, {"grad": case.grad})["grad"]
    tensors = {name: value for name, value in args.items() if isinstance(value, torch.Tensor)}
    with (
        session.running(COUNTING, spoil_empty=False, **settings),
        host_work(session.submission, tensors) as work,
    ):
        returned = forward(session.lookup(session.task.slug), case, args)
        results = [returned, *backward(args, returned, grad).values()]
    move_into(figures, work)
    figures.inputs = _size([*args.values(), grad])
    figures.outputs = _size([*results, *(args[name] for name in session.task.spec.mutates)])


def move_into(figures: Figures, work: HostWork) -> None:
    """Take the copies and waits so far out of `work`."""
    figures.copies = [HostCall(*astuple(copy)) for copy in work.copies]
    figures.waits = [HostCall(*astuple(wait)) for wait in work.waits]
    work.copies.clear()
    work.waits.clear()


def _counted(session: Session, case: Case, patient: bool = False) -> Figures:
    figures = Figures()
    meter = Meter(lambda launch, tally: figures.tallies.append(tally))
    if not patient:
        meter.most_accesses = _MOST_ACCESSES
    make_call(session, case, figures, **meter.settings)
    return figures


def _bare(session: Session, case: Case) -> tuple[Figures, str]:
    """Count the launches by `run()` that make one output. Return their dtype too."""
    assert session.task.spec.bare is not None
    tallies: dict[Launch, Tally] = {}

    def done(launch: Launch, tally: Tally) -> None:
        tallies[launch] = tally

    settings = Meter(done, _MOST_ACCESSES).settings
    recording = Recording(session, sizes_of(session.task.spec.bare, case.args), **settings)
    stopped = recording.ran.stopped
    if isinstance(stopped, TooLong):
        raise stopped
    launches = [launch for launch in recording.launches if launch in tallies]
    if not (castings := roles.castings(launches, recording.shapes) if launches else []):
        raise stopped or Rejected(Code.NO_LAUNCH, "no launch to count")
    inputs = dict(castings[0])
    output = inputs.pop(roles.OUTPUT)
    figures = Figures([tallies[launch] for launch in roles.feeding(launches, output) or launches])
    figures.inputs = _size([part.view for part in inputs.values()])
    figures.outputs = _size([output.view])
    return figures, dtype_name(next(iter(inputs.values()), output).view)


def _size(values: list[Any]) -> int:
    tensors = {tensor.data_ptr(): tensor for tensor in leaves(values, torch.Tensor)}
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors.values())
