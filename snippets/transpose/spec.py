"""How `transpose` is judged and timed."""

from collections.abc import Iterator
from typing import Any

from triton_katas.families import common
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Waste,
    Workload,
    ends,
)

SHAPES = ((1, 1), (2, 3), (5, 1), (37, 70), (263, 5), (5, 269), (64, 64), (131, 257))


def reference(input: Array) -> Expect:
    return Expect(input.T, exact=True)


def corners(input: Big) -> Iterator[tuple[Any, Expect]]:
    for rows in ends(input.shape[0]):
        for cols in ends(input.shape[1]):
            yield (cols, rows), reference(input[rows, cols])


def case(
    M: int, N: int, dtype: str = "float32", layout: Any = "contiguous", **options: Any
) -> Case:
    return common.case({"input": Tensor((M, N), dtype, layout)}, **options)


def workload(M: int, N: int, dtype: str) -> Workload:
    args = case(M, N, dtype).args
    return Workload(f"{M}×{N} {dtype}", args, 2 * common.nbytes(args["input"]))


def eager(input: Any) -> Any:
    return input.t().contiguous()


SPEC = Spec(
    reference=reference,
    tolerance="Every element must be exact: values are moved, never computed.",
    cases=[
        *(case(M, N) for M, N in SHAPES),
        *(case(19, 35, layout=view) for view in ("transposed", "sliced", "padded", "broadcast")),
        *(case(33, 18, dtype) for dtype in ("float16", "bfloat16")),
        case(0, 3, advisory=True),
        case(3, 0, advisory=True),
        case(3, 5, "float16", "far", advisory=True),
        common.case({"input": Tensor((3,))}, raises="shape", advisory=True),
        case(2, 3, "float64", raises="dtype", advisory=True),
        case(1021, 2053, gpu_only=True),
        case(3, 2**24 + 77, "float16", gpu_only=True, advisory=True, slices=corners),
        case(2**19 + 77, 4099, "bfloat16", gpu_only=True, advisory=True, slices=corners),
    ],
    trace=case(7, 10),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4},
    rules=Rules(
        max_launches=1,
        parallel=True,
        uncopied=("input",),
        unchecked=("That no program loops over several tiles.",),
    ),
)

MISTAKES = [
    Mistake(
        "Assuming a contiguous input",
        {"* stride_m + offs_n[None, :] * stride_n": "* N + offs_n[None, :]"},
        "wrong-values",
        "`(N, 1)` are the strides of a contiguous matrix only. A transposed view has the same "
        "memory and the strides `(1, M)`.",
    ),
    Mistake(
        "Giving the output the input's row length",
        {"offs_n[None, :] * M": "offs_n[None, :] * N"},
        "out-of-bounds",
        "The output is `(N, M)`, so its rows are `M` long. A square matrix hides the difference.",
    ),
    Mistake(
        "Copying without transposing",
        {"offs_m[:, None] + offs_n[None, :] * M": "offs_m[:, None] * N + offs_n[None, :]"},
        "wrong-values",
        "The output has the right shape and the right values in the wrong order: this is "
        "`reshape(N, M)`.",
    ),
    Mistake(
        "Splitting the program id by the wrong count",
        {"tiles_m = (M - 1) // BLOCK_M + 1": "tiles_m = (N - 1) // BLOCK_N + 1"},
        "unwritten-output",
        "`pid % tiles_m` must run through the tiles of one column. With the other count, some "
        "programs fall outside the matrix and some tiles get no program.",
    ),
]

WASTES = [
    Waste(
        "Far more traffic than a copy",
        "It loads and stores exactly the bytes that `clone()` does, and we made sure that its "
        "reads are coalesced. The profiler still counts far more memory traffic.",
        "Neighbours in `x` are not neighbours in `out`. What shape of block has neighbours in "
        "both?",
        "A tile of one row is a column of the output, so each lane's store touches a sector of its "
        "own. A tile that is a sector long both ways fills the sectors on both sides.",
        {
            "BLOCK_M, BLOCK_N = 128, 64": "BLOCK_M, BLOCK_N = 1, 1024",
        },
        par={"read_sector_use": 0.9, "write_sector_use": 0.9},
    ),
]

BENCH = Bench(
    workloads=[
        workload(28672, 8192, "bfloat16"),
        workload(14336, 4096, "bfloat16"),
        workload(8192, 8192, "float32"),
        workload(50257, 768, "float32"),
    ],
    peers=common.torch_peers(eager),
)
