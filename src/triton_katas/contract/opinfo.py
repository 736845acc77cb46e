"""Tries a function on PyTorch's own samples of the operator that it replaces."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from triton_katas.contract.closeness import Results, error_ratio
from triton_katas.contract.subject import converted, results, tensors_in
from triton_katas.contract.tallies import Tally
from triton_katas.spec import Samples
from triton_katas.spec.usage import Call

_REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError)


def tally(samples: Samples, function: Callable[..., Any], dtype: str, device: str) -> Tally:
    """Count how the samples of one dtype went, forward and backward."""
    found = Tally("samples")
    for op, call in _calls(samples.op, getattr(torch, dtype), device):
        ours = samples.select(*call[0], **call[1]) if samples.select else call
        try:
            theirs = results(op(*call[0], **call[1]), call)
        except (RuntimeError, *_REFUSALS):
            theirs = None
        if ours is None or theirs is None:
            reason = "that torch refuses" if ours else f"({samples.aside})"
            found.aside[reason] = found.aside.get(reason, 0) + 1
            continue
        try:
            try:
                returned = function(*ours[0], **ours[1])
            except _REFUSALS as refusal:
                found.add(0.0)
                found.refusals.append(str(refusal))
                continue
            found.add(error_ratio(results(returned, call), theirs, _exact(op, call)))
        except Exception as error:
            found.fail(f"{samples.function}({_describe(call)})", error)
    return found


def _calls(name: str, dtype: torch.dtype, device: str) -> Iterator[tuple[Any, Call]]:
    """Yield each sample. Those of float32 come once more, with gaps between their elements."""
    from torch.testing._internal.common_methods_invocations import op_db

    ops: list[Any] = [op for op in op_db if op.name == name]  # an older torch may have none
    for op in ops:
        torch.manual_seed(0)
        for plain in op.sample_inputs(device, dtype, requires_grad=True):
            for sample in (plain, plain.noncontiguous()) if dtype == torch.float32 else (plain,):
                call = (sample.input, *sample.args), sample.kwargs
                yield op, converted(call, lambda tensor: tensor)


def _exact(op: Any, call: Call) -> Results:
    args, keywords = wide = converted(call, torch.Tensor.double)
    if "dtype" in keywords:
        keywords = keywords | {"dtype": torch.float64}
    return results(op(*args, **keywords), wide)


def _describe(call: Call) -> str:
    def word(value: Any) -> str:
        found = [f"{tuple(t.shape)} {str(t.dtype)[6:]}" for _, t in tensors_in(value)]
        return ", ".join(found) or repr(value)

    return ", ".join([*map(word, call[0]), *(f"{key}={word(v)}" for key, v in call[1].items())])
