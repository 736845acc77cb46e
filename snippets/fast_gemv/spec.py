"""How `fast_gemv` is judged and timed."""

from dataclasses import replace
from typing import Any

from triton_katas.families import gemv, matmul, models, products, training
from triton_katas.spec import (
    Array,
    Bench,
    Case,
    Contract,
    Expect,
    Mistake,
    Rules,
    Samples,
    Spec,
    Tensor,
    Usage,
    Workload,
)

BOTH = ("fast_gemv_kernel", "sum_splits_kernel")


def gradients(grad: Array, a: Array, x: Array) -> dict[str, Expect]:
    return {"a": matmul.product(grad[:, None], x[None, :]), "x": matmul.product(a.T, grad)}


def backward(
    M: int, K: int, dtype: str = "float32", layout: Any = "contiguous", **options: Any
) -> Case:
    args = gemv.case(M, K, dtype).args
    return training.backward(args, Tensor((M,), dtype, layout), advisory=True, **options)


def by_column(M: int, K: int, dtype: str) -> Workload:
    timed = gemv.workload(M, K, dtype)
    args = gemv.case(M, K, dtype, "transposed").args
    return replace(timed, name=f"{timed.name}, A transposed", args=args, group="Column-major A")


SPEC = Spec(
    reference=gemv.reference,
    tolerance=matmul.TOLERANCE,
    cases=products.in_order(
        *gemv.cases(),
        gemv.case(37, 61, "float16"),
        gemv.case(1031, 5),
        gemv.case(150, 300, layout="transposed"),
        gemv.case(2, 2**17 + 5, launches=BOTH),
        gemv.case(3, 2**17 + 5, "bfloat16", launches=BOTH, advisory=True),
        gemv.case(40, 9001, layout="transposed", launches=BOTH),
        backward(7, 45),
        backward(9, 20, "bfloat16", "broadcast"),
        backward(4099, 1031, "bfloat16", gpu_only=True),
        gemv.case(131_101, 256, "bfloat16", gpu_only=True),
        gemv.case(127, 65_539, gpu_only=True),
        gemv.case(1, 2**25 + 5, "float16", gpu_only=True),
    ),
    trace=gemv.case(7, 10),
    trace_constants={"BLOCK_M": 2, "BLOCK_K": 4},
    rules=Rules(dot="banned", atomics="banned", strides=True),
    gradients=gradients,
)

MISTAKES = [
    Mistake(
        "A mask for the columns only",
        {"(offs_m[:, None] < M) & (offs_k < K)": "offs_k < K"},
        "out-of-bounds",
        "In `gemv` the grid had exactly one program a row. Now the last program's block can hang "
        "over the bottom of A.",
    ),
    Mistake(
        "Every split walks to the end",
        {"K, splits * BLOCK_K):": "K, BLOCK_K):"},
        "wrong-values",
        "Splits that start one block apart must step over each other's blocks. With one split "
        "the two loops are the same, so only long rows show it.",
    ),
    Mistake(
        "Multiplying in 16 bits",
        {"a.to(tl.float32) * x.to(tl.float32)": "a * x"},
        "wrong-values",
        "The accumulator is float32, but each product has been rounded to the inputs' dtype "
        "before it gets there.",
    ),
]

CONTRACT = Contract(
    usages=[
        Usage(
            "many rows",
            "fast_gemv",
            gemv.PEERS[0].call,
            lambda length: training.tracked(gemv.case(length, 96, "bfloat16").args),
            weights=("a",),
        ),
        Usage(
            "long rows, in splits",
            "fast_gemv",
            gemv.PEERS[0].call,
            lambda length: gemv.case(40, 1100 + length, layout="transposed").args,
        ),
    ],
    samples=[Samples("mv", "fast_gemv")],
)

SMALL = gemv.workload(64, 256, "bfloat16")
BENCH = Bench(
    workloads=[
        *(
            replace(gemv.workload(M, K, dtype), group="Row-major A")
            for dtype in ("bfloat16", "float32")
            for M, K in gemv.TIMED_SHAPES
        ),
        by_column(14336, 4096, "bfloat16"),
        by_column(14336, 4096, "float32"),
        models.host_time(SMALL.args, SMALL.moved),
    ],
    peers=gemv.PEERS,
)
