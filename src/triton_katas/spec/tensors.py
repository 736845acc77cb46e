"""Makes real tensors from a spec's descriptions, and brings tensors back as NumPy arrays.

The values come from NumPy and a fixed seed, so that every device and machine sees the same ones.
This module alone in `spec` imports torch.
"""

import math
import mmap
import sys
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from triton_katas.spec.demands import Case
from triton_katas.spec.inputs import Tensor
from triton_katas.spec.tolerances import Array

PATTERN = 1_048_573  # a prime, so that no power-of-two wrap lands on the same value
_MAP_NORESERVE = 0x4000  # Linux; the mmap module names it only from Python 3.13


class NoRoomError(Exception):
    """This machine cannot address the memory that a `far` tensor spans."""


@dataclass(frozen=True)
class BigView:
    """The `spec.Big` view of a tensor that `make` tiled."""

    tensor: torch.Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        """The tensor's shape."""
        return tuple(self.tensor.shape)

    @property
    def pattern(self) -> Array:
        """The values that repeat in row-major order; all of them, if the tensor is small."""
        count = min(PATTERN, math.prod(self.shape))
        if len(self.shape) < 2:
            return to_numpy(self.tensor.reshape(-1)[:count])
        return self[np.unravel_index(np.arange(count), self.shape)]

    def __getitem__(self, index: Any) -> Array:
        """Copy these elements to the host, as float64 or int64."""
        return to_numpy(self.tensor[index])


def realised(
    args: Mapping[str, Any], device: str, make: Callable[[str, Tensor], Any]
) -> dict[str, Any]:
    """Return `args` with `make` of each `Tensor`, and with the device in use for one so named."""

    def real(name: str, value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(real(f"{name}{i}", item) for i, item in enumerate(value))
        if isinstance(value, Tensor):
            return make(name, value)
        return device if name == "device" else value

    return {name: real(name, value) for name, value in args.items()}


def make_arguments(
    case: Case, device: str, args: Mapping[str, Any] | None = None, *, tf32: bool = False
) -> dict[str, Any]:
    """Return a case's arguments, or these other `args` of it, with every `Tensor` made real."""
    made = partial(make, tiled=case.slices is not None, tf32=tf32)
    return realised(case.args if args is None else args, device, lambda n, t: made(t, device, n))


def make(
    tensor: Tensor, device: str, seed: str = "", *, tiled: bool = False, tf32: bool = False
) -> torch.Tensor:
    """Return the tensor that `tensor` describes. `seed` tells apart those of one description.

    With `tiled`, at most `PATTERN` values are drawn, as one flat run, and repeated on the device,
    which takes no time at any size. With `tf32`, float32 values keep only the bits that TF32 has.
    """
    rng = np.random.default_rng([zlib.crc32(seed.encode()), *tensor.shape])
    dtype, device = getattr(torch, tensor.dtype), tensor.device or device
    count = math.prod(tensor.shape)
    repeat = tiled and count > PATTERN
    drawn = np.asarray(tensor.fill(rng, (PATTERN,) if repeat else tensor.shape))
    if tf32 and tensor.dtype == "float32":
        drawn = (drawn.astype(np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32)
    values = torch.from_numpy(np.array(drawn, order="C")).to(dtype).to(device)
    if repeat:
        values = values.repeat(-(-count // PATTERN))[:count]
    values = lay_out(values.reshape(tensor.shape), tensor.layout, device)
    return values.requires_grad_() if tensor.requires_grad else values


def lay_out(values: torch.Tensor, layout: str, device: str) -> torch.Tensor:
    """Return the values of a contiguous tensor on `device` in one of `spec.Tensor`'s layouts."""
    shape = tuple(values.shape)
    if layout == "contiguous" or not shape or 0 in shape:
        return values
    strides, offset = _strides(shape, layout)
    if layout == "far" and hasattr(torch, "STAND_IN"):  # the browser's does not allocate the gaps
        return torch.empty_strided(shape, strides, dtype=values.dtype, device=device).copy_(values)
    if layout == "far":
        view = _untouched(_span(shape, strides), values, device).as_strided(shape, strides)
    else:
        view = with_gaps(values, strides, device, offset)
    rows = slice(1 if layout == "broadcast" else None)
    view[rows].copy_(values[rows])
    return view


def with_gaps(like: torch.Tensor, strides: list[int], device: str, offset: int = 0) -> torch.Tensor:
    """Return a view with these strides, of memory whose value spoils any result that reads it."""
    gap, count = math.nan if like.is_floating_point() else 101, offset + _span(like.shape, strides)
    storage = torch.full((count,), gap, dtype=like.dtype, device=device)
    return storage.as_strided(like.shape, strides, offset)


def to_numpy(tensor: torch.Tensor) -> Array:
    """Return a copy of the tensor's values on the host, as float64 or int64."""
    wide = torch.float64 if tensor.is_floating_point() else torch.int64
    with np.errstate(invalid="ignore"):
        return np.array(tensor.detach().cpu().to(wide).numpy(), order="C")


def to_host(value: Any) -> Any:
    """Return `value` with each tensor in it, at any depth, replaced by `to_numpy` of it."""
    if isinstance(value, torch.Tensor):
        return to_numpy(value)
    if isinstance(value, dict):
        return {name: to_host(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(to_host(item) for item in value)
    return value


def dtype_name(tensor: torch.Tensor) -> str:
    """Return the tensor's dtype as specs spell it, such as `float16`."""
    return str(tensor.dtype).removeprefix("torch.")


def _strides(shape: tuple[int, ...], layout: str) -> tuple[list[int], int]:
    """Return the layout's strides, and the position of its first element."""
    dense = _dense(shape)
    match layout:
        case "transposed" if len(shape) > 1:
            return [*dense[:-2], 1, shape[-2]], 0
        case "sliced":
            outer = _dense(tuple(2 * size + 1 for size in shape))
            return [2 * step for step in outer], sum(outer)
        case "padded":  # rows that were aligned stay so, which is what padding is for
            return _dense((*shape[:-1], shape[-1] + 16)), 0
        case "offset":
            return dense, 1
        case "broadcast":
            return [0, *dense[1:]], 0
        case "far":  # from three rows up the stride fits 32 bits, and only its multiples wrap
            step = 2**31 // max(shape[0] - 1, 1) + dense[0]
            return [step // 16 * 16 + 16, *dense[1:]], 0
    return dense, 0


def _span(shape: tuple[int, ...], strides: list[int]) -> int:
    return 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))


def _dense(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _untouched(count: int, like: torch.Tensor, device: str) -> torch.Tensor:
    """Return a long flat tensor; on the host, only the pages that get written cost memory."""
    if sys.maxsize < 2**32:
        raise NoRoomError("this Python has 32-bit addresses")
    if like.untyped_storage().device.type != "cpu":  # the storage knows, where "cuda" is pretended
        return torch.empty(count, dtype=like.dtype, device=device)
    try:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        pages = mmap.mmap(-1, count * like.element_size(), flags=flags)
    except (AttributeError, OSError) as error:
        raise NoRoomError(f"cannot reserve {count:,} elements: {error}") from None
    return torch.frombuffer(pages, dtype=like.dtype)
