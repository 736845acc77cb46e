"""What the two softmaxes share."""

from typing import Any

import numpy as np

from triton_katas.families import common, rows
from triton_katas.spec import Array, Case, Expect, Peer, normal, planted

TOLERANCE = (
    r"With $m$ the row's maximum, an element may miss the float64 result by a share "
    r"$(16 + \sqrt{N} + 3 |x - m| + 2 |m|) \cdot 2^{-24}$ of its own value, plus one rounding to "
    r"the output's dtype. The $\sqrt{N}$ is for the sum. The last two terms are there because "
    "`exp` turns an absolute error in its argument into a relative one. A result below "
    "$2^{-126}$ may be 0."
)


def reference(input: Array, dim: int) -> Expect:
    """Return the expected `torch.softmax(input, dim)`."""
    x = np.atleast_1d(input)
    top = x.max(dim, keepdims=True, initial=-np.inf)
    with np.errstate(invalid="ignore"):  # a row with no finite maximum is meant to give NaN
        weights = np.exp(x - top)
        value = weights / weights.sum(dim, keepdims=True)
        roundings = 16 + x.shape[dim] ** 0.5 + 3 * abs(x - top) + 2 * abs(top)
        slack = np.where(value > 0, 2.0**-24 * roundings * value + 2.0**-126, 0.0)
    return Expect(value.reshape(input.shape), slack.reshape(input.shape))


CASES = rows.Cases(reference, dim=-1)


def cases() -> list[Case]:
    """Return the CPU cases that both must pass, smallest first."""
    masked = planted(normal(), (np.s_[0, 1:], -np.inf), (np.s_[1, :-1], -np.inf))
    spoiled = planted(normal(), (0, -np.inf), ((2, 5), np.nan), ((3, 36), np.inf))
    return [
        *CASES.small(),
        CASES.one((3, 37), fill=normal(1, 1000), note="logits near 1000"),
        CASES.one((3, 37), fill=normal(1, -1000), note="logits near -1000"),
        CASES.one((5, 37), "float16", fill=normal(1e4), note="logits far apart"),
        CASES.one((3, 37), fill=masked, note="all but one logit -inf"),
        CASES.one((5, 37), fill=spoiled, note="a row of -inf, a NaN and an infinity"),
        CASES.one((3, 0), advisory=True),
        *CASES.other_axes(),
    ]


def _eager(input: Any, dim: int) -> Any:
    return input.softmax(dim)


def _liger(input: Any, dim: int) -> Any:
    from liger_kernel.ops.softmax import LigerSoftmaxFunction

    return LigerSoftmaxFunction.apply(input)


PEERS = (*common.torch_peers(_eager), Peer("Liger Kernel", _liger, needs="liger_kernel"))
