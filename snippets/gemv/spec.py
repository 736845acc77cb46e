"""How `gemv` is judged and timed."""

from triton_katas.families import gemv, matmul
from triton_katas.spec import Bare, Bench, Bug, Mistake, Rules, Spec

SPEC = Spec(
    reference=gemv.reference,
    tolerance=matmul.TOLERANCE,
    cases=[*gemv.cases(), gemv.case(1, 2**17 + 1, raises="one block", advisory=True)],
    trace=gemv.case(5, 6),
    rules=Rules(
        grid_rank=1,
        programs=lambda a, x: a.shape[0],
        dot="banned",
        unchecked=("That one block holds a whole row, and that `tl.sum` reduces it.",),
    ),
    bare=Bare({"a": ("M", "K"), "x": ("K",)}, ("M",), [{"M": M, "K": K} for M, K in gemv.SHAPES]),
)

MISTAKES = [
    Mistake(
        "No mask on the row",
        {"offs_k * stride_ak, mask=mask, other=0.0": "offs_k * stride_ak"},
        "out-of-bounds",
        "The spare lanes read on into the next row, and the last row reads past the tensor. The "
        "zeros in `x` cancel them until one of them is a NaN, or the page is not mapped.",
    ),
    Mistake(
        "A block of fixed length",
        {"BLOCK_K = triton.next_power_of_2(K)": "BLOCK_K = 256"},
        "wrong-values",
        "The kernel has no loop, so columns from 256 on are left out of the sum.",
    ),
    Mistake(
        "Assuming a row-major matrix",
        {"m * stride_am + offs_k * stride_ak": "m * K + offs_k"},
        "wrong-values",
        "`m * K` is the start of row `m` only in a contiguous tensor. A transposed view has the "
        "same memory and other strides.",
    ),
]

BUGS = [
    Bug(
        "A block of fixed length",
        "Half the size in the larger model",
        "It matches torch in our toy model, whose width is 256. At a width of 1,024 the outputs "
        "are all wrong, and about half as large as they should be.",
        "A sum of a quarter as many random terms is about half as large. How many terms does a "
        "program add?",
    ),
    Bug(
        "Assuming a row-major matrix",
        "Forward is right, backward is not",
        "`gemv(w, x)` is right. In the backward pass we call `gemv(w.T, g)` with the same square "
        "`w`, and the model does not learn.",
        "`w.T` copies nothing. What is the only thing that tells the kernel that it is not `w`?",
    ),
]

BENCH = Bench(
    workloads=[gemv.workload(M, K, "bfloat16") for M, K in gemv.TIMED_SHAPES], peers=gemv.PEERS
)
