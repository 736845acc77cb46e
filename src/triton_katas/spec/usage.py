"""How a drop-in is used in place of torch, which is all that the contract needs to know of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Call = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass(frozen=True)
class Usage:
    """One way to call one of the file's functions. Every clause of the contract is tried on it.

    Attributes:
        function: Its name in the file.
        torch: What it replaces, with the same arguments. It also runs on float64.
        args: Takes a sequence length, from 1 to a few hundred, and returns the arguments by name,
            as in `Case.args`. Those with `requires_grad` have their gradients checked.
        weights: The arguments that stay float32 under autocast, while the rest are bfloat16.
        inference: Whether it has no gradient, and so must refuse an input that needs one.
        overwrites: The arguments that it is asked to change.
        setup: Takes the real arguments by name and returns the function's, as `Workload.setup`.
        drive: For what has a state, such as an optimizer. Takes the function, then the arguments
            by name, and returns a function of no arguments that takes a step and gives the results.
    """

    name: str
    function: str
    torch: Callable[..., Any]
    args: Callable[[int], Mapping[str, Any]]
    weights: tuple[str, ...] = ()
    inference: bool = False
    overwrites: tuple[str, ...] = ()
    setup: Callable[..., Mapping[str, Any]] | None = None
    drive: Callable[..., Callable[[], Any]] | None = None


@dataclass(frozen=True)
class Samples:
    """PyTorch's own samples of an operator, from `op_db`, for one of the file's functions.

    Attributes:
        op: The operator's name there, such as `nn.functional.rms_norm`. Every variant is taken.
        select: Takes a sample's arguments, and returns those of `function` as `(args, kwargs)`,
            or `None` to set the sample aside. By default they are passed on as they are.
        aside: Which samples `select` sets aside, for the page.
    """

    op: str
    function: str
    select: Callable[..., Call | None] | None = None
    aside: str = ""


@dataclass(frozen=True)
class Contract:
    """A drop-in's `CONTRACT`."""

    usages: Sequence[Usage]
    samples: Sequence[Samples] = ()
