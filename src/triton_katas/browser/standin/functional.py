"""`torch.nn.functional`, composed of simpler operations in float64, which gives its gradients."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from triton_katas.browser.standin import dtypes
from triton_katas.browser.standin.contractions import add_product
from triton_katas.browser.standin.registry import PROVIDED, covers, in_functional, refusal, require
from triton_katas.browser.standin.tensor_class import Tensor


def _rounded_once(function: Callable[..., Any]) -> Callable[..., Any]:
    def wide(value: Any) -> Any:
        return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        first = args[0] if args else keywords["query" if "query" in keywords else "input"]
        dtypes.check_kind(function.__name__.strip("_"), first.dtype, dtypes.FLOAT)
        result = function(*map(wide, args), **{k: wide(v) for k, v in keywords.items()})
        return result.to(first.dtype)

    return call


in_functional("relu")(lambda input, inplace=False: input.relu_() if inplace else input.relu())
in_functional("sigmoid")(lambda input: input.sigmoid())
in_functional("tanh")(lambda input: input.tanh())


@in_functional("silu")
@_rounded_once
def _silu(input: Any) -> Any:
    return input * input.sigmoid()


@in_functional("embedding")
def _embedding(input: Any, weight: Any) -> Any:
    require(weight.ndim == 2, "'weight' must be 2-D")
    rows = weight.index_select(0, input.reshape(-1))
    return rows.reshape(*input.shape, weight.size(1))


@in_functional("leaky_relu")
def _leaky_relu(input: Any, negative_slope: float = 0.01) -> Any:
    dtypes.check_kind("leaky_relu", input.dtype, dtypes.FLOAT)
    return input.where(input > 0, input * negative_slope)


@in_functional("gelu")
@_rounded_once
def _gelu(input: Any, approximate: str = "none") -> Any:
    if approximate == "none":
        return 0.5 * input * (1 + (input / math.sqrt(2)).erf())
    if approximate != "tanh":
        raise refusal("approximate argument must be either none or tanh.")
    return 0.5 * input * (1 + (math.sqrt(2 / math.pi) * (input + 0.044715 * input**3)).tanh())


@in_functional("linear")
def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    if bias is None:
        return input @ weight.t()
    covers(weight.ndim == 2 and bias.ndim <= 1, "a matrix of weights and a vector of biases")
    return add_product(bias, input, weight.t())


def _check_normalized(input: Any, shape: Sequence[int], *parameters: Any) -> None:
    given = f"Given normalized_shape={list(shape)}, got"
    for each in parameters:
        if each is not None:
            require(each.shape == tuple(shape), f"{given} a parameter of size {list(each.shape)}")
    covers(input.ndim >= len(shape), "an input with the normalized dimensions")
    fits = shape and input.shape[-len(shape) :] == tuple(shape)
    require(fits, f"{given} input of size {list(input.shape)}")


@_rounded_once
def _norm(
    input: Any, shape: Sequence[int], weight: Any, bias: Any, eps: float, centre: bool
) -> Any:
    axes = list(range(-len(shape), 0))
    input = input - input.mean(axes, True) if centre else input
    scaled = input * (input.square().mean(axes, True) + eps).rsqrt()
    scaled = scaled if weight is None else scaled * weight
    return (scaled if bias is None else scaled + bias).contiguous()


@in_functional("layer_norm")
def _layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    _check_normalized(input, normalized_shape, weight, bias)
    # Only on the CPU may 16-bit inputs have float32 parameters.
    mixed = not input.is_cuda and input.itemsize == 2
    if not (mixed and all(p is None or p.dtype is dtypes.float32 for p in (weight, bias))):
        dtypes.check_same("layer_norm", input, weight, bias)
    return _norm(input, normalized_shape, weight, bias, eps, centre=True)


@in_functional("rms_norm")
def _rms_norm(input: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    _check_normalized(input, normalized_shape, weight)
    if eps is None:
        eps = dtypes.finfo(dtypes.promote(input.dtype, dtypes.float32)).eps
    return _norm(input, normalized_shape, weight, None, eps, centre=False)


@in_functional("group_norm")
def _group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    require(input.ndim >= 2, "Expected at least 2 dimensions for input tensor")
    covers(type(num_groups) is int, "a number of groups that is an int")
    covers(num_groups > 0 and input.numel() > num_groups, "several elements in each of some groups")
    covers(all(p is None or p.dtype is input.dtype for p in (weight, bias)), "a single dtype")
    channels = input.size(1)
    require(channels % num_groups == 0, "Expected the channels to be divisible by num_groups")
    fits = all(p is None or p.shape == (channels,) for p in (weight, bias))
    require(fits, "Expected weight and bias to be vectors with one element a channel")
    return _grouped(input, num_groups, weight, bias, eps)


@_rounded_once
def _grouped(input: Any, groups: int, weight: Any, bias: Any, eps: float) -> Any:
    rows = input.reshape(len(input), groups, -1)
    scaled = _norm(rows, rows.shape[2:], None, None, eps, centre=True).view(*input.shape[:2], -1)
    scaled = scaled if weight is None else scaled * weight[:, None]
    return (scaled if bias is None else scaled + bias[:, None]).view(input.shape)


@in_functional("nll_loss")
def _nll_loss(input: Any, target: Any, *, ignore_index: int = -100, reduction: str = "mean") -> Any:
    known = isinstance(reduction, str) and reduction in ("none", "sum", "mean")
    require(known, f"{reduction} is not a valid value for reduction", ValueError)
    covers(input.ndim == 2 and target.ndim == 1, "an (N, C) input with one class index a row")
    require(len(input) == len(target), "Expected input batch_size to match target's", ValueError)
    whole = target.dtype in (dtypes.int64, dtypes.uint8)
    require(whole, f"expected the target's dtype to be torch.int64, but got {target.dtype}")
    dtypes.check_kind("nll_loss", input.dtype, dtypes.FLOAT)
    target = target.long()
    counted = target != ignore_index
    outside = counted & ((target < 0) | (target >= input.size(1)))
    require(not outside.any(), "A target is out of bounds.", IndexError)
    losses = -input.double().gather(1, target.where(counted, 0)[:, None])[:, 0].where(counted, 0)
    found = {"none": losses, "sum": losses.sum(), "mean": losses.sum() / counted.sum()}
    return found[reduction].to(input.dtype)


@in_functional("cross_entropy")
def _cross_entropy(input: Any, target: Any, **options: Any) -> Any:
    covers(input.ndim == 2 and input.shape != target.shape, "an (N, C) input with class indices")
    dtypes.check_kind("cross_entropy", input.dtype, dtypes.FLOAT)
    return _nll_loss(input.double().log_softmax(-1), target, **options).to(input.dtype)


@in_functional("scaled_dot_product_attention")
def _checked_attention(
    query: Any, key: Any, value: Any, attn_mask: Any = None, *args: Any, **options: Any
) -> Any:
    dtypes.check_same("attention", query, key, value)
    require(min(query.ndim, key.ndim, value.ndim) >= 2, "attention needs at least 2 dimensions")
    covers(query.numel() and key.numel() and value.numel(), "attention over some elements")
    if attn_mask is not None:
        fits = attn_mask.dtype in (dtypes.boolean, dtypes.float32, query.dtype)
        require(fits, f"Expected attn_mask to be bool, float or {query.dtype}")
    return _attention(query, key, value, attn_mask, *args, **options)


@_rounded_once
def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    covers(not dropout_p, "attention with no dropout")
    covers(attn_mask is None or not is_causal, "one of `attn_mask` and `is_causal`")
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    scores = query @ key.mT * (query.size(-1) ** -0.5 if scale is None else scale)
    if is_causal:
        attn_mask = scores.new_ones(scores.shape[-2:]).tril().bool()
    if attn_mask is not None:
        attn_mask = attn_mask.expand(scores.shape)
        adds = attn_mask.is_floating_point()
        scores = scores + attn_mask if adds else scores.where(attn_mask, -math.inf)
    blind = (scores == -math.inf).all(-1, True)
    return scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0) @ value


@in_functional("pad")
def _pad(input: Any, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Any:
    covers(mode == "constant" and min(pad, default=0) >= 0, "constant padding that adds elements")
    require(len(pad) % 2 == 0 and len(pad) <= 2 * input.ndim, "pad needs two widths a dimension")
    for axis, widths in enumerate(zip(pad[::2], pad[1::2], strict=True), 1):
        shape = list(input.shape)
        ends = []
        for shape[-axis] in widths:
            ends.append(input.new_full(shape, value or 0))
        input = PROVIDED["cat"]([ends[0], input, ends[1]], -axis)
    return input


@in_functional("one_hot")
def _one_hot(input: Any, num_classes: int = -1) -> Any:
    require(input.dtype is dtypes.int64, "one_hot is only applicable to a tensor of int64.")
    count = int(input.max()) + 1 if num_classes == -1 else num_classes
    inside = ((input >= 0) & (input < count)).all()
    require(inside, "Class values must be non-negative and smaller than num_classes.")
    return (input[..., None] == PROVIDED["arange"](count)).long()
