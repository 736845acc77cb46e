"""Lets a script written for `"cuda"` run on tensors in host memory.

A tensor claims to be on the GPU unless we saw it made on the CPU, so that a doubt never counts
against the script. The mark is kept on the storage, which views and parameters share.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only
from triton._C import libtriton

from triton_katas.errors import Code
from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import Unsupported
from triton_katas.interpreter.core.watching import state
from triton_katas.interpreter.device import cuda_module, inductor

_CPU, _CUDA = torch.device("cpu"), torch.device("cuda", 0)
_MARK = "_made_on_host"
_WHERE: dict[Any, Callable[[bool], Any]] = {
    torch.Tensor.device.__get__: lambda host: _CPU if host else _CUDA,
    torch.Tensor.is_cuda.__get__: lambda host: not host,  # type: ignore[attr-defined]
    torch.Tensor.is_cpu.__get__: lambda host: host,  # type: ignore[attr-defined]
    torch.Tensor.get_device: lambda host: -1 if host else 0,
}
# Whose answers are the same on any device. Every launch asks these of each tensor.
_ANYWHERE = frozenset(
    [getattr(torch.Tensor, name).__get__ for name in ("shape", "dtype", "ndim", "requires_grad")]
    + [getattr(torch.Tensor, name) for name in ("stride", "size", "dim", "numel", "data_ptr")]
    + [torch.Tensor.element_size, torch.Tensor.is_floating_point, torch.Tensor.numpy]
)
_PRODUCTS = frozenset({"matmul", "__matmul__", "mm", "mv", "bmm", "addmm", "baddbmm", "linear"})
_ONE_DEVICE = (
    _PRODUCTS
    | {"allclose", "isclose", "equal", "where", "cat", "stack"}
    | {"add", "sub", "mul", "div", "eq", "__eq__"}
)
_FILLED = (torch.rand, torch.randn, torch.ones, torch.zeros)
_LARGEST_FILLED = 4 * 2**30  # bytes
_default = [_CPU]


def on_host(tensor: Any) -> bool:
    """Tell whether the script left this tensor on the CPU."""
    with torch._C.DisableTorchFunction():
        return _in_memory(tensor) and hasattr(tensor.untyped_storage(), _MARK)


def _in_memory(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and (
        value.is_cpu and value.layout == torch.strided and torch._C._has_storage(value)
    )


def _tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor):
            yield from _tensors(value)


def _marked(result: Any) -> Any:
    with torch._C.DisableTorchFunction():
        for tensor in filter(_in_memory, _tensors([result])):
            setattr(tensor.untyped_storage(), _MARK, True)
    return result


def _kind(device: Any) -> str:
    return "cuda" if isinstance(device, int) else torch.device(device).type


def _moved(tensor: torch.Tensor, kind: str, copy: bool = False, **changes: Any) -> torch.Tensor:
    if kind not in ("cpu", "cuda") or not tensor.is_cpu:
        return tensor.to(kind, **changes)
    result = tensor.to(copy=copy or on_host(tensor) != (kind == "cpu"), **changes)
    return _marked(result) if kind == "cpu" else result


def _to(tensor: torch.Tensor, *args: Any, **keywords: Any) -> torch.Tensor:
    device, dtype = keywords.pop("device", None), keywords.pop("dtype", None)
    for arg in args:
        if isinstance(arg, torch.Tensor):
            device, dtype = "cuda" if arg.is_cpu and not on_host(arg) else arg.device, arg.dtype
        elif isinstance(arg, torch.dtype):
            dtype = arg
        elif not isinstance(arg, bool) and arg is not None:
            device = arg
    if device is None:
        device = "cuda" if tensor.is_cpu and not on_host(tensor) else tensor.device
    return _moved(tensor, _kind(device), dtype=dtype or tensor.dtype, **keywords)


_METHODS: dict[Any, Callable[..., Any]] = {
    torch.Tensor.to: _to,
    torch.Tensor.cuda: lambda tensor, *_, **__: _moved(tensor, "cuda"),
    torch.Tensor.cpu: lambda tensor, *_, **__: _moved(tensor, "cpu"),
    torch.Tensor.pin_memory: lambda tensor, *_, **__: tensor,
    torch.Tensor.record_stream: lambda *_: None,
}


class _Pretence(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func in _ANYWHERE:
            return func(*args, **kwargs)
        if func in _WHERE and args[0].is_cpu:
            return _WHERE[func](on_host(args[0]))
        if func in _METHODS:
            return _METHODS[func](*args, **kwargs)
        if func in (torch.device, torch._C._nn._parse_to):
            return func(
                *(_CUDA if type(arg) is int and len(args) == 1 else arg for arg in args), **kwargs
            )
        inputs = list(_tensors([*args, *kwargs.values()]))
        hosts = [on_host(tensor) for tensor in inputs]
        if getattr(func, "__name__", "") in _ONE_DEVICE:
            _check_devices(func.__name__, inputs, hosts)
        kwargs.pop("pin_memory", None)
        if kwargs.get("device") is None:
            result = func(*args, **kwargs) if all(hosts) else _as_on_a_gpu(func, args, kwargs)
            return _marked(result) if all(hosts) and (inputs or _default[0] == _CPU) else result
        kind = _kind(kwargs["device"])
        if kind == "cuda":
            kwargs["device"] = _CPU
            if func in _FILLED:
                _check_size(args, kwargs.get("dtype") or torch.get_default_dtype())
        result = func(*args, **kwargs)
        if func in (torch.as_tensor, torch.asarray):  # these may share their input's memory
            return _moved(result, kind, copy=not inputs and kind == "cuda")
        return _marked(result) if kind == "cpu" else result


def _as_on_a_gpu(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if func is torch.nn.functional.layer_norm and args[0].element_size() == 2:
        # On the CPU, its backward pass would add up the weights' gradients in 16 bits.
        return _in_32_bits(func, args, kwargs, args[0].dtype)
    if func in (torch.mm, torch.addmm, torch.bmm, torch.baddbmm) and "out_dtype" in kwargs:
        dtype = kwargs.pop("out_dtype")  # which torch has only on a GPU
        return func(*(matrix.to(dtype) for matrix in args), **kwargs)
    if getattr(func, "__name__", "") in _PRODUCTS and not torch.is_autocast_enabled("cpu"):
        # A CPU with no instructions for 16-bit products takes up to fifty times as long.
        dtypes = {tensor.dtype for tensor in _tensors([*args, *kwargs.values()])}
        if dtypes in ({torch.float16}, {torch.bfloat16}):
            return _in_32_bits(func, args, kwargs, *dtypes)
    try:
        return func(*args, **kwargs)
    except NotImplementedError:
        if isinstance(func, torch._ops.OpOverload):  # as generated code calls cuDNN and the like
            message = f"torch cannot run `{func}` on these tensors without a GPU."
            raise Unsupported(message, *user_line(), (), None) from None
        raise


def _in_32_bits(func: Any, args: Any, kwargs: dict[str, Any], dtype: torch.dtype) -> Any:
    """Round only the result, as a GPU's libraries do."""
    out = kwargs.pop("out", None)
    wide_args, wide = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs))
    result = func(*wide_args, **wide)
    # Unlike `copy_`, this follows torch's rules for an `out`.
    return result.to(dtype) if out is None else torch.mul(result, 1, out=out)


