"""How `kv_cache_append` is judged and timed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.families.paging import fixed, shuffled_table
from triton_katas.spec import Array, Bench, Case, Expect, Mistake, Rules, Spec, Tensor, Workload
from triton_katas.spec.inputs import Layout


def reference(
    key: Array, value: Array, key_cache: Array, value_cache: Array,
    block_table: Array, seq_lens: Array,
) -> dict[str, Expect]:  # fmt: skip
    (pages, page_size), keys, values = key_cache.shape[:2], key_cache.copy(), value_cache.copy()
    for b, i in np.ndindex(key.shape[:2]):
        entry, slot = divmod(seq_lens[b] + i, page_size)
        if 0 <= entry < block_table.shape[1] and 0 <= (page := block_table[b, entry]) < pages:
            keys[page, slot], values[page, slot] = key[b, i], value[b, i]
    return {"key_cache": Expect(keys, exact=True), "value_cache": Expect(values, exact=True)}


def operands(
    lengths: Sequence[int],
    L: int = 1,
    heads: tuple[int, int] = (3, 5),
    page_size: int = 4,
    dtype: str = "float32",
    layouts: tuple[Layout, Layout] = ("contiguous", "contiguous"),
    ids: str = "int32",
) -> dict[str, Any]:
    """Return arguments whose table has just room for the L new tokens. `heads` is (H, D)."""
    table, pages = shuffled_table([length + L for length in lengths], page_size)
    new, cache = (len(lengths), L, *heads), (pages, page_size, *heads)
    return {
        "key": Tensor(new, dtype),
        "value": Tensor(new, dtype, "sliced" if "sliced" in layouts else "contiguous"),
        "key_cache": Tensor(cache, dtype, layouts[0]),
        "value_cache": Tensor(cache, dtype, layouts[1]),
        "block_table": fixed(table, ids),
        "seq_lens": fixed(np.array(lengths), ids),
    }


def case(args: dict[str, Any], note: str = "", **options: Any) -> Case:
    (B, L, H, D), cache = args["key"].shape, args["key_cache"]
    views = [] if cache.layout == "contiguous" else [f"{cache.layout} keys"]
    parts = [f"B={B}, L={L}, H={H}, D={D}, pages of {cache.shape[1]}", cache.dtype, *views, note]
    return Case(", ".join(filter(None, parts)), args, **options)


GOOD = operands([5, 0, 3])
HOLES = operands([3, 3], 2) | {"block_table": fixed(np.array([[2, -1], [5, 1]]))}
FIRST = operands([1]) | {"block_table": fixed(np.array([[0]]))}
FULL = operands([6, 6, 6], 2) | {"seq_lens": fixed(np.array([7, -1, 99]))}
FAR = operands([3], 2, (2, 8), dtype="float16", layouts=("far", "far"))

SPEC = Spec(
    reference=reference,
    mutates=("key_cache", "value_cache"),
    tolerance="Every element of both caches must be exact, whether it was written or not.",
    cases=[
        case(operands([0], 1, (1, 1), 1)),
        case(GOOD),
        case(operands([2, 7], 5, page_size=3, ids="int64"), "across pages"),
        case(operands([5, 2], 2, layouts=("sliced", "transposed"))),
        *(case(operands([5], 2, (8, 128), dtype=dtype)) for dtype in ("float16", "bfloat16")),
        case(FIRST, "page 0"),
        case(HOLES, "pages that are not there"),
        case(FULL, "positions outside the table"),
        case(FAR, "a page past 2^31"),
        case(operands([5, 0], 0), advisory=True),
        *common.refusals(GOOD, "value_cache"),
        *common.refusals(GOOD, "seq_lens", ("shape", "dtype")),
        case(operands(range(0, 300, 37), 53, (8, 128), 16, "bfloat16"), gpu_only=True),
    ],
    trace=case(operands([3, 0], 2, (1, 3), 2)),
    rules=Rules(max_launches=1, host_waits=False, uncopied=("key_cache", "value_cache")),
)

MISTAKES = [
    Mistake(
        "One page for all the new tokens",
        {"b * width + n // page_size": "b * width + (n - token % L) // page_size"},
        "race",
        "That holds while decoding one token at a time. A longer run crosses into the next page, "
        "and here it wraps round and overwrites the sequence's own past.",
    ),
    Mistake(
        "Trusting the table",
        {" & (page >= 0) & (page < pages)": ""},
        "out-of-bounds",
        "Servers pad a batch with sequences whose page is −1. A stray load gives one wrong "
        "answer, but a stray store spoils whatever lies there.",
    ),
    Mistake(
        "Running off the table's row",
        {"(n >= 0) & (n < width * page_size)": "n >= 0"},
        "race",
        "The entry after a full row is the first page of the next sequence. One user's token "
        "lands in another's prompt.",
    ),
    Mistake(
        "Counting the token in the kernel",
        {"    slot = ": "    tl.store(lens_ptr + b, n + 1)\n    slot = "},
        "input-changed",
        "The sequence's other programs may not have read the length yet, and every later layer "
        "needs the old one.",
    ),
    Mistake(
        "A 32-bit page number",
        {"other=-1).to(tl.int64)": "other=-1)"},
        "out-of-bounds",
        "A cache is made to fill the GPU, so `page * stride_kp` passes $2^{31}$. It shows only "
        "once the server is busy enough to use the last pages.",
    ),
]


def eager(
    key: Any, value: Any, key_cache: Any, value_cache: Any, block_table: Any, seq_lens: Any
) -> None:
    import torch

    n = seq_lens[:, None] + torch.arange(key.shape[1], device=key.device)
    page, slot = block_table.gather(1, n // key_cache.shape[1]), n % key_cache.shape[1]
    key_cache[page, slot] = key
    value_cache[page, slot] = value


def workload(name: str, lengths: Sequence[int], L: int) -> Workload:
    args = operands(lengths, L, (8, 128), 16, "bfloat16")
    return Workload(f"{name}, {len(lengths)}×{L} tokens", args, 4 * common.nbytes(args["key"]))


BENCH = Bench(
    workloads=[workload("Prompts", [0] * 8, 4096), workload("Decoding", range(1, 513, 2), 1)],
    peers=common.torch_peers(eager),
)
