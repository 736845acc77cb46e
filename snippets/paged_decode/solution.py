# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""One decoding step of attention, over keys and values that lie in scattered pages."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
OPTIONS = {"num_warps": 2, "num_stages": 2}
TILE_BYTES = 8192  # about the size of a block of keys
# A split has at least SPLIT_TOKENS tokens, and splitting stops at about PROGRAMS programs.
SPLIT_TOKENS, MAX_SPLITS, PROGRAMS = 512, 128, 8192
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def paged_decode_kernel(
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
    and the log of its sum of weights to lse, (B, H, splits). q, parts and lse are contiguous.
    BLOCK_G >= GROUP and BLOCK_D >= D.
    """
    scale = tl.cast(scale, tl.float32)  # torch.compile passes a float64
    pid, split, splits = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.num_programs(1)
    b, head = pid // H_KV, pid % H_KV
    length = tl.minimum(tl.maximum(tl.load(lens_ptr + b), 0), capacity).to(tl.int32)
    share = tl.maximum(tl.cdiv(length, splits), SPLIT_TOKENS)
    start, end = split * share, tl.minimum(length, (split + 1) * share)

    g, d = tl.arange(0, BLOCK_G), tl.arange(0, BLOCK_D).to(tl.int64)[None, :]
    rows, row_mask = pid * GROUP + g, (g[:, None] < GROUP) & (d < D)
    q = tl.load(q_ptr + rows[:, None] * D + d, mask=row_mask, other=0.0)
    top = tl.full((BLOCK_G,), LOWEST, dtype=tl.float32)
    total = tl.zeros((BLOCK_G,), dtype=tl.float32)
    acc = tl.zeros((BLOCK_G, BLOCK_D), dtype=tl.float32)
    for first in range(start, end, BLOCK_N):
        n = first + tl.arange(0, BLOCK_N)
        page = tl.load(table_ptr + b * stride_table + n // PAGE, mask=n < end, other=-1)
        live = (page >= 0) & (page < pages)
        page, slot = page.to(tl.int64)[:, None], (n % PAGE).to(tl.int64)[:, None]
        k_ptrs = k_ptr + page * stride_kp + slot * stride_kt + head * stride_kh + d * stride_kd
        v_ptrs = v_ptr + page * stride_vp + slot * stride_vt + head * stride_vh + d * stride_vd
        k = tl.load(k_ptrs, mask=live[:, None] & (d < D), other=0.0)  # (BLOCK_N, BLOCK_D)
        v = tl.load(v_ptrs, mask=live[:, None] & (d < D), other=0.0)
        scores = tl.dot(q, k.T, input_precision="ieee") * scale
        scores = tl.where(live[None, :], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    parts, empty = rows * splits + split, total == 0
    total = tl.where(empty, 1.0, total)
    tl.store(parts_ptr + parts[:, None] * D + d, acc / total[:, None], row_mask & ~empty[:, None])
    tl.store(lse_ptr + parts, tl.where(empty, -float("inf"), top + tl.log(total)), g < GROUP)


@triton.jit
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
    weights = tl.exp(lse - tl.maximum(tl.max(lse), LOWEST))
    out = tl.sum(parts * weights[:, None], axis=0) / tl.maximum(tl.sum(weights), 1.0)
    tl.store(out_ptr + row * D + d, out, mask=d < D)


def paged_decode(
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
    floats, indices = (query, key_cache, value_cache), (block_table, seq_lens)
    shapes = [tuple(x.shape) for x in floats + indices]
    if [len(shape) for shape in shapes] != [3, 4, 4, 2, 1] or shapes[1] != shapes[2]:
        raise ValueError(f"shapes must have 3, 4, 4, 2 and 1 axes, the caches alike, got {shapes}")
    (B, H, D), (pages, PAGE, H_KV, _) = query.shape, key_cache.shape
    if (shapes[1][3], shapes[3][0], shapes[4][0]) != (D, B, B) or 0 in (PAGE, H_KV) or H % H_KV:
        raise ValueError(f"shapes must agree on B and D, and H_KV must divide H, got {shapes}")
    if query.dtype not in DTYPES or any(x.dtype != query.dtype for x in floats):
        raise ValueError(f"the query's and caches' dtypes must match and be one of {DTYPES}")
    if any(x.dtype not in (torch.int32, torch.int64) for x in indices):
        raise ValueError(f"index dtypes must be int32 or int64, got {[x.dtype for x in indices]}")
    if any(x.device != query.device for x in floats + indices):
        raise ValueError(f"devices must match, got {[x.device for x in floats + indices]}")
    if not (query.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {query.device}: use a GPU, or set TRITON_INTERPRET=1")
    if torch.is_grad_enabled() and any(x.requires_grad for x in floats):
        raise ValueError("paged_decode has no gradient: call it under torch.no_grad()")
    GROUP, capacity = H // H_KV, block_table.shape[1] * PAGE
    if D > 256 or GROUP > 32 or max(capacity, B * H) > 2**30:
        limits = "D <= 256, H / H_KV <= 32, and 2**30 for B * H and for a sequence's tokens"
        raise ValueError(f"the shapes {shapes} are past the limits: {limits}")

    out = query.new_empty((B, H, D))
    if out.numel() == 0:
        return out
    # The lengths stay on the GPU, so the grid is sized for the longest sequence the table allows.
    splits = max(1, min(triton.cdiv(capacity, SPLIT_TOKENS), MAX_SPLITS, PROGRAMS // (B * H_KV)))
    parts = query.new_empty((B, H, splits, D), dtype=torch.float32)
    lse = query.new_empty((B, H, splits), dtype=torch.float32)
    query, block_table, seq_lens = (x.contiguous() for x in (query, block_table, seq_lens))
    scale = float(D**-0.5 if scale is None else scale)
    BLOCK_G, BLOCK_D = (max(16, triton.next_power_of_2(size)) for size in (GROUP, D))
    BLOCK_N = min(64, max(16, TILE_BYTES // (BLOCK_D * query.element_size())))
    with torch.cuda.device(query.get_device()):
        paged_decode_kernel[B * H_KV, splits](
            query, key_cache, value_cache, block_table, seq_lens, parts, lse, scale, pages,
            capacity, *key_cache.stride(), *value_cache.stride(), block_table.stride(0),
            H_KV, GROUP, D, PAGE, SPLIT_TOKENS, BLOCK_G, BLOCK_N, BLOCK_D, **OPTIONS,
        )  # fmt: skip
        merge_kernel[(B * H,)](parts, lse, out, splits, D, triton.next_power_of_2(splits), BLOCK_D)
    return out


def run(B: int = 2, H: int = 4, H_KV: int = 2, S: int = 600, D: int = 64) -> bool:
    """Return whether `paged_decode` matches plain attention, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    page_size, width = 16, triton.cdiv(S, 16)
    query = torch.randn(B, H, D, device=device)
    keys = torch.randn(B * width, page_size, H_KV, D, device=device)
    values = torch.randn(B * width, page_size, H_KV, D, device=device)
    table = torch.randperm(B * width, device=device).reshape(B, width)
    lengths = [triton.cdiv(S, 7**b) for b in range(B)]
    out = paged_decode(query, keys, values, table, torch.tensor(lengths, device=device))
    expected = torch.empty_like(query)
    for b, length in enumerate(lengths):
        k, v = (x[table[b]].reshape(-1, H_KV, D)[:length].double() for x in (keys, values))
        scores = query[b].double().reshape(H_KV, -1, D) @ k.permute(1, 2, 0) * D**-0.5
        expected[b] = (torch.softmax(scores, dim=-1) @ v.transpose(0, 1)).reshape(H, D).float()
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-4.
    return torch.allclose(out, expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
