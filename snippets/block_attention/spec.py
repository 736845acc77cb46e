"""How `block_attention` is judged and timed."""

from triton_katas.families import attention, attention_math, plain_attention
from triton_katas.families.plain_attention import LARGE, LOW, Sizes, batches, case, operands
from triton_katas.spec import Bench, Mistake, Rules, Spec, Workload

SPEC = Spec(
    reference=attention.output,
    tolerance=attention_math.TOLERANCE,
    cases=[
        case(operands((1, 1, 1, 1, 16))),
        case(operands((1, 1, 3, 5, 16))),
        case(operands((1, 1, 5, 5, 16), is_causal=True)),
        case(operands((2, 3, 5, 19, 32))),
        case(operands((1, 2, 19, 5, 16), is_causal=True)),
        case(operands((1, 1, 5, 19, 16), is_causal=True)),
        case(operands((1, 1, 7, 13, 16), fills=LARGE), "scores in the thousands"),
        case(operands((1, 1, 7, 13, 16), fills=LOW), "every score under -100"),
        case(operands((1, 2, 9, 11, 16), layout="transposed")),
        case(operands((1, 3, 49, 49, 64), "float16")),
        case(operands((1, 3, 64, 64, 128), "bfloat16", is_causal=True)),
        case(operands((1, 1, 0, 3, 16)), advisory=True),
        case(operands((1, 1, 3, 0, 16)), advisory=True),
        *plain_attention.refusals(),
        case(operands((1, 1, 3, 65, 16)), raises="limit", advisory=True),
        case(operands((5, 7, 61, 64, 128)), gpu_only=True),
        case(operands((9000, 32, 61, 61, 128), "bfloat16"), **batches(attention.output)),
    ],
    trace=case(operands((1, 2, 3, 5, 16))),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 8},
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        unchecked=("That both products use `tl.dot`.",),
    ),
)

MISTAKES = [
    Mistake(
        "Trusting the load's zeros",
        {'    scores = tl.where(offs_n[None, :] < S, scores, float("-inf"))\n': ""},
        "wrong-values",
        "A key of zeros scores 0, so each spare lane takes a share of the softmax, and the output "
        "shrinks. The causal mask happens to hide those lanes when L equals S.",
    ),
    Mistake(
        "Hiding the future with zeros",
        {'offs_m[:, None], scores, float("-inf"))': "offs_m[:, None], scores, 0.0)"},
        "wrong-values",
        "The mask comes before the exponential, and $e^0$ is 1. Every query still reads the values "
        "of later tokens.",
    ),
    Mistake(
        "Not subtracting the maximum",
        {"scores - tl.max(scores, axis=1)[:, None]": "scores"},
        "wrong-values",
        "Random inputs score near 0, where nothing goes wrong. A score of 89 overflows float32, "
        "and one of 12 overflows the weights in float16.",
    ),
    Mistake(
        "Finding the keys with the queries' length",
        {"(head * S + offs_n": "(head * L + offs_n"},
        "wrong-values",
        "The first head starts at 0 either way, and in self-attention the two lengths are equal. "
        "It takes cross-attention with several heads to show.",
    ),
]


def workload(sizes: Sizes, is_causal: bool = False) -> Workload:
    B, H, L, S, D = sizes
    name = f"{B}×{H}×{L}×{D} bfloat16" + ", causal" * is_causal
    args = operands(sizes, "bfloat16", is_causal=is_causal)
    return plain_attention.workload(name, args, B * H * L * S // (2 if is_causal else 1))


BENCH = Bench(
    workloads=[
        workload((1024, 12, 50, 50, 64)),
        workload((8192, 3, 49, 49, 32)),
        workload((256, 32, 64, 64, 128), is_causal=True),
    ],
    peers=plain_attention.PEERS,
)
