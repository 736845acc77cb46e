"""Holds a result to twice torch's own error against float64."""

import math
from collections.abc import Mapping

import torch

Results = Mapping[str, torch.Tensor | None]
"""The outputs and gradients of one call, by name."""

TIMES_TORCH = 2
_FLOAT32_NOISE = 2.0**-21  # a few roundings of terms near 1, which may cancel to nothing


class Broken(Exception):
    """A clause of the contract was not kept."""


def error_ratio(ours: Results, theirs: Results, exact: Results, inner: float = 0.0) -> float:
    """Return our largest error as a multiple of torch's, or raise if it is over `TIMES_TORCH`.

    `inner` is the `eps` of a dtype that the work passes through, as it does under autocast.
    """
    if ours.keys() != theirs.keys():
        raise Broken(f"it gave {', '.join(ours)}, where torch gives {', '.join(theirs)}")
    ratios = [0.0]
    for name, wanted in theirs.items():
        got, true = ours[name], exact[name]
        if wanted is None or true is None:
            if got is not None and got.any():
                raise Broken(f"torch has no {name}")
            continue
        if got is None:
            raise Broken(f"{name} is missing")
        for what in ("shape", "dtype", "device"):
            if (mine := getattr(got, what)) != (expected := getattr(wanted, what)):
                raise Broken(f"{name} has the {what} {mine}, where torch's has {expected}")
        ratios.append(_ratio(got, wanted, true, max(inner, torch.finfo(got.dtype).eps)))
        if math.isinf(ratios[-1]):
            raise Broken(f"{name} has a NaN or an infinity where torch has none, or lacks one")
        if ratios[-1] > TIMES_TORCH:
            raise Broken(f"the error of {name} is {ratios[-1]:.3g} times torch's")
    return max(ratios)


def _ratio(ours: torch.Tensor, theirs: torch.Tensor, exact: torch.Tensor, epsilon: float) -> float:
    """The 2-norm decides. The largest error, which has more luck in it, counts half.

    Torch may get a few elements exactly right by chance, so its error is raised by one element's
    rounding. In a tensor of any size that is next to nothing.
    """
    ours, theirs, exact = (t.detach().cpu().double().flatten() for t in (ours, theirs, exact))
    finite = theirs.isfinite() & exact.isfinite()
    agrees = (ours == theirs) | (ours == exact) | (ours.isnan() & (theirs.isnan() | exact.isnan()))
    if not torch.where(finite, ours.isfinite(), agrees | exact.isfinite() & ours.isfinite()).all():
        return math.inf
    if not finite.any():
        return 0.0
    mine, torchs = (ours - exact)[finite], (theirs - exact)[finite]
    peak = float(exact[finite].abs().max())
    luck = (epsilon * peak + min(_FLOAT32_NOISE, 4 * epsilon) * max(1.0, peak)) / 2
    by_norm = float(mine.norm() / (torchs.norm() + luck))
    return max(by_norm, float(mine.abs().max() / (torchs.abs().max() + luck)) / 2)
