"""How `fp8_matmul` is judged and timed."""

from collections.abc import Iterator
from typing import Any

from triton_katas.families import common, float8, matmul
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    uniform,
)
from triton_katas.spec.inputs import Layout

LINEAR: tuple[Layout, Layout] = ("contiguous", "transposed")  # x @ weight.T


def reference(a: Array, b: Array, scale_a: Array, scale_b: Array, group_size: int = 128) -> Expect:
    K, N = b.shape
    a = a * float8.spread(scale_a, group_size, K, axis=1)
    b = b * float8.spread(float8.spread(scale_b, group_size, K, axis=0), group_size, N, axis=1)
    return Expect(a @ b, 2**-9 * (abs(a) @ abs(b)), "bfloat16")


def corners(
    a: Big, b: Big, scale_a: Big, scale_b: Big, group_size: int
) -> Iterator[tuple[Any, Expect]]:
    for rows in ends(a.shape[0]):
        yield rows, reference(a[rows], b[:], scale_a[rows], scale_b[:], group_size)


def operands(
    M: int, N: int, K: int, group_size: int = 128, layouts: tuple[Layout, Layout] = LINEAR
) -> dict[str, Any]:
    groups_k, groups_n = float8.groups(K, group_size), float8.groups(N, group_size)
    values, scales = uniform(-float8.LARGEST, float8.LARGEST), uniform(0.0005, 0.01)
    return {
        "a": Tensor((M, K), float8.E4M3, layouts[0], values),
        "b": Tensor((K, N), float8.E4M3, layouts[1], values),
        "scale_a": Tensor((M, groups_k), layout=layouts[0], fill=scales),
        "scale_b": Tensor((groups_k, groups_n), layout=layouts[0], fill=scales),
        "group_size": group_size,
    }


def case(args: dict[str, Any], **options: Any) -> Case:
    a, b = args["a"], args["b"]
    sizes = f"M={a.shape[0]}, N={b.shape[1]}, K={a.shape[1]}, groups of {args['group_size']}"
    return Case(f"{sizes}, A {a.layout}, B {b.layout}", args, **options)


GOOD = operands(2, 3, 4)

SPEC = Spec(
    reference=reference,
    tolerance=r"An element may miss the float64 result by $2^{-9}$ of $\sum_k |a_k b_k|$, scales "
    "included, plus one rounding to bfloat16. That is far more than a float32 sum needs: it leaves "
    "room for tensor cores that add fp8 products in fewer bits.",
    cases=[
        *(case(operands(*shape)) for shape in matmul.SHAPES[:-1]),
        case(operands(70, 131, 261, layouts=("contiguous", "contiguous"))),
        case(operands(9, 70, 100, 32)),
        case(operands(19, 35, 141, layouts=("transposed", "contiguous"))),
        case(operands(19, 35, 141, layouts=("sliced", "sliced"))),
        *(case(operands(*shape), advisory=True) for shape in ((0, 3, 2), (3, 0, 2), (3, 2, 0))),
        *common.refusals(GOOD, "b"),
        *common.refusals(GOOD, "scale_a", ("shape", "dtype")),
        case(operands(2, 3, 4, 16), raises="group_size", advisory=True),
        case(operands(1021, 768, 2064), gpu_only=True),
        case(operands(29, 1024, 4096, 64), gpu_only=True),
        case(operands(2**25 + 77, 64, 64), slices=corners, gpu_only=True, advisory=True),
    ],
    trace=case(operands(5, 3, 34, 32)),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4},
    rules=Rules(dot="required", max_launches=1, strides=True, uncopied=("a", "b")),
)

MISTAKES = [
    Mistake(
        "Scaling the running sum",
        {"acc += tl.dot(a, b) *": "acc = tl.dot(a, b, acc) *"},
        "wrong-values",
        "The earlier groups have had their scales, and now get this one's too. With one group, "
        "or with scales of 1, nothing shows.",
    ),
    Mistake(
        "One scale of B for the whole tile",
        {"offs_n // GROUP": "offs_n // BLOCK_N"},
        "wrong-values",
        "That is right only while a tile is exactly one group wide. It breaks when either is "
        "changed.",
    ),
    Mistake(
        "Summing in float16",
        {"tl.dot(a, b)": "tl.dot(a, b, out_dtype=tl.float16)"},
        "wrong-values",
        "Quantised values reach 448, and $448^2$ is already past float16's 65,504. Test data "
        "that was cast to fp8 without scaling stays small, and hides it.",
    ),
    *matmul.unmasked_k_mistakes(),
]


def dequantized(a: Any, b: Any, scale_a: Any, scale_b: Any, group_size: int) -> dict[str, Any]:
    weight = float8.scaled(b.T, scale_b.T)
    return {"a": float8.scaled(a, scale_a).bfloat16(), "b": weight.bfloat16().T}


def product(a: Any, b: Any) -> Any:
    return a @ b


def eager(a: Any, b: Any, scale_a: Any, scale_b: Any, group_size: int) -> Any:
    return product(**dequantized(a, b, scale_a, scale_b, group_size))


def workload(M: int, N: int, K: int) -> Workload:
    args = operands(M, N, K)
    return Workload(f"{M}×{N}×{K}", args, common.nbytes(*args.values()) + 2 * M * N, 2 * M * N * K)


BENCH = Bench(
    workloads=[workload(4096, 4096, 4096), workload(4096, 2048, 7168), workload(32, 8192, 8192)],
    peers=[*common.torch_peers(eager), Peer("bfloat16 cuBLAS", product, setup=dequantized)],
)
