"""Compiles a drop-in for GPUs that are not there: its usages, and its benchmark's shapes."""

import math
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from triton_katas.contract.closeness import Broken
from triton_katas.contract.subject import Subject, imported, results
from triton_katas.contract.tallies import Tally
from triton_katas.interpreter.launching import offline
from triton_katas.spec import Loaded, Tensor, tensors

_LARGE = 2**20  # elements


def tally(path: Path, slug: str, loaded: Loaded, target: str, full: bool) -> Tally:
    """If `full`, the usages go through the assembler. The rest stop once their size is known."""
    assert loaded.contract
    with offline.compiling(target, full=full) as small:
        module = imported(path, slug)
        for usage in loaded.contract.usages:
            Subject(usage, getattr(module, usage.function), "cuda").run()
    with offline.compiling(target) as large, _Idle():  # type: ignore[no-untyped-call]
        for workload in loaded.bench.workloads:
            real = tensors.realised(workload.args, "cuda", lambda name, tensor: hollow(tensor))
            function = getattr(module, slug)
            given = workload.setup(**real) if workload.setup else real
            returned = loaded.drive(function, **given)() if loaded.drive else function(**given)
            results(returned, real, lambda outputs: [*map(torch.empty_like, outputs)])
    found = Tally("compile")
    for report in [*small, *large]:
        if report.refusal:
            found.fail(f"{report.kernel} for {target}", Broken(report.refusal.message))
        else:
            found.add(0.0)
    return found


def hollow(tensor: Tensor) -> torch.Tensor:
    """Host code may look at small tensors, such as lengths. Large ones stay untouched pages."""
    if math.prod(tensor.shape) <= _LARGE:
        return tensors.make(tensor, "cuda")
    empty = torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype), device="cuda")
    return tensors.lay_out(empty, tensor.layout, "cuda").requires_grad_(tensor.requires_grad)


class _Idle(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Gives torch's own work on large tensors its shape and no values. The CPU would be slow."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
        if op.is_view or op.namespace != "aten" or all(t.numel() <= _LARGE for t in given):
            return op(*args, **(kwargs or {}))
        if op._schema.is_mutable:
            return (kwargs or {}).get("out", args[0])
        args, kwargs = tree_map_only(torch.Tensor, _like("meta"), (args, kwargs or {}))
        shaped = op(*args, **{name: value for name, value in kwargs.items() if name != "device"})
        return tree_map_only(torch.Tensor, _like("cpu"), shaped)


def _like(device: str) -> Any:
    return lambda t: torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device=device)
