"""How `softmax` is judged and timed."""

from triton_katas.families import rows, softmax
from triton_katas.families.softmax import CASES
from triton_katas.spec import Bench, Bug, Faster, Mistake, Rules, Spec, Step, normal

SPEC = Spec(
    reference=softmax.reference,
    tolerance=softmax.TOLERANCE,
    cases=[
        *softmax.cases(),
        CASES.one((1, 2**16 + 1), raises="one block", advisory=True),
        CASES.large((1021, 32000), "float32", fill=normal(5)),
        CASES.large((5, 2**16), "float16", advisory=True),
        CASES.large(rows.HUGE, "bfloat16", advisory=True),
    ],
    trace=CASES.one((5, 6)),
    trace_constants={"BLOCK_M": 2, "BLOCK_N": 8},
    rules=Rules(grid_rank=1, max_launches=1),
)

MISTAKES = [
    Mistake(
        "Not subtracting the maximum",
        {"x - tl.max(x, axis=1)[:, None]": "x"},
        "wrong-values",
        "It is right for `torch.randn`. One logit of 89 overflows float32, and infinity over "
        "infinity is NaN.",
    ),
    Mistake(
        "Padding with zeros",
        {'other=float("-inf")': "other=0.0"},
        "wrong-values",
        "Each spare lane adds $e^{0 - m}$ to the sum, so the row no longer sums to 1. A length "
        "that is a power of two hides it.",
    ),
    Mistake(
        "One maximum for the whole tile",
        {"tl.max(x, axis=1)[:, None]": "tl.max(x)"},
        "wrong-values",
        "On paper any shift will do. But in a row that lies far below its neighbour, every weight "
        "underflows to 0, and 0 / 0 is NaN.",
    ),
    Mistake(
        "Writing with the input's stride",
        {"out_ptr + offs_m[:, None] * N": "out_ptr + offs_m[:, None] * stride_m"},
        "unwritten-output",
        "The output is a new, contiguous tensor. Its rows are `N` apart, whatever the input's are.",
    ),
]

BUGS = [
    Bug(
        "Padding with zeros",
        "Probabilities that do not add up",
        "With 1,024 classes every row sums to 1. With 1,000 classes, every row sums to a little "
        "less. The file's own test has 1,000 classes too, and it passes.",
        "The test adds 1000 to every logit. Which term of the sum does that make too small to see?",
    ),
    Bug(
        "One maximum for the whole tile",
        "A row is NaN only in company",
        "We add -10,000 to all 64 scores of a padded query, which should change nothing in its "
        "softmax. Alone, such a row is right. In a batch with real queries it is NaN.",
        "Short rows share a program. Write down the shape of each value in the kernel.",
    ),
]

BENCH = Bench(
    workloads=[
        CASES.workload(32768, 4096, "bfloat16"),
        CASES.workload(4096, 32000, "bfloat16"),
        CASES.workload(2**20, 128, "bfloat16"),
        CASES.workload(65536, 1024, "float32"),
    ],
    peers=softmax.PEERS,
)

FASTER = Faster(
    [
        Step(
            "One division a row",
            {
                "weights / tl.sum(weights, axis=1)[:, None]": (
                    "weights * (1 / tl.sum(weights, axis=1))[:, None]"
                )
            },
            "Each element then needs only a multiplication, which is cheaper.",
        ),
        Step(
            "Powers of two",
            {
                "\n\n@triton.jit": (
                    "LOG2_E = tl.constexpr(1.4426950408889634)  # exp(x) is exp2(x * LOG2_E)\n"
                    "\n"
                    "\n"
                    "@triton.jit"
                ),
                "tl.exp(shifted)": "tl.exp2(shifted * LOG2_E)",
            },
            "The GPU has an instruction for $2^x$. `tl.exp` is built on it, but spends more "
            "instructions on results below $2^{-126}$, which `tl.exp2` rounds to 0.",
        ),
        Step(
            "More threads for a long row",
            {"4), 16)": "4), 16 if torch.version.hip else 32)"},
            "A long row has a multiprocessor to itself, so only its own warps can hide one "
            "another's waits. A program may have 1,024 threads, which is 32 of NVIDIA's warps and "
            "16 of AMD's.",
        ),
    ],
    workload=1,
)
