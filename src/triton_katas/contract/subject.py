"""Calls a drop-in and torch on the same arguments, forward and backward."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from triton_katas.contract.closeness import Results, error_ratio
from triton_katas.spec import Tensor, Usage, tensors

Arguments = Mapping[str, Any]
Function = Callable[..., Any]
LENGTH = 70  # ragged, and more than one block


def imported(path: Path, name: str) -> ModuleType:
    """Import the file as a user who added it to a project would."""
    found = importlib.util.spec_from_file_location(name, path)
    assert found and found.loader
    sys.modules[name] = module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def tensors_in(value: Any, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """Yield each tensor at any depth, with a name such as `params[2]`."""
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(item, f"{name}[{key}]" if name else key)
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from tensors_in(item, f"{name}[{index}]")


def floats_in(arguments: Any) -> dict[str, torch.Tensor]:
    return {name: t for name, t in tensors_in(arguments) if t.is_floating_point()}


def converted(value: Any, convert: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Return `value` with a new leaf in place of each floating-point tensor."""
    if isinstance(value, Mapping):
        return {key: converted(item, convert) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(converted(item, convert) for item in value)
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return convert(value.detach()).requires_grad_(value.requires_grad)
    return value


def incoming(outputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Return a gradient for each output, with values that every dtype holds exactly."""
    generator = torch.Generator().manual_seed(0)
    drawn = (torch.randn(output.shape, generator=generator) for output in outputs)
    return [((32 * t).round() / 32).to(like) for t, like in zip(drawn, outputs, strict=True)]


def results(
    returned: Any, arguments: Any, grads: Callable[..., list[torch.Tensor]] = incoming
) -> Results:
    """Return what a call returned, and the gradient of each argument that asks for one."""
    found: dict[str, torch.Tensor | None] = dict(tensors_in(returned, "the output"))
    leaves = {name: t for name, t in tensors_in(arguments) if t.requires_grad}
    outputs = [t for t in found.values() if t is not None and t.requires_grad]
    if leaves and outputs:
        gradients = torch.autograd.grad(
            outputs, [*leaves.values()], grads(outputs), retain_graph=True, allow_unused=True
        )
        found |= {f"the gradient of {n}": g for n, g in zip(leaves, gradients, strict=True)}
    return found


@dataclass(frozen=True)
class Subject:
    """One usage of one file, with the arguments that a clause wants.

    Attributes:
        change: Takes an argument's name and its description, and returns the one to use.
        autocast: Whether the forward pass, both ours and torch's, is under bfloat16 autocast.
    """

    usage: Usage
    function: Function
    device: str
    length: int = LENGTH
    change: Callable[[str, Tensor], Tensor] = lambda name, tensor: tensor
    autocast: bool = False
    grads: Callable[..., list[torch.Tensor]] = incoming

    @property
    def tracked(self) -> list[str]:
        """The arguments whose gradients are checked."""
        described = self.usage.args(self.length).items()
        return [name for name, value in described if getattr(value, "requires_grad", False)]

    def tracking(self, *names: str) -> "Subject":
        """Return the subject in which only these arguments ask for a gradient."""
        return replace(self, change=lambda name, t: replace(t, requires_grad=name in names))

    def arguments(self, wide: bool = False) -> Arguments:
        """Return new tensors, with the same values each time."""

        def make(name: str, tensor: Tensor) -> torch.Tensor:
            return tensors.make(self.change(name, tensor), self.device, name)

        real = tensors.realised(self.usage.args(self.length), self.device, make)
        real = converted(real, torch.Tensor.double) if wide else real
        return self.usage.setup(**real) if self.usage.setup else real

    def bound(self, arguments: Arguments, function: Function | None = None) -> Callable[[], Any]:
        """Return a call of the drop-in, or of this other function, that takes no arguments."""
        chosen = function or self.function
        if self.usage.drive:
            return self.usage.drive(chosen, **arguments)
        return lambda: chosen(**arguments)

    def run(self, function: Function | None = None) -> Results:
        arguments = self.arguments()
        with torch.autocast(self.device, torch.bfloat16) if self.autocast else nullcontext():
            returned = self.bound(arguments, function)()
        return results(returned, arguments, self.grads)

    def judge(self, ours: Results) -> float:
        """Return the error of these results as a multiple of torch's, or raise `Broken`."""
        wide = self.arguments(wide=True)
        exact = results(self.bound(wide, self.usage.torch)(), wide, self.grads)
        inner = torch.finfo(torch.bfloat16).eps if self.autocast else 0.0
        return error_ratio(ours, self.run(self.usage.torch), exact, inner)

    def check(self) -> float:
        return self.judge(self.run())
