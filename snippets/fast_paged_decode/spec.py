"""How `fast_paged_decode` is judged and timed."""

from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import attention_math, common, models, paging
from triton_katas.families.paging import GOOD, LLAMA, ONE_HEAD, case, fixed
from triton_katas.spec import Case, Contract, Mistake, Rules, Spec, Usage, normal


def with_holes(lengths: list[int]) -> Case:
    table = paging.shuffled_table(lengths, 4)[0]
    table[0, 1:17], table[1, 0] = -1, 10**6
    return case(lengths, note="pages that are not there", changes={"block_table": fixed(table)})


def model_case(model: models.Model) -> Case:
    heads = (model.heads, model.kv_heads, model.head_size)
    return case([1301, 0, 77], heads, 32, "bfloat16", gpu_only=True)


WIDE_INDICES = {"seq_lens": fixed(np.array([99, -1]), "int64"), "scale": 0.7}
TRACKED = {"key_cache": replace(GOOD["key_cache"], requires_grad=True)}

SPEC = Spec(
    reference=paging.reference,
    tolerance=attention_math.TOLERANCE,
    cases=[
        case([1], *ONE_HEAD),
        case([13, 0, 66], (3, 1, 24), 3, "float32", ("sliced", "transposed")),
        case([8, 4], note="told 99 and -1 in int64, scale=0.7", changes=WIDE_INDICES),
        with_holes([75, 3]),
        case([530, 0, 5], *ONE_HEAD, ("contiguous",) * 2, 300.0, launches=("merge_kernel",)),
        case([37], *LLAMA),
        case([20, 5], (2, 2, 64), 16, "float16", ("far", "far")),
        case([0, 0]),
        case([]),
        *common.refusals(GOOD, "key_cache"),
        *common.refusals(GOOD, "block_table"),
        case([3], (1, 1, 257), raises="limit"),
        case([5, 3], note="keys that need a gradient", changes=TRACKED, raises="gradient"),
        *map(model_case, models.MODELS),
        replace(with_holes([1100, 3]), gpu_only=True),
        case([70_009, 700], (2, 2, 64), 16, "float16", gpu_only=True),
        case([700, 33], (32, 1, 256), 256, "float32", gpu_only=True),
        paging.past_int32(),
    ],
    trace=case([7, 3], (2, 1, 4), 2),
    rules=Rules(max_launches=2, tf32=False, host_waits=False, timing=False),
)

MISTAKES = [
    Mistake(
        "An empty sequence left unwritten",
        {"tl.store(parts_ptr + parts[:, None] * D + d, 0.0, row_mask & empty[:, None])": "pass"},
        "unwritten-output",
        "With one split there is no merge to write its zeros.",
    ),
    Mistake(
        "Trusting the table",
        {"(page >= 0) & (page < pages)": "page >= 0"},
        "out-of-bounds",
        "The host never reads the table, so only the kernel can keep a stale entry in bounds.",
    ),
    Mistake(
        "A scale for the wrong base",
        {" * math.log2(math.e)": ""},
        "wrong-values",
        "The kernel raises 2 to the scores, so the scale must carry the change of base.",
    ),
]


def arguments(lengths: list[int], *sizes: Any) -> dict[str, Any]:
    """Leave no NaN in the unused slots, where it would get through torch's mask."""
    args = paging.operands(lengths, *sizes)
    return args | {
        name: replace(args[name], fill=normal()) for name in ("key_cache", "value_cache")
    }


CONTRACT = Contract(
    usages=[
        Usage(
            "short sequences",
            "fast_paged_decode",
            paging.eager,
            lambda length: arguments([length, 3], (4, 2, 32), 16, "bfloat16"),
            inference=True,
        ),
        Usage(
            "a sequence in splits",
            "fast_paged_decode",
            paging.eager,
            lambda length: arguments([520 + length, 9], (2, 1, 16), 8),
            weights=("key_cache", "value_cache"),
            inference=True,
        ),
    ]
)

SMALL = paging.workload("", [100, 7])
BENCH = replace(
    paging.BENCH, workloads=[*paging.BENCH.workloads, models.host_time(SMALL.args, SMALL.moved)]
)
