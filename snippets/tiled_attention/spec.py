"""How `tiled_attention` is judged and timed."""

from typing import Any

from triton_katas.families import attention, attention_math, plain_attention
from triton_katas.families.plain_attention import LARGE, LOW, Sizes, batches, case, operands
from triton_katas.spec import Bench, Mistake, Rules, Spec, Workload

SPEC = Spec(
    reference=attention.output,
    tolerance=attention_math.TOLERANCE,
    cases=[
        case(operands((1, 1, 1, 1, 16))),
        case(operands((1, 1, 3, 5, 16))),
        case(operands((2, 2, 3, 5, 32))),
        case(operands((1, 1, 5, 131, 16))),
        case(operands((1, 1, 133, 7, 16))),
        case(operands((1, 1, 7, 131, 16), fills=LARGE), "scores in the thousands"),
        case(operands((1, 1, 7, 19, 16), fills=LOW), "every score under -100"),
        case(operands((1, 2, 9, 11, 16), layout="transposed")),
        case(operands((1, 3, 37, 70, 64), "float16")),
        case(operands((1, 1, 131, 131, 128), "bfloat16")),
        case(operands((1, 1, 0, 3, 16)), advisory=True),
        case(operands((1, 1, 3, 0, 16)), advisory=True),
        *plain_attention.refusals(),
        case(operands((256, 256, 0, 0, 16)), raises="limit", advisory=True),
        case(operands((2, 3, 257, 521, 128)), gpu_only=True),
        case(operands((1, 2, 521, 4099, 64), "float16"), gpu_only=True),
        case(operands((2000, 32, 263, 263, 128), "bfloat16"), **batches(attention.output)),
    ],
    trace=case(operands((1, 1, 7, 10, 16))),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4},
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        unchecked=("That both products use `tl.dot`.", "That no block grows with L or S."),
    ),
)

MISTAKES = [
    Mistake(
        "Correcting only the sum of weights",
        {"acc * shrink[:, None]": "acc"},
        "wrong-values",
        "The accumulator was measured against the old maximum too. Left as it is, it gives early "
        "keys more than their share.",
    ),
    Mistake(
        "Taking each block's own maximum",
        {"tl.maximum(top, tl.max(scores, axis=1))": "tl.max(scores, axis=1)"},
        "wrong-values",
        "On paper any shift will do, and random inputs pass. But when a block's scores are far "
        "below the last one's, `shrink` is far above 1, and overflows.",
    ),
    Mistake(
        "Starting the maximum at zero",
        {"tl.full((BLOCK_M,), LOWEST, dtype": "tl.full((BLOCK_M,), 0.0, dtype"},
        "wrong-values",
        "If all of a query's scores are very negative, every weight rounds to 0, and the output is "
        "0 / 0.",
    ),
    Mistake(
        "Looping as far as the queries go",
        {"range(0, S, BLOCK_N)": "range(0, L, BLOCK_N)"},
        "wrong-values",
        "In self-attention the lengths are equal. With few queries and many keys, the later keys "
        "are never read.",
    ),
]


def wide_reference(query: Any, key: Any, value: Any) -> Any:
    """Check the timed outputs without the float32 scores, which would take gigabytes."""
    return attention.wide_reference(query, key, value, is_causal=False)


def workload(sizes: Sizes) -> Workload:
    B, H, L, S, D = sizes
    name = f"{B}×{H}×{L}×{D} bfloat16" + f", {S} keys" * (S != L)
    return plain_attention.workload(name, operands(sizes, "bfloat16"), B * H * L * S)


BENCH = Bench(
    workloads=[
        workload((4, 16, 4096, 4096, 128)),
        workload((64, 12, 512, 512, 64)),
        workload((16, 10, 4096, 77, 64)),
    ],
    peers=plain_attention.PEERS,
    reference=wide_reference,
)
