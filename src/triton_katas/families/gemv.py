"""What the matrix-vector products share."""

from collections.abc import Iterator
from typing import Any

from triton_katas.families import common, matmul
from triton_katas.spec import Array, Big, Case, Expect, Tensor, Workload, ends, normal
from triton_katas.spec.inputs import Layout

# (M, K)
SHAPES = ((1, 1), (2, 3), (5, 37), (37, 64), (3, 257), (67, 19), (2, 1031), (3, 4099))
TIMED_SHAPES = (
    (4096, 4096),
    (14336, 4096),
    (4096, 14336),
    (32768, 8192),
    (131072, 256),
    (128, 65536),
)


def reference(a: Array, x: Array) -> Expect:
    """Return the expected `a @ x`."""
    return matmul.product(a, x)


def case(
    M: int, K: int, dtype: str = "float32", layout: Layout = "contiguous", **options: Any
) -> Case:
    """Return the case for one product, named for its sizes. `options` go to `Case`."""
    x_layout: Layout = "sliced" if layout == "sliced" else "contiguous"
    args = {"a": Tensor((M, K), dtype, layout), "x": Tensor((K,), dtype, x_layout)}
    view = "" if layout == "contiguous" else f", {layout}"
    return Case(f"M={M}, K={K}, {dtype}{view}", args, **options)


def cases() -> list[Case]:
    """Return the cases that every matrix-vector product must pass, smallest first."""
    views: list[Layout] = ["transposed", "sliced", "padded", "offset", "broadcast"]
    huge: dict[str, Any] = {"gpu_only": True, "advisory": True, "slices": _rows}
    loud = {"a": Tensor((4, 99), "bfloat16", fill=normal(1e9)), "x": Tensor((99,), "bfloat16")}
    return [
        *(case(*shape) for shape in SHAPES),
        *(case(7, 45, layout=layout) for layout in views),
        *(case(9, 300, dtype, advisory=True) for dtype in ("float16", "bfloat16")),
        Case("M=4, K=99, bfloat16, beyond float16's range", loud, advisory=True),
        case(0, 3, advisory=True),
        case(3, 0, advisory=True),
        case(3, 5, "float16", "far", advisory=True),
        *common.refusals(case(2, 3).args, "x"),
        case(1021, 14341, gpu_only=True),
        case(5, 2**17, "bfloat16", gpu_only=True, advisory=True),
        case(2**19 + 77, 4099, "float16", **huge),
        case(2**21 + 77, 1031, "bfloat16", "transposed", **huge),
    ]


def workload(M: int, K: int, dtype: str) -> Workload:
    """Return the timed call for one product."""
    moved = common.ITEMSIZE[dtype] * (M * K + K + M)
    return Workload(f"{M}×{K} {dtype}", case(M, K, dtype).args, moved)


def _rows(a: Big, x: Big) -> Iterator[tuple[slice, Expect]]:
    for rows in ends(a.shape[0]):
        yield rows, reference(a[rows], x[:])


def _eager(a: Any, x: Any) -> Any:
    return a @ x


PEERS = common.torch_peers(_eager)
