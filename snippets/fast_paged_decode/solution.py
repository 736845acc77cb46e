# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""One decoding step of attention, over keys and values that lie in scattered pages.

`fast_paged_decode` replaces gathering the pages into dense tensors and calling
`scaled_dot_product_attention`. It refuses an input that needs a gradient, float64, a head size
above 256, and more than 32 query heads to a key head.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
INDICES = (torch.int32, torch.int64)
# Small programs, so that many fit on a multiprocessor and one reads while another computes.
TILE_BYTES, WARPS, STAGES = 8192, 2, 2
# Shorter splits keep more of the GPU reading, and leave more parts to write and merge.
SPLIT_TOKENS, MAX_SPLITS, PROGRAMS = 512, 128, 8192


@triton.jit(do_not_specialize=["pages", "capacity", "stride_table"])
def fast_paged_decode_kernel(
    q_ptr, k_ptr, v_ptr, table_ptr, lens_ptr, parts_ptr, lse_ptr, scale, pages, capacity,
    stride_kp, stride_kt, stride_kh, stride_kd, stride_vp, stride_vt, stride_vh, stride_vd,
    stride_table, H_KV: tl.constexpr, GROUP: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr,
    SPLIT_TOKENS: tl.constexpr, BLOCK_G: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Attend from the GROUP query heads of one key head to one split of one sequence.

    The grid is (B * H_KV, splits). A split takes SPLIT_TOKENS tokens, or more if the splits would
    not otherwise cover the sequence.
    q is (B, H_KV * GROUP, D); k and v are (pages, PAGE, H_KV, D); a row of the table lists the
    pages of `capacity` tokens. The split's own attention output goes to parts, (B, H, splits, D),
    and log2 of its sum of weights to lse, (B, H, splits). q, parts and lse are contiguous.
    With one split, parts is the output itself and lse is None. `scale` includes log2(e).
    """
    pid, split, splits = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.num_programs(1)
    b, head = pid // H_KV, pid % H_KV
    length = tl.minimum(tl.maximum(tl.load(lens_ptr + b), 0), capacity).to(tl.int32)
    share = tl.maximum(tl.cdiv(length, splits * BLOCK_N) * BLOCK_N, SPLIT_TOKENS)
    start, end = split * share, tl.minimum(length, (split + 1) * share)

    g, d = tl.arange(0, BLOCK_G), tl.arange(0, BLOCK_D).to(tl.int64)[None, :]
    rows, row_mask = pid * GROUP + g, (g[:, None] < GROUP) & (d < D)
    q = tl.load(q_ptr + rows[:, None] * D + d, mask=row_mask, other=0.0)
    top = tl.full((BLOCK_G,), -3e38, dtype=tl.float32)  # finite, since -inf - -inf is NaN
    total = tl.zeros((BLOCK_G,), dtype=tl.float32)
    acc = tl.zeros((BLOCK_G, BLOCK_D), dtype=tl.float32)
    for first in range(start, end, BLOCK_N):
        n = first + tl.arange(0, BLOCK_N)
        page = tl.load(table_ptr + b * stride_table + n // PAGE, mask=n < end, other=-1)
        live = (page >= 0) & (page < pages)
        page, slot = page.to(tl.int64)[:, None], (n % PAGE).to(tl.int64)[:, None]
        k_ptrs = k_ptr + page * stride_kp + slot * stride_kt + head * stride_kh + d * stride_kd
        v_ptrs = v_ptr + page * stride_vp + slot * stride_vt + head * stride_vh + d * stride_vd
        k = tl.load(k_ptrs, mask=live[:, None] & (d < D), other=0.0).to(
            q.dtype
        )  # (BLOCK_N, BLOCK_D)
        v = tl.load(v_ptrs, mask=live[:, None] & (d < D), other=0.0).to(q.dtype)
        scores = tl.dot(q, k.T, input_precision="ieee") * scale
        scores = tl.where(live[None, :], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        p, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    parts, empty = rows * splits + split, total == 0
    total = tl.where(empty, 1.0, total)
    # Written so, it fits in 128 registers on an H100. With more, fewer programs would run at once.
    tl.store(parts_ptr + parts[:, None] * D + d, acc / total[:, None], row_mask & ~empty[:, None])
    if lse_ptr is None:
        tl.store(parts_ptr + parts[:, None] * D + d, 0.0, row_mask & empty[:, None])
    else:
        tl.store(lse_ptr + parts, tl.where(empty, -float("inf"), top + tl.log2(total)), g < GROUP)


@triton.jit(do_not_specialize=["splits"])
def merge_kernel(
    parts_ptr, lse_ptr, out_ptr, splits, D: tl.constexpr, BLOCK_S: tl.constexpr,
    BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Merge the splits of one query head. The grid is (B * H,), and BLOCK_S >= splits.

    A split with no tokens has an lse of -inf, and its part may be unwritten.
    """
    row, s, d = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK_S), tl.arange(0, BLOCK_D)
    lse = tl.load(lse_ptr + row * splits + s, mask=s < splits, other=-float("inf"))
    used = (lse != -float("inf"))[:, None] & (d < D)
    parts = tl.load(parts_ptr + (row * splits + s[:, None]) * D + d, mask=used, other=0.0)
    weights = tl.exp2(lse - tl.maximum(tl.max(lse), -3e38))
    out = tl.sum(parts * weights[:, None], axis=0) / tl.maximum(tl.sum(weights), 1.0)
    tl.store(out_ptr + row * D + d, out, mask=d < D)


