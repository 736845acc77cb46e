"""What to time, and against whom."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from triton_katas.spec.inputs import Tensor


@dataclass(frozen=True)
class Peer:
    """Another way to get the launcher's result.

    Attributes:
        name: What tables call it.
        call: Takes the launcher's arguments by name.
        compiled: Time `torch.compile(call)`.
        needs: An optional module that it imports. Without that module it is reported as absent.
        setup: Takes the launcher's arguments by name and returns those of `call` instead. It is
            not timed: it is for what a user of this peer would do once, such as unpack weights.
    """

    name: str
    call: Callable[..., Any]
    compiled: bool = False
    needs: str | None = None
    setup: Callable[..., Mapping[str, Any]] | None = None


@dataclass(frozen=True)
class Workload:
    """One timed call.

    Attributes:
        name: What tables call it, such as `4096×4096×4096 bf16`.
        args: The launcher's arguments, as in `Case.args`.
        moved: The fewest bytes it can move, counting each input and output once.
        flops: Its matrix arithmetic. Zero for a kernel whose ceiling is memory bandwidth.
        group: The heading that it stands under, where a problem has several.
        peers: Replaces `Bench.peers` for this workload.
        grad: The incoming gradient, or one an output. If given, the backward pass is timed.
        both_passes: With `grad`, time the forward and the backward pass together. That is the
            fair race when a contestant computes its gradient during the forward pass.
        setup: Takes the real arguments by name and returns the launcher's. It is not timed: it
            is for inputs that depend on each other, such as a saved output or a block table.
        math: The dtype whose best matrix rate is the ceiling, if not the first tensor's.
    """

    name: str
    args: Mapping[str, Any]
    moved: int
    flops: int = 0
    group: str = ""
    peers: Sequence[Peer] | None = None
    grad: Tensor | tuple[Tensor, ...] | None = None
    both_passes: bool = False
    setup: Callable[..., Mapping[str, Any]] | None = None
    math: str | None = None


@dataclass(frozen=True)
class Bench:
    """A problem's benchmark.

    Attributes:
        workloads: The first is the problem's headline.
        peers: The first is eager PyTorch; run on wider floats, it also checks each timed output.
        reference: Checks the outputs instead, where the first peer cannot run on wider floats.
            It takes the launcher's arguments by name, with the floats widened.
        verify: Replaces that comparison where there is no single right answer. Takes a list of
            the outputs, then the arguments by name. Returns what is wrong, or `None`.
    """

    workloads: Sequence[Workload]
    peers: Sequence[Peer]
    reference: Callable[..., Any] | None = None
    verify: Callable[..., str | None] | None = None

    def peers_of(self, workload: Workload) -> Sequence[Peer]:
        """Return the peers that race on this workload."""
        return self.peers if workload.peers is None else workload.peers
