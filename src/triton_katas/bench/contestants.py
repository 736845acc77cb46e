"""Who races: the solution, a learner's file, and the peers."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import triton

from triton_katas.bench.results import Role
from triton_katas.spec import Peer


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
