"""Decides whether an output is right enough to be timed."""

import math
from collections.abc import Iterable, Sequence

import torch

# Four roundings for the half formats. Float32 gets room for long sums in any order, which still
# leaves TF32 about five times outside.
_FLOORS = {torch.bfloat16: 2.0**-6, torch.float16: 2.0**-9, torch.float32: 2.0**-14}
_TIMES_EAGER = 4
_WIDER = {torch.bfloat16: torch.float32, torch.float16: torch.float32, torch.float32: torch.float64}
_CHUNK = 2**26


def widen(value: object) -> object:
    """Return a float tensor in the next wider dtype, a list item by item, and the rest as it is."""
    if isinstance(value, list):
        return [widen(item) for item in value]
    if not isinstance(value, torch.Tensor) or value.dtype not in _WIDER:
        return value
    return value.detach().to(_WIDER[value.dtype]).requires_grad_(value.requires_grad)


def relative_error(output: torch.Tensor, expected: torch.Tensor) -> float:
    """Return the larger of the error's 2-norm and its largest element, each over the reference's.

    The norm shows a small error everywhere, and the largest element a few unwritten ones. A NaN
    on either side, or any difference between integers, is an infinite error.
    """
    if not output.is_floating_point():
        return 0.0 if torch.equal(output.to(expected.dtype), expected) else math.inf
    norms = []
    chunks = [torch.split(tensor.reshape(-1), _CHUNK) for tensor in (output, expected)]
    for got, want in zip(*chunks, strict=True):  # in chunks, to keep the temporaries small
        want = want.to(torch.promote_types(want.dtype, torch.float32))
        difference = torch.where(got == want, 0.0, got - want)  # equal infinities agree
        scale = want.nan_to_num(nan=0.0, posinf=0.0, neginf=0.0)
        parts = [part.norm(order) for part in (difference, scale) for order in (2, math.inf)]
        norms.append(torch.stack(parts).double())
    error_norm, error_peak, norm, peak = torch.stack(norms).unbind(dim=1)
    if not error_peak.isfinite().all():
        return math.inf
    if not error_peak.any():
        return 0.0
    return max(float(error_norm.norm() / norm.norm()), float(error_peak.max() / peak.max()))


def allowed_error(dtypes: Iterable[torch.dtype], eager_error: float) -> float:
    """Return the relative error allowed to work that passes through these dtypes."""
    floor = max((_FLOORS.get(dtype, 0.0) for dtype in dtypes), default=0.0)
    return max(floor, _TIMES_EAGER * eager_error) if math.isfinite(eager_error) else floor


def mismatch(outputs: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> str | None:
    """Return what keeps these outputs from being compared with the expected ones, if anything."""
    if len(outputs) != len(expected):
        return f"it gave {len(outputs)} tensors where {len(expected)} were expected"
    for output, wanted in zip(outputs, expected, strict=True):
        if output.shape != wanted.shape:
            return f"its output has shape {tuple(output.shape)}, not {tuple(wanted.shape)}"
        if output.device != wanted.device:
            return f"its output is on {output.device}, not {wanted.device}"
        if output.is_floating_point() != wanted.is_floating_point():
            return f"its output has dtype {output.dtype}"
    return None
