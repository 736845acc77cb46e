"""What the decoders over a paged cache share: reference, cases and benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.families.attention_math import Head, Narrowed
from triton_katas.spec import (
    Array,
    Bench,
    Case,
    Peer,
    Tensor,
    Workload,
    normal,
)
from triton_katas.spec.inputs import Layout


def sequences(
    query: Any, key_cache: Any, value_cache: Any, block_table: Any, seq_lens: Any, scale: Any = None
) -> Iterator[tuple[int, Narrowed]]:
    """Yield each sequence's number and expected output, one at a time."""
    pages, page_size, H_KV, D = key_cache.shape
    for b, (row, length) in enumerate(zip(block_table[:], seq_lens[:], strict=True)):
        tokens = np.arange(min(length, len(row) * page_size))
        page = row[tokens // page_size]
        live = (page >= 0) & (page < pages)
        where = (page[live], tokens[live] % page_size)
        k, v = (cache[where].swapaxes(0, 1) for cache in (key_cache, value_cache))
        head = Head(query[b].reshape(H_KV, -1, D), k, v, np.array(True), scale or D**-0.5)
        yield b, head.output().reshape(query.shape[1:])


def reference(query: Array, **rest: Any) -> Narrowed:
    """Return the expected output of the whole batch."""
    value, slack, narrowing = np.zeros((3, *query.shape))
    for b, row in sequences(query, **rest):
        value[b], slack[b], narrowing[b] = row.value, row.slack, row.narrowing
    return Narrowed(value, slack, narrowing=narrowing)


def fixed(values: Array, dtype: str = "int32") -> Tensor:
    """Return a tensor that holds these values."""
    return Tensor(values.shape, dtype, fill=lambda rng, shape: np.resize(values, shape))


def shuffled_table(lengths: Sequence[int], page_size: int) -> tuple[Array, int]:
    """Return a table padded with page 0, which no sequence owns, and the number of pages."""
    counts = -(-np.array(lengths, dtype=int) // page_size)
    table = np.zeros((len(lengths), counts.max(initial=0)), dtype=int)
    used = np.arange(table.shape[1]) < counts[:, None]
    table[used] = 1 + np.random.default_rng(0).permutation(counts.sum())
    return table, int(counts.sum()) + 1


def operands(
    lengths: Sequence[int],
    heads: tuple[int, int, int] = (4, 2, 16),
    page_size: int = 4,
    dtype: str = "float32",
    layouts: tuple[Layout, Layout] = ("contiguous", "contiguous"),
    spread: float = 1.0,
) -> dict[str, Any]:
    """Return arguments for `heads` = (H, H_KV, D). Every slot that holds no token holds NaN."""
    (H, H_KV, D), (table, pages) = heads, shuffled_table(lengths, page_size)

    def fill(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        cache = np.full(shape, np.nan)
        for row, length in zip(table, lengths, strict=True):
            page, slot = np.divmod(np.arange(length), page_size)
            cache[row[page], slot] = rng.normal(size=(length, H_KV, D))
        return cache

    keys, values = (Tensor((pages, page_size, H_KV, D), dtype, each, fill) for each in layouts)
    return {
        "query": Tensor((len(lengths), H, D), dtype, fill=normal(spread)),
        "key_cache": keys,
        "value_cache": values,
        "block_table": fixed(table),
        "seq_lens": fixed(np.array(lengths, dtype=int)),
    }


def case(
    lengths: Sequence[int], *sizes: Any, note: str = "", changes: Any = None, **options: Any
) -> Case:
    """Return the case for these lengths. `sizes` go to `operands`, and `options` to `Case`."""
    args = operands(lengths, *sizes) | (changes or {})
    cache = args["key_cache"]
    (_, page_size, H_KV, D), H = cache.shape, args["query"].shape[1]
    parts = [f"lengths {list(lengths)}, H={H}, H_KV={H_KV}, D={D}, pages of {page_size}"]
    parts += [cache.dtype, "" if cache.layout == "contiguous" else f"keys {cache.layout}", note]
    return Case(", ".join(filter(None, parts)), args, **options)


def past_int32() -> Case:
    """Return the case whose pages lie past element 2^31 of the cache."""
    cache, table = Tensor((132_000, 16, 8, 128), "bfloat16"), np.arange(60).reshape(2, 30)
    changes = {"key_cache": cache, "value_cache": cache, "block_table": fixed(131_999 - table * 7)}
    options = {"changes": changes, "slices": sequences, "gpu_only": True, "advisory": True}
    return case([470, 33], *LLAMA, note="a cache past 2^31 elements", **options)


LLAMA = ((32, 8, 128), 16, "bfloat16")
ONE_HEAD = ((1, 1, 16), 4, "float32")
GOOD = operands([5, 3])


def gathered(
    query: Any, key_cache: Any, value_cache: Any, block_table: Any, seq_lens: Any
) -> dict[str, Any]:
    """Return the arguments of `sdpa`, with the pages copied into dense tensors."""
    import torch

    k, v = (cache[block_table].flatten(1, 2).transpose(1, 2) for cache in (key_cache, value_cache))
    mask = torch.arange(k.shape[2], device=k.device) < seq_lens[:, None, None, None]
    return {"query": query, "k": k, "v": v, "mask": mask}


def sdpa(query: Any, k: Any, v: Any, mask: Any) -> Any:
    """Attend over dense keys and values."""
    import torch

    groups = query.unflatten(1, (k.shape[1], -1))  # a group's heads stand in for query positions
    return torch.nn.functional.scaled_dot_product_attention(groups, k, v, mask).flatten(1, 2)


def eager(query: Any, key_cache: Any, value_cache: Any, block_table: Any, seq_lens: Any) -> Any:
    """Decode as plain torch must: gather, then attend."""
    return sdpa(**gathered(query, key_cache, value_cache, block_table, seq_lens))


def unpaged(**args: Any) -> dict[str, Any]:
    """Return the arguments of `sdpa`, with no mask if none is needed."""
    dense = gathered(**args)
    return dense | ({"mask": None} if dense["mask"].all() else {})


def workload(name: str, lengths: Sequence[int]) -> Workload:
    """Return the timed call for these lengths, with Llama 3.1 8B's heads."""
    args = operands(lengths, *LLAMA)
    args |= {cache: replace(args[cache], fill=normal()) for cache in ("key_cache", "value_cache")}
    moved = 2 * sum(lengths) * 8 * 128 * 2 + 2 * common.nbytes(args["query"])
    return Workload(f"{name}, 32 heads on 8, D=128, bfloat16", args, moved)


BENCH = Bench(
    workloads=[
        workload("64 sequences of 64 to 4096 tokens", [64 + i * 37 % 64 * 64 for i in range(64)]),
        workload("32 sequences of 4096", [4096] * 32),
        workload("1 sequence of 131072", [131072]),
    ],
    peers=[*common.torch_peers(eager), Peer("SDPA, not paged", sdpa, setup=unpaged)],
)
