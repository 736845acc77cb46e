"""Who races: the solution, a learner's file, and the peers."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import triton

from triton_katas.bench.results import Role
from triton_katas.errors import KatasError
from triton_katas.grader.adapter import replay
from triton_katas.grader.session import Session
from triton_katas.spec import Peer
from triton_katas.submission.file import bound, takes

Drive = Callable[..., Callable[[], Any]] | None


@dataclass(frozen=True)
class Contestant:
    """One way to get the launcher's result.

    Attributes:
        setup: Turns the launcher's arguments into those of `call`, untimed.
        missing: The optional module for want of which it cannot run.
    """

    name: str
    role: Role
    call: Callable[..., Any]
    setup: Callable[..., Mapping[str, Any]] | None = None
    missing: str | None = None


def from_peer(peer: Peer) -> Contestant:
    """Return the contestant for a peer, compiling it on its first call if it asks for that."""
    absent = peer.needs and importlib.util.find_spec(peer.needs.partition(".")[0]) is None
    call = _compiled(peer.call) if peer.compiled else peer.call
    return Contestant(peer.name, "peer", call, peer.setup, peer.needs if absent else None)


def from_solution(session: Session, drive: Drive = None) -> Contestant:
    """Return the contestant for our own file. With `drive`, it is timed on a step of its state."""
    slug, launcher = session.task.slug, session.lookup(session.task.slug)
    if drive is None:
        return Contestant(slug, "ours", launcher)
    return Contestant(slug, "ours", lambda step: step(), lambda **a: {"step": drive(launcher, **a)})


def from_step(name: str, session: Session) -> Contestant:
    """Return the contestant for our own file as one of its steps leaves it."""
    return Contestant(name, "step", session.lookup(session.task.slug))


def from_file(session: Session, drive: Drive = None) -> Contestant:
    """Return the contestant for a learner's loaded file: its launcher, or else its bare kernel."""
    task, name = session.task, Path(session.submission.filename).name
    launcher, wanted = session.lookup(task.slug), task.spec.trace.args
    advice = f"To race it, give it the launcher {task.slug}({', '.join(wanted)})"

    def entered(label: str, prepare: Callable[..., Callable[[], Any]]) -> Contestant:
        return Contestant(label, "yours", lambda call: call(), lambda **a: {"call": prepare(**a)})

    if drive and launcher:
        return entered(name, partial(drive, launcher))
    if takes(launcher, wanted):
        return entered(name, lambda **arguments: bound(launcher, arguments))
    if task.spec.bare is None:
        raise KatasError(f"{name} has no launcher. {advice}.")
    try:
        return entered(f"{name}, kernel only", replay.for_timing(session))
    except KatasError as error:
        raise KatasError(f"cannot replay the launch in {name}: {error}. {advice}.") from None


def forget_tuning(module: ModuleType) -> None:
    """Make this file's autotuners choose again. Its compiled kernels are kept."""
    for value in vars(module).values():
        while isinstance(value, triton.runtime.KernelInterface):
            if isinstance(value, triton.runtime.Autotuner):
                value.cache.clear()
                value.cache_results = False
            value = getattr(value, "fn", None)


def _compiled(call: Callable[..., Any]) -> Callable[..., Any]:
    import torch._dynamo.config
    import torch._functorch.config
    import torch._inductor.config

    # Past its limit of shapes, Dynamo would quietly run eagerly under the compiler's name.
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    torch._functorch.config.donated_buffer = False  # or a backward pass could run only once
    torch._inductor.config.compile_threads = 1  # the other cores are compiling other problems
    return torch.compile(call, dynamic=False)
