"""The reference for all of `scaled_dot_product_attention`: masks, broadcasting and any rank."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import attention_math
from triton_katas.families.attention_math import Head, Narrowed
from triton_katas.spec import Array, Big, Expect, ends

TOLERANCE = attention_math.TOLERANCE + (
    " An additive mask counts as $S$ more terms of that sum. The same errors are carried on to "
    "each gradient, where `ds` may be rounded once as well, and `delta` may come from the rounded "
    "output. The gradient of an input that was broadcast may be rounded before it is summed."
)


def _head(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> tuple[Head, float]:
    """Return the problem with a scale of 1 and every input at full size, and the real scale.

    An additive mask becomes S more columns of the queries, which meet an identity in the keys.
    """
    (L, D), S = query.shape[-2:], key.shape[-2]
    scale = D**-0.5 if scale is None else scale
    if enable_gqa:
        key, value = (x.repeat(query.shape[-3] // x.shape[-3], axis=-3) for x in (key, value))
    leading = np.broadcast_shapes(*(x.shape[:-2] for x in (query, key, value)))
    q, k, v = (np.broadcast_to(x, leading + x.shape[-2:]) for x in (query * scale, key, value))
    visible = np.tri(L, S, dtype=bool) if is_causal else np.ones((L, S), dtype=bool)
    if attn_mask is not None and attn_mask.dtype.kind != "f":
        visible = visible & (attn_mask != 0)
    elif attn_mask is not None:
        visible = visible & (attn_mask != -np.inf)
        bias = np.broadcast_to(np.where(visible, attn_mask, 0.0), (*leading, L, S))
        q = np.concatenate([q, bias], axis=-1)
        k = np.concatenate([k, np.broadcast_to(np.eye(S), (*leading, S, S))], axis=-1)
    return Head(q, k, v, visible, 1.0), scale


def output(**args: Any) -> Expect:
    """Return the expected output."""
    return _head(**args)[0].output()


def gradients(grad: Array, **args: Any) -> dict[str, Expect]:
    """Return the expected gradients of the three inputs, and of an additive mask."""
    (head, scale), D = _head(**args), args["query"].shape[-1]
    dq, dk, dv = (
        np.stack(np.broadcast_arrays(x.value, x.slack, x.narrowing)) for x in head.gradients(grad)
    )
    factors = np.reshape([scale, abs(scale), abs(scale)], (3,) + (1,) * (dq.ndim - 1))
    full = {"query": dq[..., :D] * factors, "key": dk[..., :D], "value": dv}
    if dq.shape[-1] > D:
        full["attn_mask"] = dq[..., D:]
    for name in ("key", "value") if args.get("enable_gqa") else ():
        (*batch, H, S, width), heads = full[name].shape, args[name].shape[-3]
        full[name] = full[name].reshape(*batch, heads, H // heads, S, width).sum(axis=-3)
    return {name: _summed(parts, args[name].shape) for name, parts in full.items()}


def in_slices(grad: Big, **args: Any) -> Iterator[Any]:
    """Yield the output and the gradients of a few batches, where every tensor has them all."""
    for part in ends(grad.shape[0], 1):
        some = {name: x[part] if hasattr(x, "shape") else x for name, x in args.items()}
        yield part, output(**some)
        yield part, gradients(grad[part], **some)


def _summed(parts: Array, shape: tuple[int, ...]) -> Narrowed:
    """Return a gradient summed over the axes along which an input of this shape was broadcast."""
    value, slack, narrowing = parts
    padded = (1,) * (value.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != value.shape[axis])
    narrowing = narrowing + np.abs(value) if axes else narrowing
    value, slack, narrowing = (x.sum(axis=axes).reshape(shape) for x in (value, slack, narrowing))
    return Narrowed(value, slack, narrowing=narrowing)
