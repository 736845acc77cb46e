"""What the differentiable problems share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from triton_katas.families import common
from triton_katas.spec import Case, Peer, Tensor, Workload


def tracked(args: Mapping[str, Any]) -> dict[str, Any]:
    """Return `args` with every floating-point tensor asking for a gradient."""
    return {
        name: replace(value, requires_grad=True)
        if isinstance(value, Tensor) and "float" in value.dtype
        else value
        for name, value in args.items()
    }


def backward(
    args: Mapping[str, Any], grad: Tensor | tuple[Tensor, ...], note: str = "", **options: Any
) -> Case:
    """Return the case that checks the gradients of this call. `options` go to `Case`."""
    layout = (grad if isinstance(grad, Tensor) else grad[0]).layout
    label = "backward" if layout == "contiguous" else f"backward from a {layout} gradient"
    return common.case(tracked(args), f"{note}, {label}" if note else label, grad=grad, **options)


def both_passes(
    args: Mapping[str, Any], grad: Tensor | tuple[Tensor, ...], note: str = "", **options: Any
) -> list[Case]:
    """Return the forward case for this call, and the backward one."""
    return [common.case(args, note, **options), backward(args, grad, note, **options)]


def huge(
    args: Mapping[str, Any], grad: Tensor | tuple[Tensor, ...], slices: Callable[..., Any]
) -> Case:
    """Return the case that checks both passes past 2^31 elements, in these slices."""
    return backward(args, grad, "forward", gpu_only=True, advisory=True, slices=slices)


def workloads(
    name: str, args: Mapping[str, Any], grad: Tensor | tuple[Tensor, ...], moved: tuple[int, int]
) -> list[Workload]:
    """Return a timed forward pass and a timed backward pass, which move these bytes."""
    return [
        Workload(f"{name}, forward", args, moved[0]),
        Workload(f"{name}, backward", tracked(args), moved[1], grad=grad),
    ]


def peers(eager: Callable[..., Any], liger: Callable[..., Any]) -> Sequence[Peer]:
    """Return the usual peers, and Liger Kernel where it is installed."""
    return [*common.torch_peers(eager), Peer("Liger Kernel", liger, needs="liger_kernel")]
