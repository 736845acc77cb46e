"""The functions of `torch.nn.functional` that look at windows of an image or a signal."""

import itertools
import math
from functools import partial
from typing import Any

from triton_katas.browser.standin import dtypes
from triton_katas.browser.standin.registry import PROVIDED, covers, in_functional, require


def _each_axis(value: Any, rank: int) -> tuple[int, ...]:
    values = tuple(value) if isinstance(value, tuple | list) else (value,) * rank
    covers(len(values) == rank and all(type(each) is int for each in values), "an int an axis")
    return values


def _windows(input: Any, size: Any, stride: Any, padding: Any, filler: float) -> Any:
    """Return the windows of a (B, C, ...) tensor, with their elements on a new third axis."""
    sizes, steps, pads = (_each_axis(each, input.ndim - 2) for each in (size, stride, padding))
    covers(min(sizes) > 0 and min(steps) > 0 and min(pads) >= 0, "a positive size and stride")
    widths = [pad for pad in reversed(pads) for _ in range(2)]
    padded = PROVIDED["nn.functional.pad"](input, widths, value=filler)
    spans = [length - each + 1 for length, each in zip(padded.shape[2:], sizes, strict=True)]
    require(min(spans) > 0, f"a window of {sizes} is larger than the padded input")
    shifts = (
        [slice(start, start + span, step) for start in range(each)]
        for each, span, step in zip(sizes, spans, steps, strict=True)
    )
    return PROVIDED["stack"]([padded[..., *place] for place in itertools.product(*shifts)], 2)


def _check_batch(input: Any, rank: int) -> None:
    batch = input.ndim == rank + 2 and input.numel() and input.is_floating_point()
    covers(batch, f"a batch of floats with {rank + 2} dimensions")


def _convolve(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    for each in (input, weight):
        _check_batch(each, rank)
    covers(_each_axis(dilation, rank) == (1,) * rank, "a convolution with no dilation")
    covers(type(groups) is int and groups > 0, "a positive number of groups")
    dtypes.check_same("a convolution", input, weight, bias)
    filters, channels = weight.shape[:2]
    fits = channels * groups == input.size(1) and filters % groups == 0
    given = f"Given groups={groups} and a weight of size {list(weight.shape)}"
    require(fits, f"{given}, an input of size {list(input.shape)} does not fit")
    windows = _windows(input.double(), weight.shape[2:], stride, padding, 0.0)
    rows = weight.double().reshape(groups, filters // groups, -1)
    out = (rows @ windows.reshape(len(input), groups, rows.size(2), -1)).flatten(1, 2)
    if bias is not None:
        require(bias.shape == (filters,), f"{given}, expected a bias of size [{filters}]")
        out = out + bias.double()[:, None]
    return out.unflatten(2, tuple(windows.shape[3:])).to(input.dtype)


in_functional("conv1d")(partial(_convolve, 1))
in_functional("conv2d")(partial(_convolve, 2))


@in_functional("max_pool2d")
def _max_pool2d(input: Any, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Any:
    _check_batch(input, 2)
    steps = kernel_size if stride is None else stride
    windows = _windows(input, kernel_size, steps, padding, -math.inf)
    pairs = zip(_each_axis(padding, 2), _each_axis(kernel_size, 2), strict=True)
    require(all(pad <= size // 2 for pad, size in pairs), "pad should be at most half of a window")
    return windows.max(2).values


@in_functional("grid_sample")
def _grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Any:
    for each in (input, grid):
        _check_batch(each, 2)
    covers((mode, padding_mode) == ("bilinear", "zeros"), "bilinear sampling, padded with zeros")
    covers(isinstance(align_corners, bool | None), "a bool for `align_corners`")
    dtypes.check_same("grid_sample", input, grid)
    fits = len(grid) == len(input) and grid.size(3) == 2
    require(fits, f"a grid of size {list(grid.shape)} does not fit the input {list(input.shape)}")

    def shares(coordinates: Any, size: int) -> Any:
        """Return the weight that each pixel of one side has at these coordinates."""
        extent = size - 1 if align_corners else size
        position = (coordinates.double() * extent + size - 1) / 2
        pixels = PROVIDED["arange"](size, device=input.device)
        return (1 - (position[..., None] - pixels).abs()).clamp(min=0)

    down, across = shares(grid[..., 1], input.size(2)), shares(grid[..., 0], input.size(3))
    out = PROVIDED["einsum"]("bchw,bijh,bijw->bcij", input.double(), down, across)
    return out.to(input.dtype).contiguous()
