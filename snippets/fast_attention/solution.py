# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_attention` replaces `torch.nn.functional.scaled_dot_product_attention`, in both passes.

It refuses dropout, float64, heads wider than 256 and a second derivative.

The first kernels are plain Triton, for any input and GPU. The last is Gluon, for large float16 and
bfloat16 inputs with no `attn_mask`, on an H100 or H200 under Triton 3.6 or 3.7.

In the kernels, q is (B, H, L, D), k is (B, H / group, S, D), v is (B, H / group, S, E) and the
mask is (B, H, L, S). A tensor comes as a pointer with its strides, or as a descriptor with None.
`scale_2` is the scale times log2(e), for `tl.exp2`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
SIZES = ["H", "L", "S", "group"]  # not specialised on, so that one binary serves every length
LOG2_E = math.log2(math.e)
LOWEST = tl.constexpr(torch.finfo(torch.float32).min)
# The modes of arithmetic, from the quickest to the most accurate.
FUSED = tl.constexpr(0)  # one multiply-add scales a score, shifts it and turns it to base 2
PLAIN = tl.constexpr(1)  # step by step, as an additive mask, a scale under 0 or float32 needs
SHORT = tl.constexpr(2)  # a row's keys are one tile, so there is time to make up for rounding
# Where the Hopper kernel's count of tiles starts. Its last draw clears it, and no arithmetic makes
# the upper half, a signalling NaN. So new memory needs no launch to zero it.
COUNTING = tl.constexpr(0x7FA5C3E1_1F9B4D27)

# Gluon changes from release to release, and has no interpreter. These are the ones that we ran.
GLUON = triton.__version__.startswith(("3.6.", "3.7.")) and not INTERPRETED
if GLUON:
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl
    from triton.experimental.gluon.language.nvidia import hopper
    from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
    from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as CheckedDescriptor

    class GluonDescriptor(CheckedDescriptor):
        def __post_init__(self) -> None:
            """Skip the checks, which cost the host microseconds. `aligned` has made them."""

else:
    gluon = triton  # the Gluon kernel is then defined, and never launched


@triton.constexpr_function
def piece(width):
    """Return a tile's columns. They are a power of two, so a head of 96 is three tiles of 32."""
    whole = max(16, 1 << (width - 1).bit_length())
    return whole // 4 if whole >= 128 and width <= whole // 4 * 3 else whole


@triton.jit
def zeros(ROWS: tl.constexpr, WIDTH: tl.constexpr):
    tiles = ()
    for _ in tl.static_range(0, WIDTH, piece(WIDTH)):
        tiles += (tl.zeros((ROWS, piece(WIDTH)), tl.float32),)
    return tiles


