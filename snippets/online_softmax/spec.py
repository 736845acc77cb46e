"""How `online_softmax` is judged and timed."""

import numpy as np

from triton_katas.families import softmax
from triton_katas.families.softmax import CASES
from triton_katas.spec import Array, Bench, Faster, Mistake, Rules, Spec, Step, normal, planted

LONG = (2, 70_001)


def slopes(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return a row whose maximum rises in every block, and one that falls by hundreds."""
    return rng.normal(size=shape) + np.outer([10, -1000], np.linspace(0, 1, shape[1]))


SPEC = Spec(
    reference=softmax.reference,
    tolerance=softmax.TOLERANCE,
    cases=[
        *softmax.cases(),
        CASES.one(LONG, fill=slopes, note="a rising row and a falling one"),
        CASES.one(
            LONG,
            fill=planted(normal(1, -200), (np.s_[0, :-99], -np.inf), (np.s_[1, 99:], -np.inf)),
            note="whole blocks of -inf",
        ),
        CASES.large((37, 2**20 + 77), "float32", fill=normal(5)),
        CASES.large((2**14 + 77, 2**17 + 16), "bfloat16", advisory=True),
    ],
    trace=CASES.one((3, 10)),
    trace_constants={"BLOCK_N": 4},
    rules=Rules(grid_rank=1, max_launches=1, passes=2),
)

MISTAKES = [
    Mistake(
        "Not rescaling the sum",
        {"total * tl.exp(top - new_top) +": "total +"},
        "wrong-values",
        "Earlier blocks stay measured against an older, smaller maximum, so they count for too "
        "much. A row of one block hides it.",
    ),
    Mistake(
        "No guard for a block of -inf",
        {"top = LOWEST": 'top = float("-inf")'},
        "wrong-values",
        "If the row starts with a whole block of masked logits, the sum becomes NaN and stays so. "
        "Left padding and sliding windows make just such rows.",
    ),
    Mistake(
        "Starting the maximum at 0",
        {"top = LOWEST": "top = 0.0"},
        "wrong-values",
        "If every logit is far below 0, every weight underflows, and 0 / 0 is NaN.",
    ),
    Mistake(
        "Using each block's own maximum",
        {"tl.maximum(top, tl.max(x, axis=0))": "tl.max(x, axis=0)"},
        "wrong-values",
        "The algebra still holds. But when a block lies far below the one before, the correction "
        "`exp(top - new_top)` overflows.",
    ),
]

BENCH = Bench(
    workloads=[
        CASES.workload(2048, 128256, "bfloat16"),
        CASES.workload(1024, 128256, "float32"),
        CASES.workload(1024, 262144, "bfloat16"),
        CASES.workload(2048, 50257, "bfloat16"),
    ],
    peers=softmax.PEERS,
)

FASTER = Faster(
    [
        Step(
            "Wider blocks",
            {
                "WIDEST = 4096": "WIDEST = 32768",
                "    grid = ": (
                    "    warps = min(max(BLOCK_N // 1024, 1), 16 if torch.version.hip else 32)\n"
                    "    grid = "
                ),
                "num_warps=8": "num_warps=warps",
            },
            "A wide program fills a multiprocessor, so fewer rows are under way at once. More of "
            "each is then still in the L2 cache when the second loop wants it.",
        ),
        Step(
            "The second loop backwards",
            {
                "whole row\n        offs_n = start + lanes": (
                    "whole row\n        offs_n = (N - 1) // BLOCK_N * BLOCK_N - start + lanes"
                )
            },
            "The blocks that were read last are the likeliest to be in the cache still, so ask for "
            "those first.",
        ),
        Step(
            "Hints for the cache",
            {
                "other=0.0).to(tl.float32)": (
                    'eviction_policy="evict_first")\n        x = x.to(tl.float32)'
                ),
                "/ total, offs_n < N)": '/ total, offs_n < N, eviction_policy="evict_first")',
            },
            "`evict_first` tells the cache that this data will not be wanted again, which leaves "
            "room for the blocks that will.",
        ),
        Step(
            "Cheaper arithmetic",
            {
                "\n\n@triton.jit": (
                    "LOG2_E = tl.constexpr(1.4426950408889634)  # exp(x) is exp2(x * LOG2_E)\n"
                    "\n"
                    "\n"
                    "@triton.jit"
                ),
                "tl.exp(x - new_top)": "tl.exp2((x - new_top) * LOG2_E)",
                "x = x.to(tl.float32)": (
                    "out = tl.exp2((x.to(tl.float32) - top) * LOG2_E) * (1 / total)"
                ),
                "tl.exp(x - top) / total": "out",
            },
            "Powers of two, and one division a row, as in [`softmax`](softmax.md#going-faster).",
        ),
    ],
    workload=0,
)
