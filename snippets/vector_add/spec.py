"""How `vector_add` is judged and timed."""

from typing import Any

from triton_katas.families import common, pointwise
from triton_katas.spec import Array, Bench, Bug, Expect, Mistake, Rules, Spec, Tensor, Waste


def reference(input: Array, other: Array) -> Expect:
    total = input + other
    return Expect(total, slack=2.0**-24 * abs(total))


def pair(tensor: Tensor) -> dict[str, Tensor]:
    return {"input": tensor, "other": tensor}


def eager(input: Any, other: Any) -> Any:
    return input + other


SPEC = Spec(
    reference=reference,
    tolerance="The sum may be rounded to float32 and then to the output's dtype, and no more.",
    cases=[
        *(common.case(pair(tensor)) for tensor in pointwise.inputs()),
        common.case({"input": Tensor((5, 9), layout="transposed"), "other": Tensor((5, 9))}),
        *pointwise.edges(pair),
        *common.refusals(pair(Tensor((3,))), "other"),
        pointwise.large(pair(Tensor((2**24 + 4099,))), reference),
        pointwise.large(pair(Tensor((pointwise.HUGE,), "bfloat16")), reference, advisory=True),
    ],
    trace=common.case(pair(Tensor((21,)))),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, max_launches=1),
)

MISTAKES = [
    Mistake(
        "Masking only the store",
        {"x_ptr + offs, mask=mask, other=0.0": "x_ptr + offs"},
        "out-of-bounds",
        "The last program reads past the end of `x`. The extra values are never stored, so the "
        "answer is right, until the day `x` ends where the GPU's mapped memory does.",
    ),
    Mistake(
        "A mask that is off by one",
        {"mask = offs < n": "mask = offs <= n"},
        "out-of-bounds",
        "The last element is `n - 1`. With `<=`, one lane reads and writes the element after it.",
    ),
    Mistake(
        "Loading with offsets that start at 0",
        {"y_ptr + offs,": "y_ptr + tl.arange(0, BLOCK),"},
        "wrong-values",
        "Every program adds the first block of `y`. Any size up to one block hides it.",
    ),
    Mistake(
        "Passing a view straight to the kernel",
        {"input.contiguous(), other.contiguous()": "input, other"},
        "out-of-bounds",
        "A kernel sees memory, not the view. For `x[::2]` it reads the elements that the slice "
        "skips.",
    ),
]

BUGS = [
    Bug(
        "Passing a view straight to the kernel",
        "Right until we slice",
        "We add the even samples of two signals, with `vector_add(x[::2], y[::2])`. There is no "
        "error and the shape is right, but only the first element matches torch's.",
        "The kernel's docstring says what it takes for granted. Who sees to that?",
    ),
]

WASTES = [
    Waste(
        "A plain sum floods the memory system",
        "The sums are right, and each element is loaded once and stored once. Yet on long vectors, "
        "the profiler counts many times the memory traffic of torch's `+`.",
        "Memory moves in sectors of 32 bytes. Write down the first few offsets of program 0.",
        "The elements were dealt out like cards, so the lanes of one load lie a whole grid apart, "
        "and each fetches a sector to use one element of it. Give each program a consecutive run.",
        {
            "pid * BLOCK + tl.arange(0, BLOCK)": (
                "pid + tl.arange(0, BLOCK) * tl.num_programs(0).to(tl.int64)"
            ),
        },
        par={"read_sector_use": 0.9, "write_sector_use": 0.9},
    ),
]

BENCH = Bench(
    workloads=[
        pointwise.workload(pair(Tensor((16384, 4096), "bfloat16"))),
        pointwise.workload(pair(Tensor((16384, 4096)))),
        pointwise.workload(pair(Tensor((2048, 4096), "bfloat16"))),
    ],
    peers=common.torch_peers(eager),
)
