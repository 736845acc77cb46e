"""Indexing, and the operations that copy elements into another order."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from triton_katas.browser.standin import dtypes
from triton_katas.browser.standin.graph import track, wants_grad
from triton_katas.browser.standin.registry import (
    PROVIDED,
    both,
    covers,
    method,
    provide,
    refusal,
    require,
)
from triton_katas.browser.standin.storages import CPU, axes_of, axis_of, sizes
from triton_katas.browser.standin.tensor_class import Tensor, allocate, device_of, holding, numbers
from triton_katas.browser.standin.views import sliced
from triton_katas.interpreter import Array, unavailable


def rearranged(input: Any, move: Callable[[Array], Any]) -> Any:
    """Return a new tensor with the elements that `move` picks from an array."""
    try:
        raw = np.asarray(move(input.raw))
    except IndexError as error:
        raise refusal(str(error), IndexError) from None
    result = allocate(raw.shape, input.dtype, input.device)
    result.raw[...] = raw

    def rule(grad: Any) -> Any:
        sources = np.ravel(move(np.arange(input.numel()).reshape(input.shape)))
        sums = np.bincount(sources, numbers(grad).ravel(), input.numel())
        return holding(sums.reshape(input.shape), grad.dtype, grad.device)

    return track(result, [input], [rule])


def _as_index(part: Any) -> Any:
    if isinstance(part, Tensor | list | tuple | np.ndarray):
        array = np.asarray(numbers(part) if isinstance(part, Tensor) else part)
        if not isinstance(part, Tensor):
            covers(array.dtype.kind != "f" or not array.size, "an index of integers")
        elif array.dtype == np.uint8:
            raise TypeError("an index of uint8, which torch takes for a mask")
        elif array.dtype.kind == "f" or (array.ndim and array.dtype in (np.int8, np.int16)):
            raise refusal("tensors used as indices must be long, int or bool tensors", IndexError)
        if array.dtype == bool:
            return array
        return array.astype(np.intp) if array.ndim else int(array)
    if isinstance(part, bool | float):
        raise TypeError(f"an index that is a {type(part).__name__}")
    return part


def _check_index(name: str, index: Any) -> None:
    wide = index.dtype in (dtypes.int32, dtypes.int64)
    covers(wide or index.numel(), "an index of int32 or int64")
    require(wide, f"{name}(): Expected dtype int32 or int64 for index, but got {index.dtype}")


def _check_within(name: str, index: Any, size: int) -> None:
    """Unlike brackets, these operations take no negative index."""
    inside = ((index.raw >= 0) & (index.raw < size)).all()
    require(inside, f"{name}(): an index is out of bounds for a dimension of size {size}")


def _width(part: Any) -> int:
    """Return how many axes an index uses up."""
    if isinstance(part, np.ndarray) and part.dtype == bool:
        return part.ndim
    return int(part is not None and part is not ...)


def _located(tensor: Any, index: Any) -> tuple[Any, tuple[Any, ...] | None]:
    """Return the view that the plain indices give, and the arrays to index that with, if any."""
    parts = [_as_index(part) for part in (index if isinstance(index, tuple) else (index,))]
    if (spare := tensor.ndim - sum(map(_width, parts))) < 0:
        raise refusal(f"too many indices for tensor of dimension {tensor.ndim}", IndexError)
    view, axis = tensor.view(tensor.shape) if not tensor.ndim else tensor, 0
    rest: list[Any] = []
    for part in parts:
        if isinstance(part, np.ndarray):
            rest.append(part)
            axis += _width(part)
        elif part is None or part is ... or isinstance(part, slice):
            if part is not ...:
                view = view.unsqueeze(axis) if part is None else sliced(view, axis, part)
            count = spare if part is ... else 1
            rest += [slice(None)] * count
            axis += count
        else:
            view = view.select(axis, part)
    return view, tuple(rest) if any(isinstance(part, np.ndarray) for part in rest) else None


@method("__getitem__")
def _get(self: Any, index: Any) -> Any:
    view, arrays = _located(self, index)
    return view if arrays is None else rearranged(view, lambda raw: raw[arrays])


@method("__setitem__")
def _set(self: Any, index: Any, value: Any) -> None:
    if wants_grad(self) or wants_grad(value):
        raise unavailable("Autograd through an assignment to part of a tensor")
    covers(getattr(index, "_storage", None) is not self._storage, "an index in other memory")
    known = isinstance(value, Tensor | int | float)
    covers(known or not isinstance(value, np.generic), "assigning a tensor or a Python number")
    require(known, f"can't assign a {type(value).__name__} to a tensor", TypeError)
    view, arrays = _located(self, index)
    if not (isinstance(value, Tensor) or self.dtype.is_reduced):
        self.dtype.check_holds(value)
    if arrays is None:
        while isinstance(value, Tensor) and value.ndim > view.ndim and len(value) == 1:
            value = value.select(0, 0)
        if getattr(value, "ndim", 0):
            view.copy_(value)
        else:
            view.fill_(value if isinstance(value, Tensor) else holding(value, self.dtype, CPU))
    else:
        if isinstance(value, Tensor) and value.dtype is not self.dtype:
            covers(value.numel() != 1 and view.numel(), "a value of the tensor's dtype")
            dtypes.check_same("index put", self, value)
        view.raw[arrays] = self.dtype.encode(numbers(value) if isinstance(value, Tensor) else value)


@provide("cat concat concatenate")
def _cat(tensors: Sequence[Any], dim: int = 0) -> Any:
    require(tensors, "torch.cat(): expected a non-empty list of Tensors", ValueError)
    require(all(tensor.ndim for tensor in tensors), "a 0-dim tensor cannot be concatenated")
    dtype = reduce(dtypes.promote, (tensor.dtype for tensor in tensors))
    tensors = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors  # as torch skips
    axis = axis_of(dim, tensors[0].ndim)
    others = {(t.ndim, t.shape[:axis], t.shape[axis + 1 :]) for t in tensors}
    require(len(others) == 1, f"Sizes of tensors must match except in dimension {axis}")
    joined = np.concatenate([numbers(tensor.to(dtype)) for tensor in tensors], axis)
    lengths = [tensor.shape[axis] for tensor in tensors]
    rules = [partial(lambda i, grad: grad.split(lengths, axis)[i], i) for i in range(len(tensors))]
    return track(holding(joined, dtype, device_of(*tensors)), tensors, rules)


@provide("stack")
def _stack(tensors: Sequence[Any], dim: int = 0) -> Any:
    require(len({t.shape for t in tensors}) == 1, "stack expects tensors, all of equal size")
    return _cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def _along(name: str, input: Any, dim: int, index: Any) -> tuple[Array, ...]:
    """Return the full index that `gather` and `scatter` mean."""
    dim = axis_of(dim, input.ndim)
    _check_index(name, index)
    if index.ndim != input.ndim:
        covers(index.numel() and index.ndim and input.ndim, "an index of the input's rank")
        raise refusal("Index tensor must have the same number of dimensions as input tensor")
    if not input.ndim:
        _check_within(name, index, 1)
        return ()
    fits = all(n <= input.shape[axis] for axis, n in enumerate(index.shape) if axis != dim)
    require(fits, f"{name}(): the index is larger than the input outside dimension {dim}")
    _check_within(name, index, input.shape[dim])
    grid = list(np.indices(index.shape, sparse=True))
    grid[dim] = _as_index(index)
    return tuple(grid)


@both("gather")
def _gather(input: Any, dim: int, index: Any) -> Any:
    places = _along("gather", input, dim, index)
    return rearranged(input, lambda raw: raw[places])


@both("masked_select")
def _masked_select(input: Any, mask: Any) -> Any:
    require(mask.dtype is dtypes.boolean, "masked_select: expected BoolTensor for mask")
    shape = PROVIDED["broadcast_shapes"](input.shape, mask.shape)
    return _get(input.expand(shape).reshape(-1), mask.expand(shape).reshape(-1))


@both("index_select")
def _index_select(input: Any, dim: int, index: Any) -> Any:
    return _get(input, _across("index_select", input, dim, index))


def _across(name: str, input: Any, dim: int, index: Any) -> tuple[Any, ...]:
    """Return the full index that `index_select` and `index_add` mean."""
    axis = axis_of(dim, input.ndim)
    require(index.ndim <= 1, f"{name}(): Index is supposed to be a vector", IndexError)
    _check_index(name, index)
    covers(input.ndim and ((index >= 0) & (index < input.size(axis))).all(), "an index in range")
    return (*[slice(None)] * axis, index.raw.reshape(-1))


def _added_at(input: Any, index: Any, source: Any) -> Any:
    dtypes.check_same("a sum into a tensor", input, source)
    sums = numbers(input).copy()
    np.add.at(sums, index, numbers(source))
    rules = [lambda grad: grad, lambda grad: rearranged(grad, lambda raw: raw[index])]
    return track(holding(sums, input.dtype, input.device), [input, source], rules)


@both("scatter_add")
def _scatter_add(input: Any, dim: int, index: Any, src: Any) -> Any:
    places = _along("scatter_add", input, dim, index)
    covers(src.ndim == index.ndim, "a `src` of the index's rank")
    src = src[tuple(map(slice, index.shape))]
    require(src.shape == index.shape, "scatter_add(): the index is larger than src")
    return _added_at(input, places, src)


@both("index_add")
def _index_add(input: Any, dim: int, index: Any, source: Any) -> Any:
    places = _across("index_add", input, dim, index)
    covers(source.ndim == input.ndim, "a source of the input's rank")
    counted = source.size(dim) == index.numel()
    require(counted, "index_add(): Number of indices should equal source.size(dim)")
    require(source.shape == input.raw[places].shape, "index_add(): source has another shape")
    return _added_at(input, places, source)


@both("repeat_interleave")
def _repeat_interleave(input: Any, repeats: Any, dim: int | None = None) -> Any:
    if isinstance(repeats, Tensor):
        _check_index("repeat_interleave", repeats)
    dim = None if dim is None else axis_of(dim, input.ndim)
    covers(input.ndim or dim is None, "a tensor with a dimension")
    return rearranged(input, lambda raw: np.repeat(raw, _as_index(repeats), dim))


@both("tril")
def _tril(input: Any, diagonal: int = 0) -> Any:
    return _triangle(input, lambda rows, columns: np.tri(rows, columns, int(diagonal), bool))


@both("triu")
def _triu(input: Any, diagonal: int = 0) -> Any:
    return _triangle(input, lambda rows, columns: ~np.tri(rows, columns, int(diagonal) - 1, bool))


def _triangle(input: Any, kept: Callable[[int, int], Array]) -> Any:
    require(input.ndim >= 2, "input tensor must have at least 2 dimensions")
    keep = holding(kept(*input.shape[-2:]), dtypes.boolean, input.device)
    return input.where(keep, input.new_zeros(())).contiguous()


@both("nonzero")
def _nonzero(input: Any, *, as_tuple: bool = False) -> Any:
    input = input.reshape(1) if as_tuple and not input.ndim else input
    found = holding(np.argwhere(numbers(input)), dtypes.int64, input.device, like=(1, 2))
    return found.unbind(1) if as_tuple else found


@both("flip")
def _flip(input: Any, *given: Any, dims: Any = ()) -> Any:
    axes = axes_of(sizes(given or [dims]), input.ndim)
    return rearranged(input, lambda raw: np.flip(raw, axes))


@both("roll")
def _roll(input: Any, shifts: Any, dims: Any = None) -> Any:
    covers(input.ndim and input.numel(), "a tensor with a dimension and elements")
    shifts, dims = sizes([shifts]), () if dims is None else sizes([dims])
    require(len(shifts) == max(len(dims), 1), "shifts and dimensions must align")
    axes = [axis_of(dim, input.ndim) for dim in dims]
    return rearranged(input, lambda raw: np.roll(raw, shifts, axes or None))


@method("tile")
def _tile(self: Any, *counts: Any) -> Any:
    require(min(sizes(counts), default=0) >= 0, "Trying to create tensor with negative dimension")
    return rearranged(self, lambda raw: np.tile(raw, sizes(counts)))


@method("repeat")
def _repeat(self: Any, *counts: Any) -> Any:
    require(len(sizes(counts)) >= self.ndim, "repeat() needs a count for every dimension")
    return _tile(self, *counts)
