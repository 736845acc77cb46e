"""How `linear_attention` is judged and timed."""

from typing import Any

import numpy as np

from triton_katas.families import common, plain_attention
from triton_katas.families.attention_math import Narrowed
from triton_katas.families.plain_attention import batches, case
from triton_katas.spec import Array, Bench, Mistake, Rules, Spec, Workload, sum_slack


def reference(query: Array, key: Array, value: Array) -> Narrowed:
    """A chunk may end anywhere, so any score may be rounded, and so may any earlier state."""
    L, D = query.shape[2:]
    scores = np.tril(query @ key.mT)
    sizes = np.tril(abs(query) @ abs(key).mT) @ abs(value)
    squares = scores**2 @ value**2
    state = peak = np.zeros((*query.shape[:2], D, D))
    for t in range(L):
        state = state + key[:, :, t, :, None] * value[:, :, t, None, :]
        peak = np.maximum(peak, state**2)
        squares[:, :, t] += (query[:, :, t, None] ** 2 @ peak)[:, :, 0]
    return Narrowed(scores @ value, sum_slack(sizes, L + D), narrowing=4 * np.sqrt(squares))


def operands(B: int, H: int, L: int, D: int, *options: Any) -> dict[str, Any]:
    return plain_attention.operands((B, H, L, L, D), *options)


SPEC = Spec(
    reference=reference,
    tolerance=(
        r"An output may miss by what a float32 sum needs, $(8 + \sqrt{L + D}) \cdot 2^{-24}$ of "
        "the sum of its terms' sizes. On top of that, each score and each element of the state "
        "may be rounded once to the inputs' dtype, as `tl.dot` needs."
    ),
    cases=[
        case(operands(1, 1, 1, 16)),
        case(operands(1, 1, 5, 16)),
        case(operands(2, 3, 5, 32)),
        case(operands(1, 1, 263, 16)),
        case(operands(1, 2, 9, 16, "float32", "transposed")),
        case(operands(1, 3, 70, 64, "float16")),
        case(operands(1, 2, 131, 128, "bfloat16")),
        case(operands(1, 1, 0, 16), advisory=True),
        *plain_attention.refusals(),
        case(operands(1, 3, 521, 128), gpu_only=True),
        case(operands(1, 2, 2053, 64, "bfloat16"), gpu_only=True),
        case(operands(1, 2, 521, 32, "float16"), gpu_only=True),
        case(operands(32000, 4, 133, 128, "bfloat16"), **batches(reference)),
    ],
    trace=case(operands(1, 2, 7, 16)),
    trace_constants={"BLOCK_L": 4},
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        unchecked=("That the work grows with L, not L².", "That the state is summed in float32."),
    ),
)

UPDATE = '        state = tl.dot(k.T, v, state, input_precision="ieee")\n'
MISTAKES = [
    Mistake(
        "Updating the state before using it",
        {
            f"mask=mask)\n{UPDATE}": "mask=mask)\n",
            "        acc = tl.dot(q, ": f"{UPDATE}        acc = tl.dot(q, ",
        },
        "wrong-values",
        "The state has no mask. Once a chunk is in it, each of that chunk's queries sees the "
        "later keys, and the earlier ones twice.",
    ),
    Mistake(
        "Masking with minus infinity",
        {"scores, 0.0)": 'scores, float("-inf"))'},
        "wrong-values",
        "No exponential follows to turn it into 0. Here a score is the weight itself.",
    ),
    Mistake(
        "Remembering only the last chunk",
        {"tl.dot(k.T, v, state, ": "tl.dot(k.T, v, "},
        "wrong-values",
        "The first two chunks are right, so a test needs three.",
    ),
    Mistake(
        "Reading the first columns of the values",
        {"v_ptr + rows + offs_v[None, :]": "v_ptr + rows + tl.arange(0, BLOCK_V)[None, :]"},
        "wrong-values",
        "Every program of a head then computes the same columns. Up to a head size of 64 there is "
        "only one program, and nothing shows.",
    ),
]


def chunked(query: Any, key: Any, value: Any) -> Any:
    """The same chunks, all at once: it stores every chunk's scores and state."""
    q, k, v = (x.unflatten(2, (-1, 64)) for x in (query, key, value))
    added = (k.mT @ v).float()
    states = (added.cumsum(2) - added).to(q.dtype)
    return ((q @ k.mT).tril() @ v + q @ states).flatten(2, 3)


def workload(B: int, H: int, L: int, D: int) -> Workload:
    args = operands(B, H, L, D, "bfloat16")
    return Workload(f"{B}×{H}×{L}×{D} bfloat16", args, common.nbytes(*args.values(), args["query"]))


BENCH = Bench(
    workloads=[workload(8, 16, 4096, 128), workload(16, 32, 2048, 64), workload(1, 8, 65536, 128)],
    peers=common.torch_peers(chunked),
)
