"""Calls a launcher as a case asks: forward, and then backward from the case's gradient."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from triton_katas.spec import Case
from triton_katas.submission.file import bound


def forward(launcher: Callable[..., Any], case: Case, args: Mapping[str, Any]) -> Any:
    """Return what the launcher does for these real arguments."""
    return case.call(launcher, **args) if case.call else bound(launcher, args)()


def pulled(returned: Any, grad: Any) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Return each output that has an incoming gradient, with that gradient."""
    pairs = zip(several(returned), several(grad), strict=False)
    return [pair for pair in pairs if pair[1] is not None]


def backward(args: Mapping[str, Any], returned: Any, grad: Any) -> dict[str, Any]:
    """Return the gradient of each argument that wants one. With no `grad` there are none."""
    if grad is None:
        return {}
    wanting = {name: arg for name, arg in args.items() if getattr(arg, "requires_grad", False)}
    results, grads = zip(*pulled(returned, grad), strict=True)
    found = torch.autograd.grad(results, [*wanting.values()], grads, allow_unused=True)
    return dict(zip(wanting, found, strict=True))


def several(value: Any) -> tuple[Any, ...]:
    """Return a launcher's outputs, or their gradients, as a tuple even if there is one."""
    return tuple(value) if isinstance(value, tuple | list) else (value,)
