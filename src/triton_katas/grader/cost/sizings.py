"""The call on which each problem's cost is counted.

The cases are ragged and tiny, so their counts are mostly padding. This is the problem's traced
call at round sizes instead: several tiles long, and still quick to interpret. A problem needs no
entry here: without one, it is counted on its largest plain case.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from triton_katas.spec import Case, Spec, Tensor
from triton_katas.spec.inputs import integers

_HALVINGS = 7
_MOST_ELEMENTS = 2**18
_Leaf = TypeVar("_Leaf")


@dataclass(frozen=True)
class Sizing:
    """How to resize a traced call.

    Attributes:
        axes: A word for each tensor, with a letter for each of its axes.
        sizes: By letter. A number argument of that name gets it too.
        halved: The letters to halve for a file whose blocks are too small to count quickly.
        dtype: Replaces float32. A narrow one shows up a conversion by torch.
        others: New values for arguments; a function is a tensor's fill, and `None` drops one.
    """

    axes: str
    sizes: Mapping[str, int]
    halved: str
    dtype: str = "float16"
    others: Mapping[str, Any] = field(default_factory=dict)


def _flat(axes: str, **options: Any) -> Sizing:
    return Sizing(axes, {"n": 16384}, "n", **options)


def _rows(axes: str, length: int = 2048, **options: Any) -> Sizing:
    return Sizing(axes, {"M": 16, "N": length}, "M", **options)


def _product(axes: str = "MK KN", **options: Any) -> Sizing:
    return Sizing(axes, {"B": 2, "M": 256, "N": 256, "K": 128}, "MN", **options)


_NORM = {"normalized_shape": (2048,)}
SIZINGS = {
    "iota": _flat(""),
    "vector_add": _flat("n n"),
    "fused_gelu": _flat("n"),
    "outer_add": Sizing("M N", {"M": 128, "N": 512}, "MN"),
    "transpose": Sizing("MN", {"M": 128, "N": 128}, "MN"),
    "embedding": Sizing(
        "n VD", {"n": 32, "V": 512, "D": 256}, "n", others={"input": integers(0, 512)}
    ),
    "dropout": _flat("n"),
    "gemv": Sizing("MK K", {"M": 64, "K": 512}, "M", "float32"),
    "row_sum": _rows("MN"),
    "global_sum": _flat("n"),
    "argmax": _rows("MN"),
    "softmax": _rows("MN"),
    "online_softmax": Sizing("MN", {"M": 2, "N": 65536}, "N"),
    "cumsum": _rows("MN"),
    "histogram": _flat("n", others={"input": integers(0, 64), "bins": 64}),
    "matmul": _product(),
    "matmul_bias": _product("MK KN N"),
    "matmul_relu": _product(),
    "batched_matmul": _product("BMK BKN"),
    "matmul_grouped": _product(),
    "matmul_split_k": Sizing("MK KN", {"M": 64, "N": 64, "K": 1024}, "MN", others={"splits": 4}),
    "matmul_persistent": _product(others={"config": None}),
    "fast_matmul": _product("MK KN N"),
    "fast_gemv": Sizing("MK K", {"M": 64, "K": 2048}, "M"),
    "swiglu": _rows("MN MN"),
    "rms_norm": _rows("MN N MN", others=_NORM),
    "layer_norm": _rows("MN N N", others=_NORM),
    "cross_entropy": _rows("MN M", 8192, others={"target": integers(0, 8192)}),
    "adamw": _flat("n n n n", dtype="float32"),
    "rope": Sizing("BHLD Ld Ld", {"B": 1, "H": 4, "L": 32, "D": 128, "d": 64}, "L"),
    "flash_attention": Sizing("BHLD BHLD BHLD", {"B": 1, "H": 1, "L": 512, "D": 64}, "L"),
    "flash_attention_backward": Sizing("BHLD BHLD BHLD", {"B": 1, "H": 1, "L": 256, "D": 64}, "L"),
    "int8_matmul": _product("MK KN M N", dtype="float32", others={"out_dtype": None}),
    "int4_matmul": Sizing("MK PN GN", {"M": 16, "N": 256, "K": 512, "P": 64, "G": 4}, "N"),
}


def calls_of(slug: str, spec: Spec, dtype: str | None = None) -> Iterator[Case]:
    """Yield the problem's call, then ever smaller ones. Without a sizing they are its cases."""
    if (sizing := SIZINGS.get(slug)) is None:
        yield from _own_cases(spec)
        return
    for halvings in range(_HALVINGS):
        halved = {axis: max(1, sizing.sizes[axis] >> halvings) for axis in sizing.halved}
        resized = replace(sizing, sizes={**sizing.sizes, **halved}, dtype=dtype or sizing.dtype)
        yield _resized(spec.trace, resized)


def _resized(case: Case, sizing: Sizing) -> Case:
    args: dict[str, Any] = {n: sizing.sizes.get(n, value) for n, value in case.args.items()}
    names = [name for name, value in args.items() if isinstance(value, Tensor)]
    for name, axes in zip(names, sizing.axes.split(), strict=True):
        dtype = sizing.dtype if args[name].dtype == "float32" else args[name].dtype
        shape = tuple(sizing.sizes[axis] for axis in axes)
        args[name] = replace(args[name], shape=shape, dtype=dtype)
    for name, value in sizing.others.items():
        if value is None:
            del args[name]
        else:
            args[name] = replace(args[name], fill=value) if callable(value) else value
    grad = Tensor(args[names[0]].shape, args[names[0]].dtype) if case.grad else None
    parts = [f"{name} {'×'.join(map(str, args[name].shape))}" for name in names]
    parts += dict.fromkeys(args[name].dtype for name in names)
    parts += [f"{n}={v}" for n, v in args.items() if isinstance(v, int) and n != "seed"]
    return Case(", ".join(parts + ["forward and backward"] * bool(grad)), args, grad=grad)


def _own_cases(spec: Spec) -> Iterator[Case]:
    """Yield plain cases, each at most half of the one before, and at last the traced call."""
    plain = [case for case in spec.cases if _is_plain(case)]
    room = _MOST_ELEMENTS
    for case in sorted([case for case in plain if case.grad] or plain, key=_elements, reverse=True):
        if 0 < _elements(case) <= room:
            room = _elements(case) // 2
            yield case
    yield spec.trace


def _is_plain(case: Case) -> bool:
    special = case.raises or case.gpu_only or case.advisory or case.slices or case.call or case.sms
    tensors = leaves([*case.args.values(), case.grad], Tensor)
    return not special and all(tensor.layout == "contiguous" for tensor in tensors)


def _elements(case: Case) -> int:
    return sum(math.prod(tensor.shape) for tensor in leaves([*case.args.values()], Tensor))


def leaves(value: Any, kind: type[_Leaf]) -> list[_Leaf]:
    """Return the things of this kind in a value, however deep in lists and tuples."""
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item, kind)]
    return [value] if isinstance(value, kind) else []
