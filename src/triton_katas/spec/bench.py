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
    """

    name: str
    call: Callable[..., Any]
    compiled: bool = False
    needs: str | None = None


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
    """

    name: str
    args: Mapping[str, Any]
    moved: int
    flops: int = 0
    group: str = ""
    peers: Sequence[Peer] | None = None
    grad: Tensor | tuple[Tensor, ...] | None = None


@dataclass(frozen=True)
class Bench:
    """A problem's benchmark.

    Attributes:
        workloads: The first is the problem's headline.
        peers: The first is eager PyTorch; run on wider floats, it also checks each timed output.
    """

    workloads: Sequence[Workload]
    peers: Sequence[Peer]
