"""The tensor: a typed, strided view of a storage. Other modules add most of its methods."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from triton_katas.browser.standin import dtypes, storages
from triton_katas.browser.standin.dtypes import DType
from triton_katas.browser.standin.registry import PROVIDED, both, check_real, method, refusal
from triton_katas.browser.standin.storages import CPU, Device, Size, Storage
from triton_katas.interpreter import Array, unavailable


class Tensor:
    """`torch.Tensor`.

    Attributes:
        raw: The same memory as a NumPy array, of the dtype's `stored` type.
        edge: Where its gradient goes, once it takes part in autograd.
    """

    __array_ufunc__ = None  # so that NumPy's scalars leave `2.0 * tensor` to us
    layout = "torch.strided"
    is_sparse = False
    requires_grad = False
    grad: Any = None
    edge: Any = None  # where `graph` sends its gradient
    _base: Any = None

    dtype: DType
    shape: Size
    raw: Array
    _storage: Storage
    _strides: tuple[int, ...]
    _offset: int

    def __init__(self, *_: Any, **__: Any) -> None:
        raise unavailable(f"Calling the class `{type(self).__name__}`")

    def __getattr__(self, name: str) -> Any:
        check_real("torch.Tensor", name)
        raise unavailable(f"`torch.Tensor.{name}`")

    device = property(lambda self: self._storage.device)
    is_cuda = property(lambda self: self.device.type == "cuda")
    is_cpu = property(lambda self: self.device.type == "cpu")
    is_meta = property(lambda self: self.device.type == "meta")
    ndim = property(lambda self: len(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.numel() * self.itemsize)
    grad_fn = property(lambda self: self.edge.node if self.edge and self.edge.node.edges else None)
    is_leaf = property(lambda self: self.grad_fn is None)
    T = property(lambda self: self.permute(*reversed(range(self.ndim))))
    mT = property(lambda self: self.transpose(-2, -1))

    @property
    def data(self) -> Any:
        """The same memory, outside autograd."""
        return over(self._storage, self.dtype, self.shape, self._strides, self._offset)

    @data.setter
    def data(self, other: "Tensor") -> None:
        vars(self).update(vars(other.data))

    @property
    def folded_memory(self) -> Any:
        """What `interpreter.Region` indexes in place of the memory at `data_ptr()`, if anything."""
        if not isinstance(self._storage, storages.FoldedStorage):
            return None
        return lambda dtype: storages.FoldedView(self._storage, self._offset * self.itemsize, dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a 0-d tensor")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return iter([self.select(0, index) for index in range(len(self))])

    def __bool__(self) -> bool:
        if self.numel() != 1:
            amount = "more than one value" if self.numel() else "no values"
            raise refusal(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.dtype.is_floating_point or self.numel() != 1:
            message = "only integer tensors of a single element can be converted to an index"
            raise refusal(message, TypeError)
        return int(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __deepcopy__(self, memo: object) -> Any:
        return self.data.clone().requires_grad_(self.requires_grad)

    def __format__(self, spec: str) -> str:
        return format(repr(self) if self.shape else self.item(), spec)

    def __repr__(self) -> str:
        shown = np.array2string(numbers(self), precision=4, separator=", ", prefix="tensor(")
        plain = self.dtype in (dtypes.float32, dtypes.int64, dtypes.boolean)
        return f"tensor({shown}{'' if plain else f', dtype={self.dtype}'})"


class Parameter(Tensor):
    """`torch.nn.Parameter`."""

    def __init__(self, data: Tensor, requires_grad: bool = True) -> None:
        self.data, self.requires_grad = data, requires_grad


PROVIDED.update({"Tensor": Tensor, "nn.Parameter": Parameter})
PROVIDED["is_tensor"] = lambda obj: isinstance(obj, Tensor)


def over(
    storage: Storage, dtype: DType, shape: Sequence[int], strides: Sequence[int], offset: int = 0
) -> Any:
    """Return a tensor on this memory."""
    tensor = object.__new__(Tensor)
    tensor._storage, tensor.dtype, tensor.shape = storage, dtype, Size(shape)
    tensor._strides, tensor._offset = tuple(strides), offset
    if 0 in shape:
        tensor.raw = np.empty(shape, dtype.stored)
        return tensor
    steps = zip(shape, strides, strict=True)
    start, *bytewise = (
        storage.locate(distance * dtype.itemsize)
        for distance in (offset, *(step * (size > 1) for size, step in steps))
    )
    tensor.raw = np.ndarray(shape, dtype.stored, storage.memory, start, bytewise)
    return tensor


def allocate(
    shape: Sequence[int], dtype: DType, device: Device, like: Sequence[int] | None = None
) -> Any:
    """Return a new tensor of zeros: contiguous, or with its axes ordered as the strides `like`."""
    if min(shape, default=0) < 0:
        raise refusal(f"Trying to create tensor with negative dimension: {list(shape)}")
    storage = Storage(math.prod(shape) * dtype.itemsize, device)
    return over(storage, dtype, shape, storages.dense_strides(shape, like))


def holding(values: Any, dtype: DType, device: Device, like: Sequence[int] | None = None) -> Any:
    """Return a new tensor with these values, rounded to `dtype`."""
    raw = dtype.encode(values)
    tensor = allocate(raw.shape, dtype, device, like)
    tensor.raw[...] = raw
    return tensor


def numbers(tensor: Any) -> Array:
    """Return the values in a form that NumPy can compute with."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected a Tensor, not {type(tensor).__name__}")
    return tensor.dtype.decode(tensor.raw)