def launch(
    kernel: Any,
    grid: tuple[int, int, int],
    tensors: tuple[Any, ...],
    scalars: tuple[Any, ...],
    warps: int = 4,
    stages: int = 3,
) -> None:
    """Launch `kernel(*tensors, *scalars)`. A repeated call skips most of Triton's host work."""
    device = tensors[0].get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):  # Triton launches on the current GPU, not the tensor's
            return launch(kernel, grid, tensors, scalars, warps, stages)
    pointers = [t if t is None else (t.dtype, t.data_ptr() % 16) for t in tensors]
    key = (kernel.fn, device, warps, stages, scalars, *pointers)
    if kept := KEPT.get(key):
        stream = triton.runtime.driver.active.get_current_stream(device)
        hooks = (None, None, None)  # Proton's, which so sees only the first launch
        kept.run(*grid, stream, kept.function, kept.packed_metadata, *hooks, *tensors, *scalars)
        return
    compiled = kernel[grid](*tensors, *scalars, num_warps=warps, num_stages=stages)
    if isinstance(compiled, triton.compiler.CompiledKernel):  # the interpreter makes none
        if len(KEPT) >= 4096:
            KEPT.clear()
        KEPT[key] = compiled


def opaque(fake: Callable[..., Any], mutates: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Make `torch.compile` call a function as one operator, with outputs shaped like `fake`'s."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        name = f"triton_katas::{function.__name__}"
        operator = torch.library.custom_op(name, function, mutates_args=mutates)
        operator.register_fake(fake)
        return lambda *args: (operator if torch.compiler.is_compiling() else function)(*args)

    return decorate


@functools.lru_cache(maxsize=4096)
def plan(
    B: int, H_KV: int, GROUP: int, D: int, capacity: int, itemsize: int
) -> tuple[int, int, int, int, int]:
    """Return the number of splits, then BLOCK_S, BLOCK_G, BLOCK_N and BLOCK_D."""
    # The lengths stay on the GPU, so the grid is sized for the longest sequence the table allows.
    splits = max(1, min(triton.cdiv(capacity, SPLIT_TOKENS), MAX_SPLITS, PROGRAMS // (B * H_KV)))
    BLOCK_G, BLOCK_D = (max(16, triton.next_power_of_2(size)) for size in (GROUP, D))
    BLOCK_N = min(64, max(16, TILE_BYTES // (BLOCK_D * itemsize)))
    return splits, triton.next_power_of_2(splits), BLOCK_G, BLOCK_N, BLOCK_D


@opaque(lambda query, *_: query.new_empty(query.shape))
def paged_decode_forward(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, table: torch.Tensor,
    lengths: torch.Tensor, scale: float | None,
) -> torch.Tensor:  # fmt: skip
    """Attend in the dtype of the query. The inputs have been checked."""
    (B, H, D), (pages, PAGE, H_KV, _) = query.shape, keys.shape
    GROUP, width = H // H_KV, table.shape[1]
    if D > 256 or GROUP > 32 or max(width * PAGE, B * H) > 2**30:
        limits = "D <= 256, H / H_KV <= 32, and 2**30 for B * H and for a sequence's tokens"
        got = f"{B=}, {H=}, {H_KV=}, {D=} and {width * PAGE} tokens"
        raise ValueError(f"{got} are past the limits: {limits}")
    out = query.new_empty((B, H, D))
    if B * H * D == 0:
        return out
    splits, BLOCK_S, *blocks = plan(B, H_KV, GROUP, D, width * PAGE, keys.element_size())
    parts, lse = out, None
    if splits > 1:
        parts = query.new_empty((B, H, splits, D), dtype=torch.float32)
        lse = parts.new_empty((B, H, splits))
    tensors = (query.contiguous(), keys, values, table.contiguous(), lengths.contiguous())
    scale = (D**-0.5 if scale is None else scale) * math.log2(math.e)
    scalars = (scale, pages, width * PAGE, *keys.stride(), *values.stride(), width)
    scalars += (H_KV, GROUP, D, PAGE, SPLIT_TOKENS, *blocks)
    grid = (B * H_KV, splits, 1)
    launch(fast_paged_decode_kernel, grid, (*tensors, parts, lse), scalars, WARPS, STAGES)
    if splits > 1:
        launch(merge_kernel, (B * H, 1, 1), (parts, lse, out), (splits, D, BLOCK_S, blocks[2]))
    return out


def fast_paged_decode(
    query: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    block_table: torch.Tensor,
    seq_lens: torch.Tensor,
    scale: float | None = None,
) -> torch.Tensor:
    """Return each sequence's attention output for one new token, shape (B, H, D).

    `query` is (B, H, D) and the caches are (pages, page size, H_KV, D). Sequence `b` has
    `seq_lens[b]` tokens, on the pages that `block_table[b]` lists in order. Tokens whose page is
    not in the cache, such as -1, are skipped. `scale` defaults to 1 / sqrt(D).
    """
    tensors, cache = (query, key_cache, value_cache, block_table, seq_lens), key_cache.shape
    if (query.ndim, len(cache), block_table.ndim) != (3, 4, 2) or value_cache.shape != cache:
        got = [tuple(x.shape) for x in tensors]
        raise ValueError(f"shapes must have 3, 4, 4, 2 and 1 axes, the caches alike, got {got}")
    (B, H, D), (_, PAGE, H_KV, _) = query.shape, cache
    agree = cache[3] == D and block_table.shape[0] == B and seq_lens.shape == (B,)
    if not agree or PAGE == 0 or H_KV == 0 or H % H_KV != 0:
        got = [tuple(x.shape) for x in tensors]
        raise ValueError(f"shapes must agree on B and D, and H_KV must divide H, got {got}")
    device, on_gpu = query.device, query.is_cuda
    if (
        not key_cache.device
        == value_cache.device
        == block_table.device
        == seq_lens.device
        == device
    ):
        raise ValueError(f"devices must match, got {[x.device for x in tensors]}")
    if not (on_gpu or INTERPRETED):
        raise ValueError(f"the device is {device}: use a GPU, or set TRITON_INTERPRET=1")
    kind, dtype = "cuda" if on_gpu else "cpu", key_cache.dtype
    autocast = torch.is_autocast_enabled(kind)
    allowed = DTYPES if autocast else (dtype,)
    if dtype not in DTYPES or value_cache.dtype != dtype or query.dtype not in allowed:
        got = [x.dtype for x in tensors[:3]]
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {got}")
    if block_table.dtype not in INDICES or seq_lens.dtype not in INDICES:
        raise ValueError(f"index dtypes must be in {INDICES}, got {[x.dtype for x in tensors[3:]]}")
    tracked = query.requires_grad or key_cache.requires_grad or value_cache.requires_grad
    if tracked and torch.is_grad_enabled():
        raise ValueError("fast_paged_decode has no gradient: call it under torch.no_grad()")
    if autocast:  # the kernel converts the blocks that it reads, so the caches are never copied
        query = query.to(torch.get_autocast_dtype(kind))
    return paged_decode_forward(query, *tensors[1:], None if scale is None else float(scale))


def run(B: int = 2, H: int = 4, H_KV: int = 2, S: int = 600, D: int = 64) -> bool:
    """Return whether `fast_paged_decode` matches plain attention, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    page_size, width = 16, triton.cdiv(S, 16)
    query = torch.randn(B, H, D, device=device)
    keys = torch.randn(B * width, page_size, H_KV, D, device=device)
    values = torch.randn(B * width, page_size, H_KV, D, device=device)
    table = torch.randperm(B * width, device=device).reshape(B, width)
    lengths = [triton.cdiv(S, 7**b) for b in range(B)]
    out = fast_paged_decode(query, keys, values, table, torch.tensor(lengths, device=device))
    expected = torch.empty_like(query)
    for b, length in enumerate(lengths):
        k, v = (x[table[b]].reshape(-1, H_KV, D)[:length].double() for x in (keys, values))
        scores = query[b].double().reshape(H_KV, -1, D) @ k.permute(1, 2, 0) * D**-0.5
        expected[b] = (torch.softmax(scores, dim=-1) @ v.transpose(0, 1)).reshape(H, D).float()
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-4.
    return torch.allclose(out, expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
