"""How `matmul_split_k` is judged and timed."""

from dataclasses import replace

from triton_katas.families import matmul, products
from triton_katas.families.products import with_arguments
from triton_katas.spec import Array, Bench, Bug, Expect, Mistake, Rules, Spec

BOTH = ("matmul_split_k_kernel", "sum_splits_kernel")


def reference(a: Array, b: Array, splits: int | None = None) -> Expect:
    return matmul.product(a, b)


SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE,
    cases=products.in_order(
        *matmul.cases(),
        with_arguments(matmul.case(5, 7, 200, launches=BOTH), splits=3),
        with_arguments(matmul.case(70, 67, 9), splits=5),  # most splits have nothing to do
        *(with_arguments(matmul.case(2, 3, 70), splits=splits) for splits in (1, 256)),
        matmul.case(9, 11, 1543, "bfloat16", launches=BOTH),
        replace(with_arguments(matmul.case(2, 3, 4), splits=0), raises="splits", advisory=True),
        matmul.case(128, 128, 65536, "float16", gpu_only=True),
        matmul.case(61, 67, 100_003, gpu_only=True),
    ),
    trace=with_arguments(matmul.case(3, 6, 19), splits=3),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        grid_rank=2,
        axes=lambda a, b, splits=None: (None, splits),
        dot="required",
        tf32=False,
        strides=True,
        uncopied=("a", "b"),
    ),
)

MISTAKES = [
    Mistake(
        "Splits that end inside a block",
        {"tl.cdiv(K, tl.num_programs(1) * BLOCK_K) * BLOCK_K": "tl.cdiv(K, tl.num_programs(1))"},
        "wrong-values",
        "The masks stop at $K$, not at the end of the split. A split's last block runs on into "
        "the next split, and those terms are counted twice.",
    ),
    Mistake(
        "All splits store to one place",
        {"(split.to(tl.int64) * M + offs_m[:, None]) * N": "offs_m[:, None] * N"},
        "race",
        "A store replaces, it does not add. Whichever split finishes last is the only one kept.",
    ),
    Mistake(
        "Partial sums in the output's dtype",
        {"a.new_empty((splits, M, N), dtype=torch.float32)": "a.new_empty((splits, M, N))"},
        "wrong-values",
        "Each partial sum is rounded to 16 bits. Where they nearly cancel, those roundings are "
        "larger than the answer. float32 inputs hide it.",
    ),
]

BUGS = [
    Bug(
        "Splits that end inside a block",
        "A thousand ones add up to 1,018",
        "We multiplied float32 matrices of ones, with `K = 1000` and `splits=4`. Every element is "
        "1018. With `splits=1` it is 1000, and `K = 1024` is right either way.",
        "List the values of `offs_k` that split 0 reaches, and those at which split 1 begins.",
    ),
]

BENCH = Bench(
    workloads=[
        matmul.workload(128, 128, 65536, "bfloat16"),
        matmul.workload(256, 256, 16384, "bfloat16"),
        matmul.workload(128, 128, 65536, "float32"),
        matmul.workload(4096, 4096, 4096, "bfloat16"),
    ],
    peers=products.PEERS,
)
