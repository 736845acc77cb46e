"""How `flash_attention` is judged and timed."""

import numpy as np

from triton_katas.families import attention, attention_math
from triton_katas.families.attention import case, operands
from triton_katas.spec import (
    Bench,
    Faster,
    Mistake,
    Rules,
    Spec,
    Step,
    Waste,
    normal,
    planted,
    uniform,
)

# With positive queries, a key that holds -inf scores -inf, which is how padding is often masked.
PADDING = np.s_[:, :, :131, 0], np.s_[:, :, 140:, 0]
MASKED_KEYS = (uniform(0.5, 1), planted(normal(), *((keys, -np.inf) for keys in PADDING)))
NAN_QUERY = (planted(normal(), ((0, 0, 1, 2), np.nan)), normal())

SPEC = Spec(
    reference=attention.output,
    tolerance=attention_math.TOLERANCE,
    cases=[
        *attention.cases(),
        case(operands((1, 1, 1, 3, 271, 16), fills=MASKED_KEYS), "all but nine keys score -inf"),
        case(operands((1, 1, 1, 3, 20, 16), fills=MASKED_KEYS), "every key scores -inf"),
        case(operands((1, 1, 1, 3, 5, 16), fills=NAN_QUERY), "a NaN query", advisory=True),
        *attention.refusals(),
        case(
            operands((1, 1, 1, 3, 3, 16), requires_grad=True),
            "inputs that need a gradient",
            raises="gradient",
            advisory=True,
        ),
    ],
    trace=case(operands((1, 1, 1, 11, 11, 8), causal=True)),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4, "BLOCK_D": 8},
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        unchecked=(
            "That both products use `tl.dot`.",
            "Where it scales and rounds, as long as the result is within the tolerance.",
        ),
    ),
)

MISTAKES = [
    Mistake(
        "Not rescaling the accumulator",
        {"acc * shrink[:, None]": "acc"},
        "wrong-values",
        "When the maximum rises, the sum of values is as out of date as the sum of weights. A "
        "test whose keys fit in one block cannot see it.",
    ),
    Mistake(
        "Trusting the descriptor's zeros",
        {"seen = offs_n < S": "seen = offs_n >= 0"},
        "wrong-values",
        "A key of zeros scores 0, not `-inf`, so the keys past the end take a share of the "
        "softmax. The causal mask happens to hide them when L equals S.",
    ),
    Mistake(
        "Pairing heads with `%`",
        {
            "k_desc.load([b, h // group": "k_desc.load([b, h % (H // group)",
            "v_desc.load([b, h // group": "v_desc.load([b, h % (H // group)",
        },
        "wrong-values",
        "Neighbouring query heads share a key head: 0, 0, 1, 1, not 0, 1, 0, 1. The two agree "
        "with one key head, and with one for every query head.",
    ),
    Mistake(
        "Stopping at the first query's last key",
        {"tl.minimum(S, m + BLOCK_M)": "tl.minimum(S, m + 1)"},
        "wrong-values",
        "The loop serves the whole block of queries, and its last one sees furthest. Square tiles "
        "hide the slip, since one block of keys then covers the diagonal.",
    ),
    Mistake(
        "Starting the maximum at `-inf`",
        {"(BLOCK_M,), LOWEST": '(BLOCK_M,), float("-inf")'},
        "wrong-values",
        "If every score in the first block is `-inf`, the kernel computes `-inf - -inf`, and that "
        "NaN stays in the row however many good keys follow.",
    ),
]

WASTES = [
    Waste(
        "Causal costs as much as full",
        "With `is_causal=True`, nearly half of the scores are hidden. The result is right, but the "
        "profiler counts as many matrix operations as with no mask at all.",
        "Take the program with the first block of queries. How many of its steps change `acc`?",
        "Every program visited every block of keys, and the mask then threw away those past the "
        "diagonal. End the loop at the last key that the program's last query can see.",
        {
            "    last_stop = tl.minimum(S, m + BLOCK_M) if CAUSAL else S"
            "  # no query here sees a key from it on\n": "",
            "range(0, last_stop,": "range(0, S,",
        },
        par={"dot_flops": 1.15},
    ),
]

BENCH = Bench(attention.workloads(), attention.PEERS, reference=attention.wide_reference)

FASTER = Faster(
    [
        Step(
            "Larger tiles",
            {'"BLOCK_M": 64, "BLOCK_N": 32': '"BLOCK_M": 128, "BLOCK_N": 64'},
            "Each key that is loaded serves twice the queries, and the accumulator is rescaled "
            "half as often. Heads of 128 then need more shared memory than a small card has.",
        ),
        Step(
            "Mask only where needed",
            {
                "    last_stop =": (
                    "    first_stop = tl.minimum(S, m + 1) if CAUSAL else S\n    last_stop ="
                ),
                "        scores = tl.where(": (
                    "        if n + BLOCK_N > first_stop:\n            scores = tl.where("
                ),
            },
            "Every query sees the keys before `first_stop`. The condition is one number for the "
            "whole program, so most blocks skip a comparison and a selection for each score.",
        ),
        Step(
            "Powers of two",
            {
                "float(scale or D**-0.5)": "(scale or D**-0.5) * math.log2(math.e)",
                '"ieee") * scale': '"ieee")',
                "tl.max(scores, axis=1))": "tl.max(scores, axis=1) * scale)",
                "tl.exp(scores -": "tl.exp2(scores * scale -",
                "tl.exp(top": "tl.exp2(top",
            },
            "A GPU has an instruction for $2^x$, and $e^x = 2^{x \\log_2 e}$. That factor is free "
            "inside `scale`. Scale the maximum apart, and each score needs just one fused "
            "multiply-add. This is why `scale` must be positive.",
        ),
        Step(
            "Longest rows first",
            {
                "    head, m = pid // tiles, pid % tiles * BLOCK_M\n": (
                    "    heads = tl.num_programs(0) // tiles\n"
                    "    together = tl.minimum(tl.cdiv(2**22 // BLOCK_D, S), heads // group)\n"
                    "    head, tile = tl.swizzle2d("
                    "pid // tiles, pid % tiles, heads, tiles, together * group)\n"
                    "    m = (tiles - 1 - tile) * BLOCK_M\n"
                ),
                "range(0, last_stop, BLOCK_N)": (
                    "range((last_stop - 1) // BLOCK_N * BLOCK_N, -1, -BLOCK_N)"
                ),
            },
            "A causal program's work grows with its row, and a long one that starts late ends "
            "alone. So start at the last rows, and walk back from the diagonal. `tl.swizzle2d` "
            "gives the order of [`matmul_grouped`](matmul_grouped.md), to take together as many "
            "heads as have their keys fit in the L2 cache.",
        ),
    ]
)