@triton.jit
def locate(x, strides, b, h, row, col, length, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """Return the pointers of the tile that starts at x[b, h, row, col], and which are inside x."""
    rows, cols = tl.arange(0, ROWS)[:, None], col + tl.arange(0, piece(WIDTH))[None, :]
    if WIDTH % 16 == 8:  # `aligned` saw to this, and Triton notices only multiples of 16
        strides = (strides[0] // 8 * 8, strides[1] // 8 * 8, strides[2] // 8 * 8, 1)
    x += tl.cast(b, tl.int64) * strides[0] + tl.cast(h, tl.int64) * strides[1]
    x += tl.cast(row, tl.int64) * strides[2]
    x += rows.to(tl.int64) * strides[2] + cols.to(tl.int64) * strides[3]
    return x, (rows < length - row) & (cols < WIDTH)


@triton.jit
def load(x, strides, b, h, row, length, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """Return ROWS rows of one head as a tuple of tiles, with zeros past either end."""
    tiles = ()
    for col in tl.static_range(0, WIDTH, piece(WIDTH)):
        if strides is None:
            tiles += (x.load([b, h, row, col]).reshape(ROWS, piece(WIDTH)),)
        else:
            at, inside = locate(x, strides, b, h, row, col, length, ROWS, WIDTH)
            tiles += (tl.load(at, inside, other=0.0),)
    return tiles


@triton.jit
def store(x, strides, b, h, row, length, tiles, factor, WIDTH: tl.constexpr):
    """Store a tuple of tiles, times `factor`, as far as they are inside x."""
    for i in tl.static_range(len(tiles)):
        tile, col = tiles[i] * factor, i * piece(WIDTH)
        if strides is None:
            x.store([b, h, row, col], tile.to(x.dtype).reshape(x.block_shape))
        else:
            at, inside = locate(x, strides, b, h, row, col, length, tile.shape[0], WIDTH)
            tl.store(at, tile, inside)


@triton.jit
def inner(a, b, WIDE: tl.constexpr = False):
    """Return a @ b.T, for two tuples of tiles. WIDE takes float32 to float64, where that fits."""
    total = None
    for i in tl.static_range(len(a)):
        if WIDE and a[i].dtype == tl.float32 and len(a) * a[i].shape[1] <= 128:
            x, y = a[i].to(tl.float64), b[i].to(tl.float64)
            total = tl.dot(x, y.T, total, input_precision="ieee", out_dtype=tl.float64)
        else:
            total = tl.dot(a[i], b[i].T, total, input_precision="ieee")
    return total


@triton.jit
def mix(weights, x, acc, MODE: tl.constexpr, shrink=1.0):
    """Return weights @ x + acc * shrink, where x and acc are tuples of tiles."""
    tiles, narrow = (), weights.to(x[0].dtype)
    for i in tl.static_range(len(x)):
        tile = tl.dot(narrow, x[i], acc[i] * shrink, input_precision="ieee")
        if MODE == SHORT and narrow.dtype != tl.float32:  # add what the rounding lost
            lost = tl.dot((weights - narrow.to(tl.float32)).to(narrow.dtype), x[i])
            tile += tl.where(tl.abs(lost) < float("inf"), lost, 0.0)
        tiles += (tile,)
    return tiles


@triton.jit
def hide(x, rows, cols, S, fill, CAUSAL: tl.constexpr):
    """Return x with `fill` for the keys past the end, and past the diagonal if CAUSAL."""
    return tl.where(cols <= (tl.minimum(rows, S - 1) if CAUSAL else S - 1), x, fill)


@triton.jit
def score(
    x, y, scale, mask, steps, b, h, rows, cols, L, S, CAUSAL: tl.constexpr, MODE: tl.constexpr
):
    """Return x @ y.T under the caller's mask, and scaled unless the mode is FUSED.

    `steps` are the mask's strides, with None for rows that are all alike. Then comes S again,
    which Triton may specialise on there, to make the mask's loads wide.
    """
    if mask is not None:  # loaded after the product, it would impose its layout on the softmax
        at = mask + tl.cast(b, tl.int64) * steps[0] + tl.cast(h, tl.int64) * steps[1]
        at, inside = at + cols.to(tl.int64) * steps[3], cols < steps[4]
        if steps[2] is not None:
            at, inside = at + rows.to(tl.int64) * steps[2], inside & (rows < L)
        bias = tl.load(at, inside, other=0)
    scores = inner(x, y) if MODE == FUSED else inner(x, y, MODE == SHORT) * scale
    if mask is not None:
        if mask.dtype.element_ty == tl.int1:
            scores = tl.where(bias, scores, -float("inf"))
        else:
            scores += bias.to(tl.float32)
    if MODE == SHORT:  # the softmax ignores a shift, and float32 holds small scores better
        scores = hide(scores, rows, cols, S, -float("inf"), CAUSAL)
        scores -= tl.maximum(tl.max(scores, 1 if cols.shape[0] == 1 else 0, keep_dims=True), LOWEST)
    return scores.to(tl.float32)


@triton.jit
def place(H, L, S, group, D: tl.constexpr, BLOCK_M: tl.constexpr):
    """Return the batch, head and first row of this program's queries.

    As many heads run together as have 2**22 elements of keys, which the L2 cache holds. Their last
    rows start first, since under a causal mask those take longest.
    """
    pid, tiles = tl.program_id(0), tl.cdiv(L, BLOCK_M)
    heads = tl.num_programs(0) // tiles
    together = tl.minimum(tl.cdiv(2**22 // D, S), heads // group) * group
    head, tile = tl.swizzle2d(pid // tiles, pid % tiles, heads, tiles, together)
    return head // H, head % H, (tiles - 1 - tile) * BLOCK_M


@triton.jit(do_not_specialize=[*SIZES, "span"])
def fast_attention_kernel(
    q_in, out, k_in, v_in, mask, stats_ptr, q_strides, out_strides, k_strides, v_strides,
    span, mask_strides, scale, scale_2, H, L, S, group, D: tl.constexpr, E: tl.constexpr,
    CAUSAL: tl.constexpr, MODE: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head. stats, (B, H, L, 2), gets their maxima and sums.

    With `span`, axis 1 of the grid splits the keys into parts of that many blocks, and each part
    has batches of its own in out and stats.
    """
    b, h, m = place(H, L, S, group, D, BLOCK_M)
    q = load(q_in, q_strides, b, h, m, L, BLOCK_M, D)
    whole = tl.minimum(S, m + 1) if CAUSAL else S  # every row sees the keys before this one
    start, stop, out_b = 0, tl.minimum(S, m + BLOCK_M) if CAUSAL else S, b
    if span is not None:
        start = tl.program_id(1) * span
        stop = tl.minimum(stop, (start + span) * BLOCK_N)
        out_b += tl.program_id(1) * (tl.num_programs(0) // (H * tl.cdiv(L, BLOCK_M)))

    top = tl.full((BLOCK_M,), LOWEST, tl.float32)  # finite, since -inf - -inf is NaN
    total, acc = tl.zeros((BLOCK_M,), tl.float32), zeros(BLOCK_M, E)
    for block in range((stop - 1) // BLOCK_N, start - 1, -1):
        n = block * BLOCK_N
        rows, cols = m + tl.arange(0, BLOCK_M)[:, None], n + tl.arange(0, BLOCK_N)[None, :]
        k = load(k_in, k_strides, b, h // group, n, S, BLOCK_N, D)
        scores = score(q, k, scale, mask, mask_strides, b, h, rows, cols, L, S, CAUSAL, MODE)
        if n + BLOCK_N > whole:
            scores = hide(scores, rows, cols, S, -float("inf"), CAUSAL)
        if MODE != FUSED:
            new_top = tl.maximum(top, tl.max(scores, axis=1))
            p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        else:
            new_top = tl.maximum(top, tl.max(scores, axis=1) * scale_2)
            p = tl.exp2(scores * scale_2 - new_top[:, None])
            shrink = tl.exp2(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        v = load(v_in, v_strides, b, h // group, n, S, BLOCK_N, E)
        acc = mix(p, v, acc, MODE, shrink[:, None])

    if stats_ptr is not None:
        row = m + tl.arange(0, BLOCK_M)
        stats_ptr += 2 * ((out_b * H + h).to(tl.int64) * L + row)
        tl.store(stats_ptr, top, row < L)
        tl.store(stats_ptr + 1, total, row < L)
    total = tl.where(total == 0, 1.0, total)  # a row that sees no key gives zeros
    store(out, out_strides, out_b, h, m, L, acc, (1 / total)[:, None], E)


@triton.jit(do_not_specialize=["H", "L", "splits"])
def merge_kernel(
    parts_ptr, stats_ptr, out_ptr, strides, H, L, splits,
    E: tl.constexpr, BLOCK_E: tl.constexpr, MAX_SPLITS: tl.constexpr,
):  # fmt: skip
    """Average one row's parts, each weighted by its share of the softmax."""
    row = tl.program_id(0).to(tl.int64)
    split, cols = tl.arange(0, MAX_SPLITS), tl.arange(0, BLOCK_E)
    at, real = split * tl.num_programs(0) + row, split < splits
    top = tl.load(stats_ptr + 2 * at, real, other=LOWEST)
    share = tl.load(stats_ptr + 2 * at + 1, real, other=0.0) * tl.exp(top - tl.max(top))
    parts = tl.load(parts_ptr + at[:, None] * E + cols, real[:, None] & (cols < E), other=0.0)
    total = tl.sum(share)
    out = tl.sum(parts * share[:, None], axis=0) / tl.where(total == 0, 1.0, total)
    out_ptr += row // L // H * strides[0] + row // L % H * strides[1] + row % L * strides[2]
    tl.store(out_ptr + cols, out, cols < E)


@triton.jit(do_not_specialize=SIZES)
def query_gradient_kernel(
    q_in, out_in, dout_in, dq_out, k_in, v_in, mask, dmask_ptr, stats_ptr, notes_ptr,
    q_strides, out_strides, dout_strides, dq_strides, k_strides, v_strides,
    mask_strides, scale, scale_2, H, L, S, group, D: tl.constexpr, E: tl.constexpr,
    CAUSAL: tl.constexpr, MODE: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of dq and dmask, if wanted, and the notes that the next kernel needs.

    Those are three numbers a row, as (B * H * 3, L rounded up to 4): the sum of dout * out, what
    to subtract from a score, and unless FUSED, what to multiply a weight by.
    """
    b, h, m = place(H, L, S, group, D, BLOCK_M)
    row, head = m + tl.arange(0, BLOCK_M), (b * H + h).to(tl.int64)
    out = load(out_in, out_strides, b, h, m, L, BLOCK_M, E)
    dout = load(dout_in, dout_strides, b, h, m, L, BLOCK_M, E)
    delta = tl.zeros((BLOCK_M,), tl.float32)
    for i in tl.static_range(len(out)):
        delta += tl.sum(dout[i].to(tl.float32) * out[i].to(tl.float32), axis=1)
    top = tl.load(stats_ptr + 2 * (head * L + row), row < L, other=0.0)
    total = tl.load(stats_ptr + 2 * (head * L + row) + 1, row < L, other=0.0)
    total = tl.where(total == 0, 1.0, total)
    notes = (delta, top, 1 / total) if MODE != FUSED else (delta, top + tl.log2(total))
    for i in tl.static_range(len(notes)):
        tl.store(notes_ptr + (head * 3 + i) * (tl.cdiv(L, 4) * 4) + row, notes[i], row < L)

    if dq_out is not None:
        q, dq = load(q_in, q_strides, b, h, m, L, BLOCK_M, D), zeros(BLOCK_M, D)
        whole = tl.minimum(S, m + 1) if CAUSAL else S
        stop = tl.minimum(S, m + BLOCK_M) if CAUSAL else S
        for block in range((stop - 1) // BLOCK_N, -1, -1):
            n = block * BLOCK_N
            rows, cols = m + tl.arange(0, BLOCK_M)[:, None], n + tl.arange(0, BLOCK_N)[None, :]
            k = load(k_in, k_strides, b, h // group, n, S, BLOCK_N, D)
            v = load(v_in, v_strides, b, h // group, n, S, BLOCK_N, E)
            scores = score(q, k, scale, mask, mask_strides, b, h, rows, cols, L, S, CAUSAL, MODE)
            if MODE != FUSED:
                p = tl.exp(scores - notes[1][:, None]) * notes[2][:, None]
            else:
                p = tl.exp2(scores * scale_2 - notes[1][:, None])
            if n + BLOCK_N > whole:
                p = hide(p, rows, cols, S, 0.0, CAUSAL)
            ds = p * (inner(dout, v) - delta[:, None])
            if MODE == SHORT:  # a row sums to zero, but for the rounding of out
                ds -= p * tl.sum(ds, axis=1, keep_dims=True)
            if dmask_ptr is not None:
                at = dmask_ptr + (head * L + rows) * S + cols
                tl.store(at, ds, (rows < L) & (cols < S))
            dq = mix(ds, k, dq, MODE)
        store(dq_out, dq_strides, b, h, m, L, dq, scale, D)


@triton.jit
def note(notes, line, m, L, BLOCK_M: tl.constexpr, DESCRIBED: tl.constexpr):
    """Return BLOCK_M numbers of one line of the notes, as a row."""
    if DESCRIBED:
        values = notes.load([line, m]).reshape(BLOCK_M)
    else:
        rows = m + tl.arange(0, BLOCK_M)
        values = tl.load(notes + line.to(tl.int64) * (tl.cdiv(L, 4) * 4) + rows, rows < L, 0.0)
    return values[None, :]


@triton.jit(do_not_specialize=[*SIZES, "heads"])
def key_gradient_kernel(
    q_in, dout_in, k_in, v_in, dk_out, dv_out, mask, notes,
    q_strides, dout_strides, k_strides, v_strides, dk_strides, dv_strides,
    heads, mask_strides, scale, scale_2, H, L, S, group, D: tl.constexpr, E: tl.constexpr,
    CAUSAL: tl.constexpr, MODE: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_N rows of dk and dv, if wanted, summed over `heads` heads of one group.

    The scores are transposed, (BLOCK_N, BLOCK_M), so that they feed tl.dot from registers.
    """
    pid, tiles = tl.program_id(0), tl.cdiv(S, BLOCK_N)
    index, tile = tl.swizzle2d(pid // tiles, pid % tiles, tl.num_programs(0) // tiles, tiles, 16)
    b, first, n = index * heads // H, index * heads % H, tile * BLOCK_N
    cols = n + tl.arange(0, BLOCK_N)[:, None]
    k = load(k_in, k_strides, b, first // group, n, S, BLOCK_N, D)
    if dk_out is not None:
        v = load(v_in, v_strides, b, first // group, n, S, BLOCK_N, E)

    dk, dv = zeros(BLOCK_N, D), zeros(BLOCK_N, E)
    for h in range(first, first + heads):
        for m in range(n // BLOCK_M * BLOCK_M if CAUSAL else 0, L, BLOCK_M):
            rows, line = m + tl.arange(0, BLOCK_M)[None, :], (b * H + h) * 3
            q = load(q_in, q_strides, b, h, m, L, BLOCK_M, D)
            dout = load(dout_in, dout_strides, b, h, m, L, BLOCK_M, E)
            top = note(notes, line + 1, m, L, BLOCK_M, q_strides is None)
            delta = note(notes, line, m, L, BLOCK_M, q_strides is None)
            scores = score(k, q, scale, mask, mask_strides, b, h, rows, cols, L, S, CAUSAL, MODE)
            if MODE != FUSED:
                p = tl.exp(scores - top) * note(notes, line + 2, m, L, BLOCK_M, q_strides is None)
            else:
                p = tl.exp2(scores * scale_2 - top)
            if mask is not None and mask_strides[2] is None:  # it reaches queries past L too
                p = tl.where(rows < L, p, 0.0)
            # Queries past L have a dout of zero, and keys past S spoil only their own rows.
            if CAUSAL and m < n + BLOCK_N:
                p = tl.where(cols <= rows, p, 0.0)
            if dk_out is not None:
                ds = p * (inner(v, dout) - delta)
                if MODE == SHORT:
                    ds -= p * tl.sum(ds, axis=0, keep_dims=True)
            if dv_out is not None:
                dv = mix(p, dout, dv, MODE)
            if dk_out is not None:
                dk = mix(ds, q, dk, MODE)
    if dk_out is not None:
        store(dk_out, dk_strides, b, first // heads, n, S, dk, scale, D)
    if dv_out is not None:
        store(dv_out, dv_strides, b, first // heads, n, S, dv, 1.0, E)


# The Hopper kernel, in Gluon. It makes the output or gradients, as its `Build`, T, says. Each group
# of four warps holds 64 rows of one or two tensors in a slot, while two others stream past in rings
# of blocks. For dk and dv it holds keys, and otherwise queries. One more warp does all the loading.


@gluon.jit
def find_tile(tile, sizes, T):
    """Return a tile's batch, first head and first row.

    Tiles are numbered `together` heads at a time, for the L2 cache, and the longest first. Queries
    are tiled from the end, so that a part tile is the shortest. Its first rows are then negative.
    """
    tiles, together, heads, H, L, S, _group = sizes
    per_head = gl.cdiv(S if T.keys else L, 64 * T.groups)
    left = (tiles - 1 - tile) // (together * per_head) * together  # the last lot is a whole one
    first = gl.maximum(tiles // per_head - left - together, 0)
    lot, tile = tiles // per_head - left - first, tile - first * per_head
    head, rank = (first + tile % lot) * heads, tile // lot
    row = rank * 64 * T.groups if T.keys else (gl.cdiv(L, 64) - (rank + 1) * T.groups) * 64
    return head // H, head % H, row


@gluon.jit
def reach(row, ROWS: tl.constexpr, sizes, T):
    """Return the range of blocks that ROWS held rows need. Those before row 0 get one block."""
    L, S = sizes[4], sizes[5]
    if T.keys:
        stop = gl.cdiv(L, T.block)
        return gl.minimum(row // T.block, stop) if T.causal else 0, stop
    else:
        stop = gl.cdiv(gl.minimum(S, row + ROWS) if T.causal else S, T.block)
        return 0, gl.where(row + ROWS > 0, stop, 1)


@gluon.jit
def draw(counter_ptr, tiles):
    """Return the next tile that no program has taken, or a number from `tiles` up."""
    tile = gl.atomic_add(counter_ptr, 1, sem="relaxed") - COUNTING
    while (tile < 0) | (tile >= tiles + gl.num_programs(0)):  # program 0 has yet to set it
        tile = gl.atomic_add(counter_ptr, 1, sem="relaxed") - COUNTING
    if tile == tiles + gl.num_programs(0) - 1:  # the very last draw
        gl.store(counter_ptr, 0)
    return tile.to(gl.int32)


@gluon.jit
def load_tiles(load, T):
    """Take tiles until none is left. Tell each group where it is, and keep both rings full."""
    held_descs, stream_descs, notes_desc, counter_ptr, slots, rings, notes, sizes = load
    tiles, _together, heads, H, _L, _S, group = sizes
    held, _places_ptr, loaded, _vacant = slots
    if gl.program_id(0) == 0:
        gl.atomic_xchg(counter_ptr, COUNTING + gl.num_programs(0).to(gl.int64), sem="relaxed")
    tile, i, at = gl.program_id(0), 0, 0
    while tile < tiles:
        b, first, row = find_tile(tile, sizes, T)
        for g in gl.static_range(T.groups):
            slot = announce(slots, i, g, (b, first, row), T)
            mbarrier.expect(loaded.index(slot), len(held) * held_descs[0].block_type.nbytes)
            corner = [b, first // group if T.keys else first, row + 64 * g, 0]
            for j in gl.static_range(len(held)):
                tma.async_copy_global_to_shared(
                    held_descs[j], corner, loaded.index(slot), held[j].index(slot)
                )
        start, stop = reach(row, 64 * T.groups, sizes, T)
        for h in range(first, first + heads):
            for block in range(stop - 1, start - 1, -1):
                for j in gl.static_range(2):
                    blocks, full, free = rings[j]
                    stage = at % T.stages
                    mbarrier.wait(free.index(stage), at // T.stages & 1 ^ 1)
                    mbarrier.expect(full.index(stage), T.block * (2 * T.width + 4 * T.keys))
                    corner = [b, h if T.keys else h // group, block * T.block, 0]
                    tma.async_copy_global_to_shared(
                        stream_descs[j], corner, full.index(stage), blocks.index(stage)
                    )
                    if T.keys:  # the queries come with their maxima, and dout with its deltas
                        line = [(b * H + h) * 3 + 1 - j, block * T.block]
                        tma.async_copy_global_to_shared(
                            notes_desc, line, full.index(stage), notes[j].index(stage)
                        )
                at += 1
        tile, i = draw(counter_ptr, tiles), i + 1
    for g in gl.static_range(T.groups):
        mbarrier.arrive(loaded.index(announce(slots, i, g, (-1, 0, 0), T)))


@gluon.jit
def announce(slots, i, GROUP: tl.constexpr, place, T):
    """Wait for a group's i-th slot to be vacant, note a tile's place for it, and return it."""
    slot = i % T.slots * T.groups + GROUP
    mbarrier.wait(slots[3].index(slot), i // T.slots & 1 ^ 1)
    for j in gl.static_range(3):
        gl.store(slots[1] + 4 * slot + j, place[j])
    return slot


@gluon.jit
def claim(slots, i, GROUP: tl.constexpr, T):
    """Wait for a group's i-th tile. Return its slot and its place, whose batch is -1 at the end."""
    slot = i % T.slots * T.groups + GROUP
    mbarrier.wait(slots[2].index(slot), i // T.slots & 1)
    place_ptr = slots[1] + 4 * slot
    return slot, gl.load(place_ptr), gl.load(place_ptr + 1), gl.load(place_ptr + 2)


@gluon.jit
def vacate(slots, slot):
    """Give a slot back, once its results have left it."""
    tma.store_wait(0)
    mbarrier.arrive(slots[3].index(slot))


@gluon.jit
def vacate_other(slots, i, GROUP: tl.constexpr, T):
    """With two slots, the tile before gives its own back only now, so that nothing waits."""
    if T.slots == 2:  # noqa: SIM102 - this one is decided at compile time
        if i > 0:
            vacate(slots, (i - 1) % 2 * T.groups + GROUP)


@gluon.jit
def deliver(outs, results, slots, slot, b, h, row, sizes, T):
    """Store a group's results: by way of the slot that held its inputs, unless they are partial."""
    if T.partial:  # in float32, as (B, H / heads, S, width), with S and the width in whole tiles
        heads, H, S = sizes[2], sizes[3], sizes[5]
        first = (b * (H // heads) + h).to(gl.int64) * (gl.cdiv(S, 128) * 128) + row
        for j in gl.static_range(len(results)):
            rows, cols = coordinates(results[j])
            gl.store(outs[j] + first * T.width + (rows * T.width + cols), results[j])
    elif row >= 0:
        for j in gl.static_range(len(results)):
            contents(slots, slot)[j].store(results[j].to(outs[j].dtype))
        hopper.fence_async_shared()
        for j in gl.static_range(len(results)):
            tma.async_copy_shared_to_global(outs[j], [b, h, row, 0], slots[0][j].index(slot))
    if T.slots == 1:
        vacate(slots, slot)


@gluon.jit
def flat(buffer):
    return buffer.reshape([buffer.shape[2], buffer.shape[3]])


@gluon.jit
def contents(slots, slot):
    """Return the one or two matrices that a slot holds."""
    held = ()
    for j in gl.static_range(len(slots[0])):
        held += (flat(slots[0][j].index(slot)),)
    return held


@gluon.jit
def take(ring, at):
    """Wait for a ring's block number `at`, and return it."""
    blocks, full, _free = ring
    mbarrier.wait(full.index(at % blocks.shape[0]), at // blocks.shape[0] & 1)
    return flat(blocks.index(at % blocks.shape[0]))


@gluon.jit
def give(ring, at):
    """Say that this group is done with a ring's block number `at`."""
    mbarrier.arrive(ring[2].index(at % ring[0].shape[0]))


@gluon.jit
def pin(ring, at, T):
    """Wait for a block that is already there. ptxas cannot lift a later wait over this branch."""
    if T.pinned:
        take(ring, at)


@gluon.jit
def turn(turns, at, GROUP: tl.constexpr, T):
    """Wait for the group before to start its products, so that their softmaxes do not coincide."""
    if T.turns:
        mbarrier.wait(turns.index(GROUP), at & 1 ^ (GROUP == 0))


@gluon.jit
def next_turn(turns, GROUP: tl.constexpr, T):
    if T.turns:
        mbarrier.arrive(turns.index((GROUP + 1) % T.groups))


@gluon.jit
def skip(rings, at, count, GROUP: tl.constexpr, T):
    """Let blocks pass that only another group needs."""
    for _ in range(count):
        turn(rings[2], at, GROUP, T)
        next_turn(rings[2], GROUP, T)
        for j in gl.static_range(2):
            take(rings[j], at)
            give(rings[j], at)
        at += 1
    return at


@triton.constexpr_function
def sum_layout(columns):
    """Return how a group's tensor cores spread a (64, columns) sum over its threads."""
    return gl.NVMMADistributedLayout([3, 0], [4, 1], [16, columns, 16])


@gluon.jit
def no_sums(COLUMNS: tl.constexpr):
    return gl.zeros([64, COLUMNS], gl.float32, sum_layout(COLUMNS))


@gluon.jit
def start_inner(x, y):
    """Start x @ y.T on the tensor cores, and return without waiting."""
    sums = no_sums(y.shape[0])
    return hopper.warpgroup_mma(x, y.permute((1, 0)), sums, use_acc=False, is_async=True)


@gluon.jit
def narrow(x, T, like):
    """Return weights as the left side of a product. They stay in the same threads' registers."""
    return gl.convert_layout(x.to(like.dtype), gl.DotOperandLayout(0, sum_layout(T.width), 2))


@gluon.jit
def column(x, like):
    return gl.convert_layout(x, gl.SliceLayout(1, like.type.layout))[:, None]


@gluon.jit
def coordinates(x):
    rows = gl.arange(0, 64, gl.SliceLayout(1, x.type.layout))
    return rows[:, None], gl.arange(0, x.shape[1], gl.SliceLayout(0, x.type.layout))[None, :]


@gluon.jit
def hide_keys(x, row, block, S, fill, T):
    """Return x with `fill` for the keys past the end, and past the diagonal if causal."""
    rows, cols = coordinates(x)
    last = gl.minimum(S - 1, row + rows) if T.causal else S - 1
    return gl.where(cols <= last - block * T.block, x, fill)


@gluon.jit
def by_thread(x):
    """Return x with a row's four threads on axis 2, so that axes 1 and 3 reduce with no shuffle."""
    return x.reshape(64, x.shape[1] // 8, 4, 2)


@gluon.jit
def soften(scores, top, scale_2):
    """Return the new maxima, the weights under them, and each thread's sums of those."""
    most = gl.max(gl.max(gl.max(by_thread(scores), 1), 2), 1)
    top = gl.maximum(top, gl.convert_layout(most, top.type.layout) * scale_2)
    weights = gl.exp2(scores * scale_2 - top[:, None])
    return top, weights, gl.sum(gl.sum(by_thread(weights), 1), 2)


@gluon.jit
def output_tile(work, i, slot, b, h, row, at, GROUP: tl.constexpr, T):
    """Return a group's output. A block's softmax runs while the one before meets its values."""
    stats_ptr, slots, rings, _notes, sizes, _scale, scale_2 = work
    H, L, S = sizes[3], sizes[4], sizes[5]
    keys, values, turns = rings
    blocks = reach(row + 64 * GROUP, 64, sizes, T)[1]
    at = skip(rings, at, reach(row, 64 * T.groups, sizes, T)[1] - blocks, GROUP, T)
    q, row = contents(slots, slot)[0], row + 64 * GROUP
    turn(turns, at, GROUP, T)
    scores = start_inner(q, take(keys, at))
    next_turn(turns, GROUP, T)
    scores = hopper.warpgroup_mma_wait(0, deps=[scores])
    give(keys, at)
    top = gl.full([64], LOWEST, gl.float32, gl.SliceLayout(1, scores.type.layout))
    top, p, total = soften(hide_keys(scores, row, blocks - 1, S, -float("inf"), T), top, scale_2)
    p, acc = narrow(p, T, q), no_sums(T.width)
    vacate_other(slots, i, GROUP, T)
    for _ in range(blocks - 1):
        turn(turns, at + 1, GROUP, T)
        coming = start_inner(q, take(keys, at + 1))
        mixing = hopper.warpgroup_mma(p, take(values, at), acc, is_async=True)
        next_turn(turns, GROUP, T)
        x = hopper.warpgroup_mma_wait(1, deps=[coming])
        give(keys, at + 1)
        new_top, weights, sums = soften(x, top, scale_2)
        shrink = gl.exp2(top - new_top)
        top, total = new_top, total * column(shrink, total) + sums
        pin(values, at, T)
        acc, p = hopper.warpgroup_mma_wait(0, deps=[mixing, p])
        give(values, at)
        acc, p, at = acc * column(shrink, acc), narrow(weights, T, q), at + 1
    last = hopper.warpgroup_mma(p, take(values, at), acc, is_async=True)
    whole = gl.convert_layout(gl.sum(total, 1), top.type.layout)
    if stats_ptr is not None:
        rows = row + gl.arange(0, 64, top.type.layout)
        stats_ptr += 2 * ((b * H + h).to(gl.int64) * L + rows)
        gl.store(stats_ptr, top, (rows >= 0) & (rows < L))
        gl.store(stats_ptr + 1, whole, (rows >= 0) & (rows < L))
    factor = 1 / gl.where(whole == 0, 1.0, whole)
    acc, p = hopper.warpgroup_mma_wait(0, deps=[last, p])
    give(values, at)
    return (acc * column(factor, acc),), at + 1


@gluon.jit
def query_step(dq, held, notes, work, row, block, at, T, EDGE: tl.constexpr):
    """Return dq with one block of keys added."""
    rings, S, scale_2 = work[2], work[4][5], work[6]
    k = take(rings[0], at)
    scores, dp = start_inner(held[0], k), start_inner(held[1], take(rings[1], at))
    p = gl.exp2(hopper.warpgroup_mma_wait(1, deps=[scores]) * scale_2 - notes[1][:, None])
    if EDGE:
        p = hide_keys(p, row, block, S, 0.0, T)
    dp, p = hopper.warpgroup_mma_wait(0, deps=[dp, p])
    ds = narrow(p * (dp - notes[0][:, None]), T, k)
    adding = hopper.warpgroup_mma(ds, k, dq, is_async=True)
    give(rings[1], at)
    dq, ds = hopper.warpgroup_mma_wait(0, deps=[adding, ds])
    give(rings[0], at)
    return dq


@gluon.jit
def query_tile(work, i, slot, b, h, row, at, GROUP: tl.constexpr, T):
    """Return a group's rows of dq."""
    notes_ptr, slots, rings, _notes, sizes, scale, _scale_2 = work
    H, L = sizes[3], sizes[4]
    rows = row + 64 * GROUP + gl.arange(0, 64, gl.SliceLayout(1, sum_layout(T.block)))
    pitch, inside = gl.cdiv(L, 4) * 4, (rows >= 0) & (rows < L)
    notes_ptr += (b * H + h).to(gl.int64) * 3 * pitch + rows
    notes = (gl.load(notes_ptr, inside, other=0.0), gl.load(notes_ptr + pitch, inside, other=0.0))
    blocks = reach(row + 64 * GROUP, 64, sizes, T)[1]
    at = skip(rings, at, reach(row, 64 * T.groups, sizes, T)[1] - blocks, GROUP, T)
    held, row = contents(slots, slot), row + 64 * GROUP
    dq = query_step(no_sums(T.width), held, notes, work, row, blocks - 1, at, T, True)
    vacate_other(slots, i, GROUP, T)
    EDGE: tl.constexpr = T.causal and T.block < 64  # the diagonal then crosses a second block
    for j in range(1, blocks):
        dq = query_step(dq, held, notes, work, row, blocks - 1 - j, at + j, T, EDGE)
    return (dq * scale,), at + blocks


@gluon.jit
def take_note(notes, at, T):
    line = notes.index(at % T.stages).reshape([T.block])
    return line.load(gl.SliceLayout(0, sum_layout(T.block)))[None, :]


@gluon.jit
def key_step(dk, dv, held, work, row, block, at, T, EDGE: tl.constexpr):
    """Return dk and dv with one block of queries added. The scores are transposed."""
    rings, notes, scale_2 = work[2], work[3], work[6]
    q = take(rings[0], at)
    scores, dout = start_inner(held[0], q), take(rings[1], at)
    if T.dk:
        dp = start_inner(held[1], dout)
    top = take_note(notes[0], at, T)
    p = gl.exp2(hopper.warpgroup_mma_wait(T.dk, deps=[scores]) * scale_2 - top)
    if EDGE:
        keys, queries = coordinates(p)
        p = gl.where(row - block * T.block + keys <= queries, p, 0.0)
    if T.dk:
        delta = take_note(notes[1], at, T)
        pin(rings[1], at, T)
        dp, p = hopper.warpgroup_mma_wait(0, deps=[dp, p])
        ds = narrow(p * (dp - delta), T, q)
    if T.dv:
        weights = narrow(p, T, q)
        dv_adding = hopper.warpgroup_mma(weights, dout, dv, is_async=True)
    if T.dk:
        dk_adding = hopper.warpgroup_mma(ds, q, dk, is_async=True)
    if T.dv:
        dv, weights = hopper.warpgroup_mma_wait(T.dk, deps=[dv_adding, weights])
    give(rings[1], at)
    if T.dk:
        dk, ds = hopper.warpgroup_mma_wait(0, deps=[dk_adding, ds])
    give(rings[0], at)
    return dk, dv


@gluon.jit
def key_tile(work, i, slot, row, at, GROUP: tl.constexpr, T):
    """Return a group's rows of dk, dv or both, summed over some heads of queries."""
    _ptr, slots, rings, _notes, sizes, scale, _scale_2 = work
    start, stop = reach(row + 64 * GROUP, 64, sizes, T)
    unseen, row = start - reach(row, 64 * T.groups, sizes, T)[0], row + 64 * GROUP
    edge = gl.minimum(gl.cdiv(row + 64, T.block), stop) if T.causal else 0
    held, dk, dv = contents(slots, slot), no_sums(T.width), no_sums(T.width)
    vacate_other(slots, i, GROUP, T)
    for _head in range(sizes[2]):
        for _block in range(stop - edge):
            dk, dv = key_step(dk, dv, held, work, row, 0, at, T, False)
            at += 1
        if T.causal:
            for block in range(edge - 1, start - 1, -1):
                dk, dv = key_step(dk, dv, held, work, row, block, at, T, True)
                at += 1
            at = skip(rings, at, unseen, GROUP, T)
    return (dk * scale, dv) if T.dk and T.dv else (dk * scale,) if T.dk else (dv,), at


@gluon.jit
def compute_tiles(work, outs, GROUP: tl.constexpr, T):
    """Do one group's rows of every tile that the loader announces."""
    slots, heads, i, at = work[1], work[4][2], 0, 0
    slot, b, h, row = claim(slots, i, GROUP, T)
    while b >= 0:
        if T.keys:
            results, at = key_tile(work, i, slot, row, at, GROUP, T)
            h //= heads
        elif len(slots[0]) == 2:
            results, at = query_tile(work, i, slot, b, h, row, at, GROUP, T)
        else:
            results, at = output_tile(work, i, slot, b, h, row, at, GROUP, T)
        deliver(outs, results, slots, slot, b, h, row + 64 * GROUP, work[4], T)
        i += 1
        slot, b, h, row = claim(slots, i, GROUP, T)
    tma.store_wait(0)


@gluon.jit
def barriers(N: tl.constexpr, ARRIVALS: tl.constexpr):
    """Return N barriers in shared memory, each of which opens after so many arrivals."""
    made = gl.allocate_shared_memory(gl.int64, [N, 1], mbarrier.MBarrierLayout())
    for i in gl.static_range(N):
        mbarrier.init(made.index(i), count=ARRIVALS)
    return made


@triton.constexpr_function
def stacked(count, shape):
    return [count, *shape]


@gluon.jit
def buffers(desc, N: tl.constexpr):
    """Return room in shared memory for N of a descriptor's blocks."""
    return gl.allocate_shared_memory(desc.dtype, stacked(N, desc.block_type.shape), desc.layout)


@gluon.jit(do_not_specialize=["tiles", "together", "heads", *SIZES])
def hopper_kernel(
    scratch_ptr, rows_ptr, held_0, held_1, stream_0, stream_1, out_0, out_1, notes_desc,
    tiles, together, heads, H, L, S, group, scale, scale_2, T,
):  # fmt: skip
    """Lay out shared memory, and give each warp its part.

    `rows_ptr` is stats, or the notes. The scratch has a row for the count of tiles, and one for
    the places of each program's tiles.
    """
    SLOTS: tl.constexpr = T.slots * T.groups
    held, rings, notes, streams = (buffers(held_0, SLOTS),), (), (), (stream_0, stream_1)
    if held_1 is not None:
        held += (buffers(held_1, SLOTS),)
    counter_ptr = scratch_ptr.to(gl.pointer_type(gl.int64))
    slots = (
        held,
        scratch_ptr + 32 * (1 + gl.program_id(0)),
        barriers(SLOTS, 1),
        barriers(SLOTS, 1),
    )
    for j in gl.static_range(2):
        full, free = barriers(T.stages, 1), barriers(T.stages, T.groups)
        rings += ((buffers(streams[j], T.stages), full, free),)
        if T.keys:
            notes += (buffers(notes_desc, T.stages),)
    rings += (barriers(T.groups, 1),)  # for taking turns
    hopper.fence_async_shared()

    sizes, outs = (tiles, together, heads, H, L, S, group), (out_0, out_1)
    work = (rows_ptr, slots, rings, notes, sizes, scale, scale_2)
    load = ((held_0, held_1), streams, notes_desc, counter_ptr, slots, rings, notes, sizes)
    if T.groups == 1:
        gl.warp_specialize(
            [(compute_tiles, (work, outs, 0, T)), (load_tiles, (load, T))], [1], [80]
        )
    elif T.groups == 2:
        gl.warp_specialize(
            [(compute_tiles, (work, outs, 0, T)), (compute_tiles, (work, outs, 1, T)),
             (load_tiles, (load, T))],
            [4, 1], [240, 24],
        )  # fmt: skip
    else:
        gl.warp_specialize(
            [(compute_tiles, (work, outs, 0, T)), (compute_tiles, (work, outs, 1, T)),
             (compute_tiles, (work, outs, 2, T)), (load_tiles, (load, T))],
            [4, 4, 1], [160, 160, 32],
        )  # fmt: skip


def launch(
    kernel: Any,
    grid: tuple[int, int, int],
    tensors: tuple[Any, ...],
    scalars: tuple[Any, ...],
    warps: int = 4,
    stages: int = 3,
    **options: Any,
) -> None:
    """Launch `kernel(*tensors, *scalars)`. A repeated call skips most of Triton's host work."""
    device = tensors[0].get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):  # Triton launches on the current GPU, not the tensor's
            return launch(kernel, grid, tensors, scalars, warps, stages, **options)
    pointers = [
        (t.dtype, t.data_ptr() % 16)
        if isinstance(t, torch.Tensor)
        else t and (t.base.dtype, *t.block_shape)  # None, or a tensor descriptor
        for t in tensors
    ]
    key = (kernel.fn, device, warps, stages, scalars, *pointers, *options.items())
    if kept := KEPT.get(key):
        stream = triton.runtime.driver.active.get_current_stream(device)
        hooks = (None, None, None)  # Proton's, which so sees only the first launch
        kept.run(*grid, stream, kept.function, kept.packed_metadata, *hooks, *tensors, *scalars)
        return
    compiled = kernel[grid](*tensors, *scalars, num_warps=warps, num_stages=stages, **options)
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


class Plan(NamedTuple):
    """How to launch one kernel."""

    block_m: int
    block_n: int
    warps: int
    stages: int
    registers: int = 0  # a limit for each thread, so that one more program fits
    parts: int = 1  # how many programs share a row's keys, or a key's heads, to fill the GPU
    described: bool = False  # descriptors are quicker on the GPU, and cost the host microseconds
    aligned: bool = False  # whether the kernel counts on `aligned`
    hopper: bool = False  # whether the Gluon kernel does this work; then only `parts` counts


# A plan's first fields, for heads of up to 64, 96, 128 and 256. Larger tiles load less for each
# product. Smaller ones let programs share a multiprocessor, and fill each other's pauses.
LARGE = {  # for long inputs with no mask, on an H100 without Gluon
    "out": [(64, 64, 4, 3), (128, 64, 4, 3), (128, 64, 4, 2), (128, 64, 8, 2)],
    "dq": [(64, 64, 4, 3), (64, 64, 4, 2), (128, 64, 8, 4), (128, 32, 8, 3)],
    "dkv": [(64, 64, 4, 3, 168), (64, 64, 4, 2), (64, 64, 4, 2), (32, 128, 8, 3)],
}
MEDIUM = {  # these leave registers for a mask and for pointers
    "decode": [(16, 128, 4, 3), (16, 128, 4, 3), (16, 128, 4, 3), (16, 64, 4, 3)],
    "out": [(64, 64, 4, 3), (64, 64, 4, 3), (64, 64, 4, 3), (64, 32, 4, 2)],
    "dq": [(64, 64, 4, 3), (64, 64, 4, 2), (64, 64, 4, 2), (64, 32, 4, 2)],
    "dkv": [(64, 64, 4, 3), (32, 64, 4, 3), (32, 64, 4, 3), (32, 64, 4, 2)],
}
SMALL = {  # these fit in 64 KB of shared memory
    "decode": [(16, 64, 2, 2), (16, 64, 2, 2), (16, 64, 2, 2), (16, 32, 4, 2)],
    "out": [(64, 64, 4, 2), (64, 32, 4, 2), (64, 32, 4, 2), (32, 16, 4, 1)],
    "dq": [(64, 32, 4, 2), (32, 32, 4, 2), (32, 32, 4, 2), (32, 16, 4, 1)],
    "dkv": [(32, 64, 4, 2), (32, 32, 4, 2), (32, 32, 4, 2), (16, 32, 4, 1)],
}
SINGLE = [(32, 32, 4, 1), (32, 16, 4, 1), (32, 16, 4, 1), (16, 16, 4, 1)]  # for float32
FEW_KEYS = 16  # so few are one tile, and take the mode SHORT
MAX_SPLITS = 64
HOPPER_WORK = 2**30  # below this many multiplications, the Gluon kernel's slower start shows


@functools.cache
def hardware(device: int) -> tuple[int, int]:
    """Return a GPU's generation, which is 0 unless it is NVIDIA's, and its multiprocessors."""
    if device < 0:
        return 0, 8
    gpu = torch.cuda.get_device_properties(device)
    return 0 if torch.version.hip else gpu.major, gpu.multi_processor_count


@functools.lru_cache(maxsize=4096)
def plan(
    kernel: str, sizes: tuple[int, ...], itemsize: int, mask: bool, gluon: bool, device: int
) -> Plan:
    """Return the plan of the kernel "out", "dq" or "dkv". `sizes` are B, H, L, S, group, D, E."""
    B, H, L, S, group, D, E = sizes
    (generation, sms), width, odd = hardware(device), max(D, E), 8 in (D % 16, E % 16)
    if S <= FEW_KEYS:
        return Plan(16, FEW_KEYS, 4, 1, aligned=odd)
    roomy = generation in (9, 10)  # these have descriptors, and 227 KB of shared memory
    busy = L > 128 and B * H * L * S * width >= 2**32  # or the GPU would wait for the host
    described = roomy and busy and itemsize == 2 and D % 8 == E % 8 == 0
    kind = "decode" if kernel == "out" and L <= 16 else kernel
    if described and generation == 9 and not mask and B * H * L * width >= 3 * sms * 128 * 128:
        table = LARGE  # there are about three such tiles for each multiprocessor
    else:
        table = SMALL if not roomy or (kind == "decode" and sms < B * H) else MEDIUM
    tiles = SINGLE if itemsize == 4 else table[kind]
    how = Plan(*tiles[(width > 64) + (width > 96) + (width > 128)])
    suits = gluon and not mask and D % 8 == E % 8 == 0 and width > 32 and L > 128
    if generation == 9 and suits and B * H * L * S * width >= HOPPER_WORK:
        how = Plan(128, 128, 4, 1, hopper=True)

    parts = 1
    if kernel == "out" and L <= 128 and S >= 1024:
        parts = max(1, min(sms // (B * H * -(-L // how.block_m)), S // 128, MAX_SPLITS))
    elif kernel == "dkv" and L >= 256:
        programs, most = B * H // group * -(-S // how.block_n), 1.9 if how.hopper else 3
        enough = (n for n in range(1, group) if group % n == 0 and programs * n >= most * sms)
        parts = next(enough, group)
    stages = min(how.stages, 2) if mask else how.stages  # its tiles need shared memory too
    return how._replace(stages=stages, parts=parts, described=described, aligned=described or odd)


class Descriptor(TensorDescriptor):
    """A descriptor that can tell `launch` its device, and skips the checks that `aligned` made."""

    def __post_init__(self) -> None:
        self.get_device = self.base.get_device


def aligned(x: Tensor) -> Tensor:
    """Return `x` with dense rows on 16-byte boundaries, copied if need be. No output needs one."""
    *steps, last = x.stride()
    good = last == 1 and all(steps) and math.gcd(x.data_ptr() // 2, *steps) % 8 == 0
    return x if good or x.shape[3] % 8 else x.new_empty(x.shape).copy_(x)


def operands(how: Plan, queries: tuple[Any, ...], keys: tuple[Any, ...]) -> tuple[Any, Any]:
    """Return what a kernel takes for tensors with L rows and with S rows, and their strides."""
    tensors = [*queries, *keys]
    if how.aligned:
        tensors = [x if x is None else aligned(x) for x in tensors]
    if not how.described:
        return tensors, [x if x is None else x.stride() for x in tensors]
    for i, x in enumerate(tensors):
        if x is not None:
            block = [1, 1, how.block_m if i < len(queries) else how.block_n, piece(x.shape[3])]
            tensors[i] = Descriptor(x, x.shape, x.stride(), block)
    return tensors, [None] * len(tensors)


class Build(NamedTuple):
    """What `hopper_kernel` is compiled for."""

    groups: int  # of four warps and 64 rows. Three hide more of the softmax, with fewer registers
    block: int  # the rows of a block that streams past
    stages: int  # how many of those are in flight
    slots: int  # with 2, a group's next tile is loaded while it works on this one
    cost: float = 1.0  # of a row, beside the first choice
    pinned: bool = False
    turns: bool = False
    width: int = 0
    causal: bool = False
    keys: bool = False  # whether the groups hold keys
    partial: bool = False  # whether other tiles have more of the same keys' gradients
    dk: int = 0
    dv: int = 0


# The choices for heads of up to 64, 128 and 256. Fewer groups make more tiles, to fill the GPU.
HOPPER = {
    "out": [
        [Build(3, 128, 4, 2, turns=True), Build(2, 128, 4, 2, 1.15, pinned=True, turns=True)],
        [Build(3, 64, 3, 2, pinned=True), Build(2, 128, 2, 2, 1.02, pinned=True),
         Build(1, 128, 3, 2, 1.4, pinned=True)],
        [Build(2, 64, 2, 1, pinned=True), Build(1, 64, 2, 2, 1.3, pinned=True)],
    ],
    "dq": [
        [Build(3, 64, 6, 2), Build(2, 128, 4, 2, 1.06)],
        [Build(2, 64, 3, 2), Build(1, 128, 2, 2, 1.35)],
        [Build(2, 32, 3, 1), Build(1, 64, 2, 1, 1.1)],
    ],
    "dk": [  # with dv too, if that fits
        [Build(2, 128, 4, 2)],
        [Build(2, 64, 3, 2, pinned=True), Build(1, 64, 4, 2, 1.35, pinned=True)],
        [Build(2, 32, 3, 1, pinned=True), Build(1, 64, 2, 1, 1.1, pinned=True)],
    ],
    "dv": [
        [Build(2, 128, 4, 2)],
        [Build(2, 64, 3, 2)],
        [Build(2, 64, 2, 1), Build(1, 64, 2, 1, 1.25)],
    ],
}  # fmt: skip


@functools.lru_cache(maxsize=4096)
def schedule(
    makes: tuple[str, ...], sizes: tuple[int, ...], causal: bool, heads: int, sms: int
) -> tuple[Build, Build, int, int]:
    """Return the build, plain and as constants; the number of tiles; and the heads in a lot."""
    B, H, L, S, group, D, E = sizes
    index, dk, dv = (max(D, E) > 64) + (max(D, E) > 128), "dk" in makes, "dv" in makes

    def per_head(how: Build) -> int:
        return -(-(S if dk or dv else L) // (64 * how.groups))

    def duration(how: Build) -> float:
        waves = B * H // heads * per_head(how) / sms  # causal tiles average half the longest
        return how.cost * how.groups * (max(waves / 2, 1) if causal else math.ceil(waves))

    how = min(HOPPER[makes[0]][index], key=duration)
    how = how._replace(width=64 << index, causal=causal, dk=int(dk), dv=int(dv))
    how = how._replace(keys=dk or dv, partial=(dk or dv) and heads < group)
    # Under a causal mask, the last lot needs enough short tiles to even out the long ones.
    sharing, wanted = group // heads, causal * (4 if heads > 1 else 2) * sms
    together = max(1, -(-wanted // (per_head(how) * sharing))) * sharing
    return how, Build(*map(tl.constexpr, how)), B * H // heads * per_head(how), together


@functools.cache
def shared_layout(bits: int) -> Any:
    """Return how a block of halves lies in shared memory, or a line of notes."""
    return gl.NVMMASharedLayout(128, 16, rank=4) if bits == 16 else gl.NVMMASharedLayout(0, 32)


def hopper_launch(
    outs: dict[str, Tensor], held: list[Tensor], streams: list[Tensor], rows: Tensor | None,
    sizes: tuple[int, ...], causal: bool, scale: float, heads: int = 1,
) -> None:  # fmt: skip
    """Fill `outs` by the Gluon kernel. `rows` is stats or the notes. A key serves `heads` heads."""
    (B, H, L, S, group, _, _), sms = sizes, hardware(held[0].get_device())[1]
    how, constants, tiles, together = schedule((*outs,), sizes, causal, heads, sms)
    descs: list[Any] = []
    for tensors, length in ((held, 64), (streams, how.block), (outs.values(), 64)):
        block = [1, 1, length, how.width], shared_layout(16)  # TMA pads a narrower head with zeros
        for x in map(aligned, tensors):
            descs += [GluonDescriptor(x, x.shape, x.stride(), *block) if x.itemsize == 2 else x]
        descs += [None] * (2 - len(tensors))
    notes = None
    if how.keys:
        block = [1, how.block], shared_layout(32)
        rows, notes = None, GluonDescriptor(rows, [B * H * 3, L], rows.stride(), *block)
    tensors = (held[0].new_empty((1 + sms, 32), dtype=torch.int32), rows, *descs, notes)
    scalars = (tiles, together, heads, H, L, S, group, scale, scale * LOG2_E, constants)
    limit = 128 if how.groups == 3 else 168  # registers a thread, before the warps trade them
    launch(hopper_kernel, (min(tiles, sms), 1, 1), tensors, scalars, maxnreg=limit)


def measure(
    q: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return what `plan` takes after the kernel's name, and the scalars that all kernels take."""
    (B, H, L, D), (_, H_KV, S, E), itemsize = q.shape, v.shape, q.itemsize
    if max(B * H, L, S) > 2**29:
        raise ValueError(f"heads in all and lengths are limited to 2**29, got {B * H}, {L} and {S}")
    steps, plain = None, itemsize == 4 or not scale > 0
    if mask is not None:
        batch, head, row, col = mask.expand(B, H, L, S).stride()
        steps, plain = (batch, head, row or None, col, S), plain or mask.dtype != torch.bool
    sizes, mode = (H, L, S, H // H_KV, D, E), SHORT if S <= FEW_KEYS else PLAIN if plain else FUSED
    problem = (B, *sizes), itemsize, mask is not None, GLUON and mode is FUSED, q.get_device()
    return problem, (steps, scale, scale * LOG2_E, *sizes, causal, mode.value)


def like(x: Tensor, width: int) -> Tensor:
    """Return an empty (B, H, L, width), which lies as (B, L, H, width) if `x` does."""
    (B, H, L, D), old = x.shape, x.stride()
    new = (
        (H * L * width, width, H * width, 1)
        if old[1] < old[2]
        else (H * L * width, L * width, width, 1)
    )
    if new == old and width == D:
        return torch.empty_like(x)  # the same, in half the host's time
    return x.new_empty_strided((B, H, L, width), new)


def forward_outputs(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> list[Tensor]:
    out, save = like(q, v.shape[3]), options[-1]
    return [out, q.new_empty((*q.shape[:3], 2), dtype=torch.float32)] if save else [out]


@opaque(forward_outputs)
def attention_forward(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float, save: bool
) -> list[Tensor]:
    """Return the output and, if `save`, each row's maximum and sum."""
    results = forward_outputs(q, k, v, save)
    if not (q.numel() and v.numel()):
        return [x.zero_() for x in results]
    problem, scalars = measure(q, v, mask, causal, scale)
    (B, H, L, S, _, _, E), how = problem[0], plan("out", *problem)
    out, stats, span, splits = results[0], results[1] if save else None, None, 1
    if how.hopper:
        hopper_launch({"out": out}, [q], [k, v], stats, problem[0], causal, scale)
        return results
    if how.parts > 1 and not save:
        span = -(-S // (how.parts * how.block_n))
        splits, scalars = -(-S // (span * how.block_n)), (*scalars[:-1], PLAIN.value)
        out = q.new_empty((splits * B, H, L, E), dtype=torch.float32)
        stats = out.new_empty((splits * B, H, L, 2))
    tensors, strides = operands(how, (q, out), (k, v))
    grid = (B * H * -(-L // how.block_m), splits, 1)
    scalars = (*strides, span, *scalars, how.block_m, how.block_n)
    launch(fast_attention_kernel, grid, (*tensors, mask, stats), scalars, how.warps, how.stages)
    if span:
        scalars = (results[0].stride(), H, L, splits, E, 1 << (E - 1).bit_length(), MAX_SPLITS)
        launch(merge_kernel, (B * H * L, 1, 1), (out, stats, results[0]), scalars)
    return results


def backward_outputs(q: Tensor, k: Tensor, v: Tensor, mask: Any, *rest: Any) -> list[Tensor]:
    *wanted, dmask = rest[-1]
    grads = [like(x, x.shape[3]) for x, want in zip((q, k, v), wanted, strict=True) if want]
    return [*grads, mask.new_empty(mask.shape)] if dmask else grads


@opaque(backward_outputs)
def attention_backward(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, out: Tensor, stats: Tensor,
    dout: Tensor, causal: bool, scale: float, wanted: list[bool],
) -> list[Tensor]:  # fmt: skip
    """Return those that are `wanted` of the gradients of q, k, v and the mask."""
    results = backward_outputs(q, k, v, mask, wanted)
    if not (q.numel() and v.numel()):
        return [x.zero_() for x in results]
    remaining = iter(results)
    dq, dk, dv, dmask = (next(remaining) if want else None for want in wanted)
    problem, scalars = measure(q, v, mask, causal, scale)
    (B, H, L, S, group, D, E), how = problem[0], plan("dq", *problem)
    notes, ds = stats.new_empty((B * H * 3, -(-L // 4) * 4)), None
    if dmask is not None:
        dq, ds = like(q, D) if dq is None else dq, stats.new_zeros((B, H, L, S))
    if on_hopper := how.hopper:  # the Triton kernel then only writes the notes
        how, (q, k, v, dout) = Plan(64, 64, 4, 1, aligned=True), map(aligned, (q, k, v, dout))
    tensors, strides = operands(how, (q, out, dout, None if on_hopper else dq), (k, v))
    launch(
        query_gradient_kernel, (B * H * -(-L // how.block_m), 1, 1),
        (*tensors, mask, ds, stats, notes), (*strides, *scalars, *how[:2]), how.warps, how.stages,
    )  # fmt: skip
    if on_hopper and dq is not None:
        hopper_launch({"dq": dq}, [q, dout], [k, v], notes, problem[0], causal, scale)
    if dmask is not None:
        dmask.copy_(ds.sum_to_size(dmask.shape))
    if dk is None and dv is None:
        return results

    how, sums = plan("dkv", *problem), (dk, dv)
    heads = group // how.parts
    if how.parts > 1:
        tiled = on_hopper and (-(-S // 128) * 128, max(64, 1 << (max(D, E) - 1).bit_length()))
        sums = [
            x if x is None else stats.new_empty((B, H // heads, *(tiled or x.shape[2:])))
            for x in sums
        ]
    if how.described and not on_hopper:
        notes = Descriptor(notes, [B * H * 3, L], notes.stride(), [1, how.block_m])
    options = {"maxnreg": how.registers} if how.registers else {}
    # The registers hold only one of the two gradients of a wide head.
    apart = max(D, E) > 128 and wanted[1] and wanted[2]
    for pair in [(sums[0], None), (None, sums[1])] if apart else [sums]:
        if on_hopper:
            outs = {name: x for name, x in zip(("dk", "dv"), pair, strict=True) if x is not None}
            held = [k, v] if "dk" in outs else [k]
            hopper_launch(outs, held, [q, dout], notes, problem[0], causal, scale, heads)
            continue
        tensors, strides = operands(how, (q, dout), (k, v, *pair))
        launch(
            key_gradient_kernel, (B * H // heads * -(-S // how.block_n), 1, 1),
            (*tensors, mask, notes), (*strides, heads, *scalars, *how[:2]), how.warps, how.stages,
            **options,
        )  # fmt: skip
    for grad, parts in zip((dk, dv), sums, strict=True):
        if grad is not parts:
            grad.copy_(parts.unflatten(1, (-1, how.parts)).sum(2)[:, :, :S, : grad.shape[3]])
    return results


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float
    ) -> Tensor:
        out, stats = attention_forward(q, k, v, mask, causal, scale, True)
        ctx.save_for_backward(q, k, v, mask, out, stats)
        ctx.options = causal, scale
        return out

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_attention has no second derivative")
        wanted = list(ctx.needs_input_grad[:4])
        grads = iter(attention_backward(*ctx.saved_tensors, dout, *ctx.options, wanted))
        return *[next(grads) if want else None for want in wanted], None, None


def check(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> None:
    """Raise a ValueError unless the dtypes, the devices and the last two axes will do."""
    dtype, device, shapes = q.dtype, q.device, (q.shape, k.shape, v.shape)
    if not dtype == k.dtype == v.dtype or dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be in {DTYPES}, got {dtype, k.dtype, v.dtype}")
    if not device == k.device == v.device:
        raise ValueError(f"devices must match, got {device, k.device, v.device}")
    if not (q.is_cuda or INTERPRETED):
        raise ValueError(f"the device is {device}: use a GPU, or set TRITON_INTERPRET=1")
    qs, ks, vs = shapes
    if len(qs) < 2 or len(ks) < 2 or len(vs) < 2 or qs[-1] != ks[-1] or ks[-2] != vs[-2]:
        raise ValueError(f"shapes must end in (L, D), (S, D) and (S, E), got {shapes}")
    if qs[-1] > 256 or vs[-1] > 256:
        raise ValueError(f"the head size is limited to 256, got {qs[-1]} and {vs[-1]}")
    if mask is not None and mask.dtype not in (torch.bool, torch.float32, dtype):
        raise ValueError(f"attn_mask's dtype must be bool, float32 or {dtype}, got {mask.dtype}")
    if mask is not None and mask.device != device:
        raise ValueError(f"attn_mask's device must be {device}, got {mask.device}")


def broadcast(q: Tensor, k: Tensor, v: Tensor, enable_gqa: bool) -> tuple[Any, ...]:
    """Return the output's leading axes, then q, k and v with one batch axis and one of heads."""
    shapes = q.shape, k.shape, v.shape
    rank = max(q.ndim, k.ndim, v.ndim)
    q, k, v = (x[(None,) * (max(rank, 4) - x.ndim)] for x in (q, k, v))
    leading = [[*x.shape[:-2]] for x in (q, k, v)]
    for axes in leading[1:]:
        if enable_gqa and axes[-1] and leading[0][-1] % axes[-1] == 0:
            axes[-1] = 1
    full = [next((n for n in axis if n != 1), 1) for axis in zip(*leading, strict=True)]
    if any(n != 1 and n != want for axes in leading for n, want in zip(axes, full, strict=True)):
        raise ValueError(f"shapes must broadcast, or heads divide with enable_gqa=True: {shapes}")
    *batch, H = full
    H_KV = k.shape[-3]
    if v.shape[-3] != H_KV:
        k, v, H_KV = *(x.repeat_interleave(H // x.shape[-3], dim=-3) for x in (k, v)), H
    q, k, v = (
        x.expand(*batch, heads, -1, -1).flatten(0, -4)
        for x, heads in ((q, H), (k, H_KV), (v, H_KV))
    )
    return full[len(full) + 2 - rank :], q, k, v


def fit(mask: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return the mask of scores of this shape with four axes, of which any may be 1."""
    pairs = zip(mask.shape[::-1], shape[::-1], strict=False)
    if mask.ndim > len(shape) or any(n != 1 and n != want for n, want in pairs):
        raise ValueError(f"attn_mask's shape must broadcast to {shape}, got {mask.shape}")
    if len(shape) > 4 and mask.ndim > 3:
        return mask.expand(*shape[:-3], -1, -1, -1).flatten(0, -4)
    return mask if mask.ndim == 4 else mask[(None,) * (4 - mask.ndim)]


def fast_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return softmax(query @ key.mT * scale + attn_mask) @ value, without storing the scores."""
    if dropout_p != 0:
        raise ValueError(f"fast_attention has no dropout: dropout_p must be 0, got {dropout_p}")
    q, k, v, mask = query, key, value, attn_mask
    kind = "cuda" if q.is_cuda else "cpu"
    if torch.is_autocast_enabled(kind):
        dtype = torch.get_autocast_dtype(kind)
        q, k, v, mask = (
            x.to(dtype) if x is not None and x.dtype in DTYPES else x for x in (q, k, v, mask)
        )
    check(q, k, v, mask)
    qs, ks, vs = q.shape, k.shape, v.shape
    usual = len(qs) == len(ks) == len(vs) == 4 and qs[0] == ks[0] == vs[0] and ks[1] == vs[1]
    if usual and (qs[1] == ks[1] or (enable_gqa and ks[1] and qs[1] % ks[1] == 0)):
        leading, reshaped = (qs[0], qs[1]), False
    else:
        (leading, q, k, v), reshaped = broadcast(q, k, v, enable_gqa), True
    (B, H, L, D), H_KV = q.shape, k.shape[1]
    if mask is not None:
        mask = fit(mask, (*leading, L, ks[-2]))
    if L == 1 and H > H_KV and not is_causal:  # a group's heads become rows, which share each key
        q, reshaped = q.view(B, H_KV, H // H_KV, D), True
        if mask is not None and mask.shape[1] != 1:
            mask = mask.view(mask.shape[0], H_KV, H // H_KV, mask.shape[3])

    scale = 1 / math.sqrt(D or 1) if scale is None else float(scale)
    tracked = q.requires_grad or k.requires_grad or v.requires_grad
    if (tracked or (mask is not None and mask.requires_grad)) and torch.is_grad_enabled():
        if torch.compiler.is_compiling():  # it cannot trace a Function that gets a tensor twice
            k, v = k.view_as(k), v.view_as(v)
        out = Attention.apply(q, k, v, mask, bool(is_causal), scale)
    else:
        out = attention_forward(q, k, v, mask, bool(is_causal), scale, False)[0]
    return out.reshape(*leading, L, vs[-1]) if reshaped else out


def run(B: int = 1, H: int = 2, L: int = 40, D: int = 16) -> bool:
    """Return whether the output and the gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(B, H, L, D, device=device, requires_grad=True) for _ in range(3))
    dout, results = torch.randn(B, H, L, D, device=device), []
    wide = (x.double() for x in (q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=True).float()
    for out in (fast_attention(q, k, v, is_causal=True), expected):
        results.append([out, *torch.autograd.grad(out, (q, k, v), dout)])
    # Sums of terms near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return all(torch.allclose(a, b, rtol=0, atol=3e-5) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
