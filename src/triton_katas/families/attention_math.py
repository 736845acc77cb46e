"""Attention and its gradients in float64, with the error that a correct kernel may make."""

from dataclasses import dataclass, replace

import numpy as np

from triton_katas.spec import Array, Expect, sum_slack, unit_roundoff

TOLERANCE = (
    r"A score may miss by what a float32 sum needs, $(8 + \sqrt{D}) \cdot 2^{-24}$ of "
    r"$\text{scale} \cdot \sum_d |q_d k_d|$, and that error is carried through the softmax to each "
    "element. On top of it, each weight may be rounded once to the inputs' dtype, as `tl.dot` "
    "needs. Scores that pass through 16 bits miss this bound, and so does TF32."
)
_SMALLEST_NORMAL = 2.0**-14  # of float16: a smaller number is rounded as coarsely as this one


@dataclass(frozen=True)
class Narrowed(Expect):
    """An output of `tl.dot` on operands that were first rounded to the output's dtype.

    Attributes:
        narrowing: The error that this may cause, in units of that dtype's roundoff.
    """

    narrowing: Array | float = 0.0

    def bound(self, dtype: str) -> Array:
        """Return the largest error allowed to each element of an output of this dtype."""
        return Expect(self.value, self.slack + unit_roundoff(dtype) * self.narrowing).bound(dtype)

    def reshape(self, shape: tuple[int, ...]) -> "Narrowed":
        """Return the same expectation for an output of another shape."""
        value, slack, narrowing = (
            np.reshape(part, shape) for part in (self.value, self.slack, self.narrowing)
        )
        return replace(self, value=value, slack=slack, narrowing=narrowing)


@dataclass(frozen=True)
class Head:
    """Attention over the last two axes: q is (..., L, D), and k and v are (..., S, D).

    Attributes:
        visible: Which keys each query sees. It broadcasts to (..., L, S).
    """

    q: Array
    k: Array
    v: Array
    visible: Array
    scale: float

    def output(self) -> Narrowed:
        """Return the expected output."""
        return self._mix(*self._weights())

    def gradients(self, dout: Array) -> tuple[Narrowed, Narrowed, Narrowed]:
        """Return the expected gradients of q, k and v."""
        p, p_slack = self._weights()
        out, depth = self._mix(p, p_slack), dout.shape[-1]
        dp, terms = dout @ self.v.mT, dout * out.value
        delta = _rows(terms)
        delta_slack = _rows(np.abs(dout) * out.slack) + sum_slack(_rows(np.abs(terms)), depth)
        # A kernel takes delta from the saved output, which holds rounded weights and is rounded.
        delta_narrowing = _roundings_in_rows(p * dp) + _roundings_in_rows(terms)

        ds = p * (dp - delta) * self.scale
        dp_slack = sum_slack(np.abs(dout) @ np.abs(self.v).mT, depth)
        ds_slack = (p_slack * np.abs(dp - delta) + p * (dp_slack + delta_slack)) * self.scale
        shift = p * delta_narrowing * self.scale
        dq_narrowing = _roundings(ds, self.k) + np.abs(shift @ self.k)
        dk_narrowing = _roundings((np.abs(ds) + shift).mT, self.q)
        return (
            _product(ds, ds_slack, self.k, dq_narrowing),
            _product(ds.mT, ds_slack.mT, self.q, dk_narrowing),
            _product(p.mT, p_slack.mT, dout, _roundings(p.mT, dout)),
        )

    def _weights(self) -> tuple[Array, Array]:
        """Return the softmax, and the error allowed to each weight. A row of -inf gives zeros."""
        with np.errstate(invalid="ignore"):
            scores = np.where(self.visible, self.q @ self.k.mT * self.scale, -np.inf)
            sizes = np.abs(self.q) @ np.abs(self.k).mT * abs(self.scale)
        p = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-1e300))
        p /= np.maximum(_rows(p), 1.0)
        blur = sum_slack(np.nan_to_num(sizes, posinf=0.0), self.q.shape[-1])
        return p, p * (blur + _rows(p * blur) + sum_slack(1.0, p.shape[-1]))

    def _mix(self, p: Array, p_slack: Array) -> Narrowed:
        return _product(p, p_slack, self.v, _roundings(p, self.v))


def _product(a: Array, a_slack: Array, b: Array, narrowing: Array) -> Narrowed:
    slack = (a_slack + sum_slack(np.abs(a), a.shape[-1])) @ np.abs(b)
    return Narrowed(a @ b, slack, narrowing=narrowing)


def _rows(x: Array) -> Array:
    return np.asarray(x.sum(axis=-1, keepdims=True))


def _roundings(a: Array, b: Array) -> Array:
    """Return the error in `a @ b` from rounding `a`, in units of roundoff.

    It is the worst case or, if less, about seven standard deviations of independent roundings.
    """
    a = np.where(a == 0, 0.0, np.maximum(np.abs(a), _SMALLEST_NORMAL))
    return np.asarray(np.minimum(a @ np.abs(b), 4 * np.sqrt(a**2 @ b**2)))


def _roundings_in_rows(terms: Array) -> Array:
    return _roundings(terms, np.ones((terms.shape[-1], 1)))
