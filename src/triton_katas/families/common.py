"""What any spec needs: sizes in bytes, named cases, refusals and the usual peers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from triton_katas.spec import Case, Peer, Tensor

ITEMSIZE = {
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "int64": 8,
    "int32": 4,
    "int8": 1,
    "uint8": 1,
    "float8_e4m3fn": 1,
}


def nbytes(*values: Any) -> int:
    """Return the bytes in the `Tensor`s among `values`; anything else counts for nothing."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    return sum(ITEMSIZE[tensor.dtype] * math.prod(tensor.shape) for tensor in tensors)


def case(args: Mapping[str, Any], note: str = "", **options: Any) -> Case:
    """Return a case named for its arguments, such as `x 5×37 float16 sliced, p=0.5, <note>`.

    `options` go to `Case`.
    """
    parts = [_describe(name, value) for name, value in args.items() if value is not None]
    return Case(", ".join([*parts, note] if note else parts), args, **options)


def refusals(
    args: Mapping[str, Any], name: str, kinds: tuple[str, ...] = ("shape", "dtype", "device")
) -> list[Case]:
    """Return cases in which one of the good `args` has the wrong shape, dtype or device.

    The launcher's error must hold that word.
    """
    good: Tensor = args[name]
    spoiled = {
        "shape": replace(good, shape=(good.shape[0] + 1, *good.shape[1:])),
        "dtype": replace(good, dtype="float16" if good.dtype == "float32" else "float32"),
        "device": replace(good, device="meta"),
    }
    return [
        Case(
            f"{name} has another {kind}", {**args, name: spoiled[kind]}, raises=kind, advisory=True
        )
        for kind in kinds
    ]


def torch_peers(eager: Callable[..., Any]) -> list[Peer]:
    """Return the two peers of every benchmark: `eager` as it is, and under `torch.compile`."""
    return [Peer("eager", eager), Peer("torch.compile", eager, compiled=True)]


def _describe(name: str, value: Any) -> str:
    if not isinstance(value, Tensor):
        return f"{name}={value}"
    shape = "×".join(map(str, value.shape)) or "scalar"
    view = "" if value.layout == "contiguous" else f" {value.layout}"
    return f"{name} {shape} {value.dtype}{view}"