def device_of(*operands: Any) -> Device:
    devices = (operand.device for operand in operands if isinstance(operand, Tensor))
    return next((device for device in devices if device != CPU), CPU)


both("numel")(lambda input: math.prod(input.shape))
both("is_floating_point")(lambda input: input.dtype.is_floating_point)
both("is_complex")(lambda input: False)
method("nelement")(lambda self: self.numel())
method("dim ndimension")(lambda self: self.ndim)
method("element_size")(lambda self: self.itemsize)
method("storage_offset")(lambda self: self._offset)
method("untyped_storage")(lambda self: self._storage)
method("get_device")(lambda self: 0 if self.is_cuda else -1)
method("data_ptr")(lambda self: self._storage.address + self._offset * self.itemsize)
method("tolist")(lambda self: numbers(self).tolist())


@method("size")
def _size(self: Any, dim: int | None = None) -> Any:
    return self.shape if dim is None else self.shape[_existing_axis(self, dim)]


@method("stride")
def _stride(self: Any, dim: int | None = None) -> Any:
    return self._strides if dim is None else self._strides[_existing_axis(self, dim)]


def _existing_axis(tensor: Any, dim: int) -> int:
    if not tensor.shape:
        raise refusal(f"Dimension specified as {dim} but tensor has no dimensions", IndexError)
    return storages.axis_of(dim, tensor.ndim)


@method("is_contiguous")
def _is_contiguous(self: Any) -> bool:
    axes = zip(self.shape, self._strides, storages.dense_strides(self.shape), strict=True)
    return 0 in self.shape or all(size == 1 or step == dense for size, step, dense in axes)


@method("item")
def _item(self: Any) -> Any:
    if self.numel() != 1:
        raise refusal(f"a Tensor with {self.numel()} elements cannot be converted to Scalar")
    return numbers(self).item()


@method("numpy")
def _numpy(self: Any, *, force: bool = False) -> Any:
    if self.dtype.packed:
        raise refusal(f"Got unsupported ScalarType {self.dtype}", TypeError)
    if self.requires_grad and not force:
        raise refusal("Can't call numpy() on Tensor that requires grad. Detach it first.")
    return self.raw


@method("requires_grad_")
def _requires_grad(self: Any, requires_grad: bool = True) -> Any:
    if requires_grad and not self.dtype.is_floating_point:
        raise refusal("only Tensors of floating point dtype can require gradients")
    self.requires_grad = requires_grad
    return self