def _check_size(sizes: Any, dtype: torch.dtype) -> None:
    shape = sizes[0] if sizes and isinstance(sizes[0], list | tuple) else sizes
    if (needed := math.prod(shape) * dtype.itemsize) >= _LARGEST_FILLED:
        message = (
            f"A tensor of {needed / 2**30:.0f} GiB is too large to imitate. Use smaller sizes."
        )
        raise Unsupported(message, *user_line(), (), None)


class _Blas:
    """Triton's handle on the vendor's library, which scripts compare their products with."""

    def __init__(self, workspace: torch.Tensor) -> None:
        pass

    def matmul(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(a.float() @ b.float().T)

    def __getattr__(self, name: str) -> Any:
        raise Unsupported(f"cuBLAS's `{name}` cannot run without a GPU.", *user_line(), (), None)


def _check_devices(name: str, inputs: list[torch.Tensor], hosts: list[bool]) -> None:
    if not all(hosts) and any(h and t.dim() for t, h in zip(inputs, hosts, strict=True)):
        message = f"`{name}` gets one tensor on the CPU and one on the GPU, which torch refuses."
        state.watch.notice(Code.MIXED_DEVICES, *user_line(), message)


def _pretending(function: Callable[..., Any]) -> Callable[..., Any]:
    """torch turns a mode off while it handles a call, and so inside callbacks from that call."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if torch._C._len_torch_function_stack():
            return function(*args, **keywords)
        with _Pretence():
            return function(*args, **keywords)

    return call


def _set_default_device(device: Any) -> None:
    _default[0] = _CUDA if device is not None and _kind(device) == "cuda" else _CPU


@functools.cache
def install() -> None:
    """Start pretending, on this thread, for the rest of the process."""
    cuda_module.install()
    inductor.install()
    state.on_host = on_host
    from_numpy, register = torch.from_numpy, CustomOpDef.register_kernel

    def register_kernel(op: Any, device_types: Any, function: Any = None, /) -> Any:
        def decorate(kernel: Any) -> Any:
            return register(op, None if device_types is None else "cpu", _pretending(kernel))

        return decorate if function is None else decorate(function)

    backward = torch.autograd.function.BackwardCFunction
    replacements: list[tuple[Any, str, Any]] = [
        (torch, "from_numpy", lambda array: _marked(from_numpy(array))),
        (torch, "set_default_device", _set_default_device),
        (torch, "get_default_device", lambda: _default[0]),
        (torch, "compile", lambda model=None, **_: model or (lambda function: function)),
        (torch.library, "wrap_triton", lambda kernel: kernel),
        (libtriton.nvidia.cublas, "CublasLt", _Blas),
        (CustomOpDef, "register_kernel", register_kernel),
        *(
            (backward, name, _pretending(getattr(backward, name)))
            for name in ("apply", "apply_boxed")
            if hasattr(backward, name)
        ),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
    _Pretence().__enter__()  # type: ignore[no-untyped-call]
