"""How `batched_matmul` is judged and timed."""

from collections.abc import Iterator
from typing import Any

from triton_katas.families import matmul
from triton_katas.families.common import case, nbytes, refusals, torch_peers
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
)


def reference(input: Array, mat2: Array) -> Expect:
    return matmul.product(input, mat2)


def slices(input: Big, mat2: Big) -> Iterator[tuple[slice, Expect]]:
    for part in ends(input.shape[0], 4):
        yield part, reference(input[part], mat2[part])


def arguments(
    batch: int, M: int, N: int, K: int, dtype: str = "float32", layouts: Any = ("contiguous",) * 2
) -> dict[str, Tensor]:
    return {
        "input": Tensor((batch, M, K), dtype, layouts[0]),
        "mat2": Tensor((batch, K, N), dtype, layouts[1]),
    }


def eager(input: Any, mat2: Any) -> Any:
    return input.bmm(mat2)


def timed(batch: int, M: int, N: int, K: int) -> Workload:
    args = arguments(batch, M, N, K, "bfloat16")
    moved = nbytes(*args.values(), Tensor((batch, M, N), "bfloat16"))
    return Workload(f"{batch} of {M}×{N}×{K} bfloat16", args, moved, 2 * batch * M * N * K)


SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE,
    cases=[
        case(arguments(1, 1, 1, 1)),
        case(arguments(3, 2, 5, 7)),
        case(arguments(2, 131, 5, 37)),
        case(arguments(2, 5, 133, 131)),
        case(arguments(3, 19, 7, 11, layouts=("transposed", "broadcast"))),
        case(arguments(3, 19, 7, 11, layouts=("sliced", "transposed"))),
        *(case(arguments(2, 9, 18, 70, dtype)) for dtype in ("float16", "bfloat16")),
        case(arguments(0, 2, 3, 4), advisory=True),
        case(arguments(2, 2, 3, 0), advisory=True),
        case(arguments(3, 2, 5, 7, "float16", ("far", "far")), advisory=True),
        *refusals(arguments(2, 2, 3, 4), "mat2"),
        case(arguments(2 * 65535 + 1, 2, 3, 5), gpu_only=True),
        case(arguments(5, 509, 259, 1031, "bfloat16"), gpu_only=True),
        case(
            arguments(2**17 + 5, 128, 128, 128, "float16"),
            gpu_only=True,
            advisory=True,
            slices=slices,
        ),
    ],
    trace=case(arguments(2, 5, 3, 6)),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        grid_rank=3,
        axes=lambda input, mat2: (None, None, len(input)),
        dot="required",
        tf32=False,
        strides=True,
        uncopied=("input", "mat2"),
    ),
)

MISTAKES = [
    Mistake(
        "Not moving one of the pointers",
        {"    b_ptr += i * stride_bi\n": ""},
        "wrong-values",
        "Every matrix of A is multiplied by `B[0]`. A batch of one hides it, and so does a "
        "broadcast B.",
    ),
    Mistake(
        "Computing the batch stride from the shape",
        {"i * stride_bi": "i * K * N"},
        "out-of-bounds",
        "A weight shared with `expand` has a batch stride of 0, and only one matrix in memory.",
    ),
    Mistake(
        "Writing every product to the first matrix",
        {"    c_ptr += i * M * N\n": ""},
        "race",
        "Programs that differ only on the third axis store to the same tile.",
    ),
    *matmul.unmasked_k_mistakes(),
]

BUGS = [
    Bug(
        "Computing the batch stride from the shape",
        "Only the first product is right",
        "To save memory we share one weight across the batch, with `w.expand(batch, K, N)`. The "
        "first product is right, and the others are junk. With `w.repeat` all are right.",
        "Print `stride()` for both forms of the weight, and see what the kernel does with each "
        "number.",
    ),
]

BENCH = Bench(
    workloads=[
        timed(128, 1024, 128, 1024),
        timed(128, 1024, 1024, 128),
        timed(4096, 128, 128, 64),
        timed(32, 1024, 1024, 1024),
    ],
    peers=torch_peers(eager),
)
