"""How `paged_decode` is judged and timed."""

from dataclasses import replace

import numpy as np

from triton_katas.families import attention_math, common
from triton_katas.families.constants import lowered
from triton_katas.families.paging import (
    BENCH,  # noqa: F401 - a spec must have it
    GOOD,
    LLAMA,
    ONE_HEAD,
    case,
    fixed,
    past_int32,
    reference,
    shuffled_table,
)
from triton_katas.spec import Bug, Faster, Mistake, Rules, Spec, Step

HOLES = shuffled_table([70, 3], 4)[0]
HOLES[0, :16], HOLES[1, 0] = -1, 10**6

SPEC = Spec(
    reference=reference,
    tolerance=attention_math.TOLERANCE,
    cases=[
        case([1], *ONE_HEAD),
        case([11], *ONE_HEAD),
        case([9, 0, 4, 67]),
        case([1100, 5], *ONE_HEAD),
        case([600], *ONE_HEAD, ("contiguous",) * 2, 300.0, note="scores in the hundreds"),
        case([10, 7], (3, 1, 24), 3, note="scale=0.7", changes={"scale": 0.7}),
        case([9, 6], (4, 2, 16), 4, "float32", ("sliced", "transposed")),
        case([70, 17], (2, 2, 64), 16, "float16"),
        case([70], *LLAMA),
        case([70, 3], note="pages that are not there", changes={"block_table": fixed(HOLES)}),
        case([8, 4], note="told 99 and -1", changes={"seq_lens": fixed(np.array([99, -1]))}),
        case([1300], *ONE_HEAD, note="with MAX_SPLITS = 2", call=lowered(MAX_SPLITS=2)),
        case([0, 0], advisory=True),
        case([], advisory=True),
        case([20, 5], (2, 2, 64), 16, "float16", ("far", "far"), advisory=True),
        *common.refusals(GOOD, "value_cache"),
        *common.refusals(GOOD, "seq_lens"),
        case([3], (33, 1, 16), raises="limit", advisory=True),
        case(
            [5, 3],
            note="a query that needs a gradient",
            changes={"query": replace(GOOD["query"], requires_grad=True)},
            raises="gradient",
            advisory=True,
        ),
        case([2053, 1, 0, 512, 513], *LLAMA, gpu_only=True),
        case([70_009, 700], (2, 2, 64), 16, "float16", gpu_only=True),
        case([700, 33], (32, 1, 256), 256, "float16", gpu_only=True),
        past_int32(),
    ],
    trace=case([7, 3], (2, 1, 4), 2),
    trace_constants={"BLOCK_G": 2, "BLOCK_N": 4, "BLOCK_D": 4},
    rules=Rules(max_launches=2, tf32=False),
)

MISTAKES = [
    Mistake(
        "Masking the scores but not the values",
        {
            "mask=n < end, other=-1)": "mask=n // PAGE * PAGE < end, other=-1)",
            "tl.where(live[None, :],": "tl.where((live & (n < end))[None, :],",
        },
        "wrong-values",
        "The last page's spare slots hold whatever was there before. Their weight is 0, but "
        "`0 * NaN` is NaN. A cache made with `torch.zeros` hides it.",
    ),
    Mistake(
        "One page for a whole block",
        {"stride_table + n // PAGE": "stride_table + first // PAGE + 0 * n"},
        "wrong-values",
        "It holds only while a block of tokens is no longer than a page, and lies within one.",
    ),
    Mistake(
        "Averaging the splits",
        {"tl.exp(lse - tl.maximum(tl.max(lse), LOWEST))": "tl.where(lse > LOWEST, 1.0, 0.0)"},
        "wrong-values",
        "A split counts by its share of the softmax, and one strong key can give it nearly all.",
    ),
    Mistake(
        "Dividing by an empty sum",
        {"tl.maximum(tl.sum(weights), 1.0)": "tl.sum(weights)"},
        "wrong-values",
        "Servers pad a batch with sequences of length 0. Their rows become `0 / 0`.",
    ),
    Mistake(
        "Splits of a fixed length",
        {"tl.maximum(tl.cdiv(length, splits), SPLIT_TOKENS)": "SPLIT_TOKENS"},
        "wrong-values",
        "There are at most `MAX_SPLITS` splits, so the end of a long sequence is left out.",
    ),
]

BUGS = [
    Bug(
        "Masking the scores but not the values",
        "NaN since we stopped clearing the cache",
        "To start faster, we now make the cache with `torch.empty` in place of `torch.zeros`. "
        "Since then some requests get NaN, though never one that exactly fills its last page.",
        "A slot past the end of a sequence gets a weight of 0. Is that enough to keep it out?",
    ),
]

FASTER = Faster(
    [
        Step(
            "Powers of two",
            {
                "import torch\n": "import math\n\nimport torch\n",
                "float(D**-0.5 if scale is None else scale)": (
                    "(D**-0.5 if scale is None else scale) * math.log2(math.e)"
                ),
                "tl.exp(scores - new_top[:, None]), tl.exp(": (
                    "tl.exp2(scores - new_top[:, None]), tl.exp2("
                ),
                "tl.log(total)": "tl.log2(total)",
                "tl.exp(lse": "tl.exp2(lse",
            },
            "As in [`flash_attention`](flash_attention.md#going-faster). It saves arithmetic, "
            "and reads the same bytes.",
        ),
    ]
)
