# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_layer_norm` replaces `torch.nn.functional.layer_norm`, and can add a residual on the way.

It takes any shape and any mix of float32, float16 and bfloat16, and repeats bit for bit. It
refuses other dtypes, a residual that would have to be broadcast, and a second derivative.

The kernels see contiguous (M, N) matrices. A pointer to an optional tensor, or to a gradient that
is not wanted, is None. No statistics are saved: the backward pass finds them again.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for

# The longest rows that stay in registers. Longer ones would spill, and are read twice instead.
HELD_FORWARD, HELD_BACKWARD = 32768, 12288
STEP = 4096  # what a program loads of a longer row at a time: 8 elements for each of 512 threads
PARTS = 512  # the most programs that share a row: each must add up the sums of all
SUMS = tl.constexpr(5)  # the statistics of a part of a row: see `merge`


@triton.jit
def load_pieces(ptr, starts, live, N: tl.constexpr, BLOCK: tl.constexpr):
    """Load the live rows that begin at `starts`, as a tuple of float32 (ROWS, BLOCK) pieces.

    A block's length is a power of two. Five pieces hold a row of 5120 with no spare lanes.
    """
    pieces = ()
    for start in tl.static_range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)[None, :]
        pieces += (tl.load(ptr + starts + cols, live & (cols < N), 0.0).to(tl.float32),)
    return pieces


@triton.jit
def store_piece(ptr, starts, live, i, piece, N: tl.constexpr, BLOCK: tl.constexpr):
    cols = i * BLOCK + tl.arange(0, BLOCK)[None, :]
    tl.store(ptr + starts + cols, piece, live & (cols < N))


@triton.jit
def rounded(h, h_ptr):
    """Round a sum as it is stored: that is what torch normalises, and what backward reads."""
    return h.to(h_ptr.dtype.element_ty).to(tl.float32)


@triton.jit
def standardise(h, live, eps, N: tl.constexpr, BLOCK: tl.constexpr):
    """Return the pieces of (h - mean) / std, and 1 / std."""
    PIECES: tl.constexpr = (N + BLOCK - 1) // BLOCK
    total = h[0]
    for i in tl.static_range(1, PIECES):
        total += h[i]
    mean = tl.div_rn(tl.sum(total, 1, keep_dims=True), N * 1.0)  # `/` may be off in the last bits
    centred, hat, squares = (), (), tl.zeros_like(total)
    for i in tl.static_range(PIECES):
        centred += (tl.where(i * BLOCK + tl.arange(0, BLOCK) < N, h[i] - mean, 0.0),)
        squares += centred[i] * centred[i]
    rstd = tl.rsqrt(tl.sum(squares, 1, keep_dims=True) / N + eps)
    rstd = tl.where(live, rstd, 0.0)  # with eps = 0, a spare row would put NaN in dw
    for i in tl.static_range(PIECES):
        hat += (centred[i] * rstd,)
    return hat, rstd


@triton.jit(do_not_specialize=["M"])
def fast_layer_norm_kernel(
    x_ptr, res_ptr, w_ptr, b_ptr, y_ptr, h_ptr, M, eps,
    N: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Normalise ROWS rows of h = x + res into y. With no res, h is x and is not stored."""
    PIECES: tl.constexpr = (N + BLOCK - 1) // BLOCK
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    starts, live = rows * N, rows < M
    x = load_pieces(x_ptr, starts, live, N, BLOCK)
    if res_ptr is not None:
        res = load_pieces(res_ptr, starts, live, N, BLOCK)
    if w_ptr is not None:  # before the sum, so that all loads wait together
        w = load_pieces(w_ptr, tl.zeros_like(starts), live, N, BLOCK)
    if b_ptr is not None:
        b = load_pieces(b_ptr, tl.zeros_like(starts), live, N, BLOCK)
    h = ()
    for i in tl.static_range(PIECES):
        h += (x[i] if res_ptr is None else rounded(x[i] + res[i], h_ptr),)
        if res_ptr is not None:
            store_piece(h_ptr, starts, live, i, h[i], N, BLOCK)
    hat, _ = standardise(h, live, eps, N, BLOCK)
    for i in tl.static_range(PIECES):
        y = hat[i] if w_ptr is None else hat[i] * w[i]
        store_piece(y_ptr, starts, live, i, y if b_ptr is None else y + b[i], N, BLOCK)


@triton.jit
def sum_rows(piece):
    """Add up a piece's rows. For a few, in different warps, halving is quicker than `tl.sum`."""
    if piece.shape[0] > 32:
        piece = tl.sum(piece, 0, keep_dims=True)
    for _ in tl.static_range(5):
        if piece.shape[0] > 1:
            halves = tl.reshape(piece, (2, piece.shape[0] // 2, piece.shape[1]))
            upper, lower = tl.split(tl.permute(halves, (1, 2, 0)))
            piece = upper + lower
    return piece


@triton.jit(do_not_specialize=["M"])
def backward_kernel(
    h_ptr, dy_ptr, dh_ptr, w_ptr, dx_ptr, dw_ptr, db_ptr, M, eps,
    N: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """Take every num_programs-th group of ROWS rows: store its dx, and sum its shares.

    dy and dh are the gradients of the two outputs. dw and db have a row for each program.
    """
    PIECES: tl.constexpr = (N + BLOCK - 1) // BLOCK
    pid, zeros = tl.program_id(0).to(tl.int64), tl.zeros((ROWS, BLOCK), tl.float32)
    if w_ptr is not None:  # once for each row: a broadcast would cost a change of layout
        w = load_pieces(w_ptr, tl.zeros((ROWS, 1), tl.int32), True, N, BLOCK)
    dw, db = (zeros,) * PIECES, (zeros,) * PIECES
    for first in tl.range(pid * ROWS, M, tl.num_programs(0) * ROWS, num_stages=STAGES):
        # From the end: those rows of dy were written last, and may still be in the cache.
        rows = M - ROWS - first + tl.arange(0, ROWS)[:, None]
        starts, live = rows * N, rows >= 0
        h = load_pieces(h_ptr, starts, live, N, BLOCK)
        dy = load_pieces(dy_ptr, starts, live, N, BLOCK)
        if dh_ptr is not None:
            dh = load_pieces(dh_ptr, starts, live, N, BLOCK)
        hat, rstd = standardise(h, live, eps, N, BLOCK)
        g, next_dw, next_db, total, products = (), (), (), zeros, zeros
        for i in tl.static_range(PIECES):
            # A plain product would be fused into g - level, and equal values would not cancel.
            g += (dy[i] if w_ptr is None else tl.fma(dy[i], w[i], 0.0),)
            next_dw += (dw[i] + dy[i] * hat[i],)
            next_db += (db[i] + dy[i],)
            total += g[i]
            products += g[i] * hat[i]
        dw, db = next_dw, next_db
        if dx_ptr is not None:
            level = tl.sum(total, 1, keep_dims=True) / N
            along = tl.sum(products, 1, keep_dims=True) / N
            for i in tl.static_range(PIECES):
                dx = rstd * (g[i] - level - hat[i] * along)
                if dh_ptr is not None:
                    dx += dh[i]
                store_piece(dx_ptr, starts, live, i, dx, N, BLOCK)
    for i in tl.static_range(PIECES):
        if dw_ptr is not None:
            store_piece(dw_ptr, pid * N, True, i, sum_rows(dw[i]), N, BLOCK)
        if db_ptr is not None:
            store_piece(db_ptr, pid * N, True, i, sum_rows(db[i]), N, BLOCK)


@triton.jit
def load_sum(x_ptr, res_ptr, h_ptr, offs, mask, EVICT: tl.constexpr):
    """Load a block of h = x + res. h_ptr gives only its dtype."""
    h = tl.load(x_ptr + offs, mask, 0.0, eviction_policy=EVICT).to(tl.float32)
    if res_ptr is not None:
        res = tl.load(res_ptr + offs, mask, 0.0, eviction_policy=EVICT).to(tl.float32)
        h = rounded(h + res, h_ptr)
    return h


@triton.jit
def part_of_row(N, BLOCK: tl.constexpr):
    """Return this program's long row, its first columns, their stride and its number of steps.

    The num_programs(1) programs that share a row take its blocks in turn.
    """
    first, stride = tl.program_id(1).to(tl.int64) * BLOCK, tl.num_programs(1).to(tl.int64) * BLOCK
    steps = tl.cdiv(N - first, stride)
    return tl.program_id(0).to(tl.int64), first + tl.arange(0, BLOCK), stride, steps


@triton.jit
def merge(count, mean, squares, total, products):
    """Combine the statistics of a row's parts, with no difference of large sums.

    With c = h - mean and g = dy * w, the last three are the sums of c * c, g and g * c.
    """
    n = tl.sum(count)
    centre = tl.div_rn(tl.sum(count * mean), n)
    gap = mean - centre
    squares, products = tl.sum(squares + count * gap * gap), tl.sum(products + total * gap)
    return n, centre, squares, tl.sum(total), products


@triton.jit
def sum_part(x_ptr, res_ptr, h_ptr, dy_ptr, w_ptr, N, BLOCK: tl.constexpr):
    """Return the statistics of this program's part of its row, by Welford's method."""
    row, first, stride, steps = part_of_row(N, BLOCK)
    zeros = tl.zeros((BLOCK,), tl.float32)
    mean, squares, total, products = zeros, zeros, zeros, zeros  # of each lane
    for step in range(steps):
        cols = first + step * stride
        h = load_sum(x_ptr, res_ptr, h_ptr, row * N + cols, cols < N, "")
        gap = tl.where(cols < N, h - mean, 0.0)
        moved = mean + gap / (step + 1)
        squares += gap * (h - moved)
        if dy_ptr is not None:
            g = tl.load(dy_ptr + row * N + cols, cols < N, 0.0).to(tl.float32)
            if w_ptr is not None:
                g *= tl.load(w_ptr + cols, cols < N, 0.0).to(tl.float32)
            products += g * (h - moved) + total * (mean - moved)
            total += g
        mean = moved
    count = tl.where(first + (steps - 1) * stride < N, steps, steps - 1).to(tl.float32)
    return merge(count, mean, squares, total, products)


@triton.jit
def merge_parts(sums_ptr, parts, PARTS: tl.constexpr):
    """Return the statistics of row program_id(0), from those of its parts."""
    each, found = tl.arange(0, PARTS), ()
    ptrs = sums_ptr + SUMS * (tl.program_id(0).to(tl.int64) * parts + each)
    for i in tl.static_range(SUMS):
        found += (tl.load(ptrs + i, each < parts, 0.0),)
    return merge(found[0], found[1], found[2], found[3], found[4])


@triton.jit
def store_sums(sums_ptr, sums):
    part = tl.program_id(0).to(tl.int64) * tl.num_programs(1) + tl.program_id(1)
    for i in tl.static_range(SUMS):
        tl.store(sums_ptr + SUMS * part + i, sums[i])


@triton.jit
def parts_kernel(x_ptr, res_ptr, h_ptr, dy_ptr, w_ptr, sums_ptr, N, BLOCK: tl.constexpr):
    """Read long rows for the first time, and fill the (M, parts, SUMS) sums."""
    store_sums(sums_ptr, sum_part(x_ptr, res_ptr, h_ptr, dy_ptr, w_ptr, N, BLOCK))


@triton.jit(do_not_specialize=["parts"])
def merge_kernel(sums_ptr, merged_ptr, parts, PARTS: tl.constexpr):
    """Merge a row's parts once, for the many programs of the backward pass."""
    store_sums(merged_ptr, merge_parts(sums_ptr, parts, PARTS))


@triton.jit
def long_kernel(
    x_ptr, res_ptr, w_ptr, b_ptr, y_ptr, h_ptr, sums_ptr, N, eps,
    BLOCK: tl.constexpr, PARTS: tl.constexpr,
):  # fmt: skip
    """Normalise one part of a long row. With no sums, that is the whole row, and is summed here."""
    row, first, stride, steps = part_of_row(N, BLOCK)
    if sums_ptr is None:
        _, mean, squares, _, _ = sum_part(x_ptr, res_ptr, h_ptr, None, None, N, BLOCK)
    else:
        _, mean, squares, _, _ = merge_parts(sums_ptr, tl.num_programs(1), PARTS)
    rstd = tl.rsqrt(squares / N + eps)
    for step in range(steps):  # from the end, which is the likeliest to be still in the cache
        cols = first + (steps - 1 - step) * stride
        offs, mask = row * N + cols, cols < N
        h = load_sum(x_ptr, res_ptr, h_ptr, offs, mask, "evict_first")
        y = (h - mean) * rstd
        if w_ptr is not None:
            y *= tl.load(w_ptr + cols, mask, 0.0).to(tl.float32)
        if b_ptr is not None:
            y += tl.load(b_ptr + cols, mask, 0.0).to(tl.float32)
        tl.store(y_ptr + offs, y, mask)
        if res_ptr is not None:
            tl.store(h_ptr + offs, h, mask)


@triton.jit(do_not_specialize=["M"])
def long_backward_kernel(
    h_ptr, dy_ptr, dh_ptr, w_ptr, dx_ptr, dw_ptr, db_ptr, sums_ptr, M, N, eps, BLOCK: tl.constexpr
):
    """Do as `backward_kernel` does, for BLOCK columns of long rows whose sums are known."""
    cols = (tl.num_programs(0) - 1 - tl.program_id(0)).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    pid, mask = tl.program_id(1).to(tl.int64), cols < N
    dw, db = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    w = 1.0 if w_ptr is None else tl.load(w_ptr + cols, mask, 0.0).to(tl.float32)
    for done in range(pid, M, tl.num_programs(1)):
        offs, sums = (M - 1 - done) * N + cols, sums_ptr + (M - 1 - done) * SUMS
        h = tl.load(h_ptr + offs, mask, 0.0).to(tl.float32)
        dy = tl.load(dy_ptr + offs, mask, 0.0).to(tl.float32)
        dh = 0.0 if dh_ptr is None else tl.load(dh_ptr + offs, mask, 0.0).to(tl.float32)
        mean, squares = tl.load(sums + 1), tl.load(sums + 2)
        total, products = tl.load(sums + 3), tl.load(sums + 4)
        rstd = tl.rsqrt(squares / N + eps)
        hat = (h - mean) * rstd
        dw += dy * hat
        db += dy
        if dx_ptr is not None:
            dx = rstd * (dy * w - total / N - hat * (rstd * products / N))
            tl.store(dx_ptr + offs, dx + dh, mask)
    if dw_ptr is not None:
        tl.store(dw_ptr + pid * N + cols, dw, mask)
    if db_ptr is not None:
        tl.store(db_ptr + pid * N + cols, db, mask)


@triton.jit
def sum_shares(shares_ptr, out_ptr, P, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    cols = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((ROWS, BLOCK), tl.float32)
    for first in range(0, P, ROWS):
        rows = first + tl.arange(0, ROWS)[:, None].to(tl.int64)
        total += tl.load(shares_ptr + rows * N + cols, (rows < P) & (cols < N), 0.0)
    tl.store(out_ptr + cols, tl.sum(total, 0), cols < N)


@triton.jit(do_not_specialize=["P"])
def shares_kernel(a_ptr, a_out, b_ptr, b_out, P, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Add up BLOCK columns of the (P, N) shares a or b, in the same order on every run."""
    if tl.program_id(1) == 0:
        sum_shares(a_ptr, a_out, P, N, ROWS, BLOCK)
    else:
        sum_shares(b_ptr, b_out, P, N, ROWS, BLOCK)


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


class Plan(NamedTuple):
    """How one pass covers the matrix. Backward, each of `programs` leaves shares of dw and db."""

    programs: int  # that divide the rows among them
    warps: int
    tile: tuple[int, ...]  # the kernel's constants
    parts: int = 0  # how many programs share a long row, or 0 if rows stay in registers


@functools.lru_cache(maxsize=4096)
def plan(M: int, N: int, device: int, loaded: int = 0) -> Plan:
    """Plan the forward pass, or a backward pass that loads `loaded` bytes for each element."""
    gpu = torch.cuda.get_device_properties(device) if device >= 0 else None
    sms, backward = gpu.multi_processor_count if gpu else 2, loaded > 0
    held = HELD_BACKWARD if backward else HELD_FORWARD
    if held < N:
        # Backward, a thread needs more registers, and smaller programs fill an SM better.
        block, warps, resident = (STEP // 2, 8, 3) if backward else (STEP, 16, 2)
        steps = triton.cdiv(N, block)
        # Split rows only to fill the GPU: it costs another launch.
        parts = min(triton.cdiv(resident * sms, M), steps, PARTS) if sms > M else 1
        return Plan(min(M, max(4 * sms // steps, 1)) if backward else M, warps, (block,), parts)

    # A thread holds 8 elements of each piece. Up to five pieces mean few threads and cheap sums.
    block = max(triton.next_power_of_2(triton.cdiv(N, 5)), min(triton.next_power_of_2(N), 256))
    block = min(block, 2048 if backward else 4096)
    pieces = triton.cdiv(N, block)
    if backward and pieces == 4 and block in (512, 1024):  # one block fits, and allows more warps
        block, pieces = 4 * block, 1
    filled = 16 if pieces <= 2 else 8  # the warps that fill an SM's registers, backward
    if pieces == 1:  # a thread then holds 16 elements
        warps = 8 if backward else 4
        rows = warps * 512 // max(block, 8)
    else:
        warps = max(block // 256, filled // 2 if backward else 2)
        rows = warps * 256 // block
    if not backward:
        return Plan(triton.cdiv(M, rows), warps, (N, rows, block))
    # Run only what the GPU holds at once, for few shares. Load up to two steps ahead, if they fit.
    resident, shared = filled // warps, getattr(gpu, "shared_memory_per_block_optin", 2**16)
    ahead = min(2, shared * 3 // 4 // (resident * rows * pieces * block * loaded))
    return Plan(min(triton.cdiv(M, rows), sms * resident), warps, (N, rows, block, 1 + ahead))


def dense(tensor: Tensor | None) -> Any:
    return tensor if tensor is None else tensor.contiguous()


def spread(grads: list[Tensor], wanted: list[bool]) -> list[Any]:
    """Put None in the place of each gradient that was not wanted: an operator cannot return it."""
    return [grads[wanted[:i].count(True)] if want else None for i, want in enumerate(wanted)]


def forward_outputs(x: Tensor, res: Any, w: Any, b: Any, N: int, eps: float, widen: bool) -> Any:
    """Return an empty y and, with a residual, an empty h."""
    dtype = x.dtype if res is None else torch.promote_types(x.dtype, res.dtype)
    like = x.contiguous()
    y = torch.empty_like(like, dtype=torch.float32 if widen else dtype)
    return [y] if res is None else [y, torch.empty_like(like, dtype=dtype)]


@opaque(forward_outputs)
def layer_norm_forward(
    x: Tensor, res: Tensor | None, w: Tensor | None, b: Tensor | None,
    N: int, eps: float, widen: bool,
) -> list[Tensor]:  # fmt: skip
    x, res, w, b = x.contiguous(), dense(res), dense(w), dense(b)
    outputs = forward_outputs(x, res, w, b, N, eps, widen)
    if not (size := x.numel()):
        return outputs
    M, y, h = size // N, outputs[0], None if res is None else outputs[1]
    programs, warps, tile, parts = plan(M, N, x.get_device())
    tensors = (x, res, w, b, y, h)
    if not parts:
        launch(fast_layer_norm_kernel, (programs, 1, 1), tensors, (M, eps, *tile), warps)
        return outputs
    grid, sums = (M, parts, 1), None
    if parts > 1:
        sums = x.new_empty((M, parts, SUMS.value), dtype=torch.float32)
        launch(parts_kernel, grid, (x, res, h, None, None, sums), (N, *tile), warps)
    launch(long_kernel, grid, (*tensors, sums), (N, eps, *tile, PARTS), warps)
    return outputs


def backward_outputs(
    h: Tensor, dy: Any, dh: Any, w: Any, b: Any, N: int, eps: float, wanted: Any
) -> list[Tensor]:
    """Return those that are wanted of an empty dx, dw and db."""
    return [t.new_empty(t.shape) for t, want in zip((h, w, b), wanted, strict=True) if want]


@opaque(backward_outputs)
def layer_norm_backward(
    h: Tensor, dy: Tensor, dh: Tensor | None, w: Tensor | None, b: Tensor | None,
    N: int, eps: float, wanted: list[bool],
) -> list[Tensor]:  # fmt: skip
    outputs = backward_outputs(h, dy, dh, w, b, N, eps, wanted)
    if not h.numel():
        return [output.zero_() for output in outputs]
    h, dy, dh, w = h.contiguous(), dy.contiguous(), dense(dh), dense(w)
    M, (dx, *grads) = h.numel() // N, spread(outputs, wanted)
    loaded = sum(t.element_size() for t in (h, dy, dh) if t is not None)
    P, warps, tile, parts = plan(M, N, h.get_device(), loaded)
    shares = [g if g is None or P == 1 else h.new_empty((P, N), dtype=torch.float32) for g in grads]
    tensors = (h, dy, dh, w, dx, *shares)
    if not parts:
        launch(backward_kernel, (P, 1, 1), tensors, (M, eps, *tile), warps)
    else:
        sums = merged = h.new_empty((M, parts, SUMS.value), dtype=torch.float32)
        launch(parts_kernel, (M, parts, 1), (h, None, None, dy, w, sums), (N, *tile), warps)
        if parts > 1:
            merged = sums.new_empty((M, SUMS.value))
            launch(merge_kernel, (M, 1, 1), (sums, merged), (parts, PARTS))
        grid = (-(-N // tile[0]), P, 1)
        launch(long_backward_kernel, grid, (*tensors, merged), (M, N, eps, *tile), warps)
    if pairs := [pair for pair in zip(shares, grads, strict=True) if pair[0] is not pair[1]]:
        # Few columns to a program, so that there are many: this kernel's time is all latency.
        rows, block, warps = (128, 16, 16) if P > 16 else (16, 128, 4)
        grid = (-(-N // block), len(pairs), 1)
        launch(shares_kernel, grid, (*pairs[0], *pairs[-1]), (P, N, rows, block), warps)
    return outputs


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, res: Any, w: Any, b: Any, N: int, eps: float, widen: bool
    ) -> Any:
        outputs = layer_norm_forward(x, res, w, b, N, eps, widen)
        ctx.save_for_backward(x if res is None else outputs[1], w, b)
        ctx.N, ctx.eps = N, eps
        if not torch.compiler.is_compiling():
            ctx.set_materialize_grads(False)  # an unused output's gradient is None, and not zeros
        return outputs[0] if res is None else tuple(outputs)

    @staticmethod
    def backward(ctx: Any, dy: Any, dh: Any = None) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_layer_norm has no second derivative")
        (h, w, b), (for_x, for_res, for_w, for_b) = ctx.saved_tensors, ctx.needs_input_grad[:4]
        dx, dw, db, wanted = dh, None, None, [for_x or for_res, for_w, for_b]
        if dy is not None:
            grads = layer_norm_backward(h, dy, dh, w, b, ctx.N, ctx.eps, wanted)
            dx, dw, db = spread(grads, wanted)
        # x and res enter only through their sum. Autograd casts or copies dx where it must.
        return dx if for_x else None, dx if for_res else None, dw, db, None, None, None


def check(name: str, tensor: Tensor, shape: tuple[int, ...], device: torch.device) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name}'s shape must be {tuple(shape)}, got {tuple(tensor.shape)}")
    if tensor.dtype not in DTYPES:
        raise ValueError(f"{name}'s dtype must be one of {DTYPES}, got {tensor.dtype}")
    if tensor.device != device:
        raise ValueError(f"{name}'s device must be {device}, got {tensor.device}")


def fast_layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    residual: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return what `torch.nn.functional.layer_norm` does.

    With `residual`, normalise `input + residual`, and return the result and that sum.
    """
    shape, on_gpu, tracked = tuple(normalized_shape), input.is_cuda, input.requires_grad
    if not shape or input.shape[-len(shape) :] != shape:
        raise ValueError(f"input's shape {input.shape} must end in normalized_shape {shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"input's dtype must be one of {DTYPES}, got {input.dtype}")
    if not (on_gpu or INTERPRETED):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if weight is not None:
        check("weight", weight, shape, input.device)
        tracked = tracked or weight.requires_grad
    if bias is not None:
        check("bias", bias, shape, input.device)
        tracked = tracked or bias.requires_grad
    if residual is not None:
        check("residual", residual, input.shape, input.device)
        tracked = tracked or residual.requires_grad
    widen = on_gpu and torch.is_autocast_enabled("cuda")  # which returns float32
    N, eps = math.prod(shape), float(eps)
    if tracked and torch.is_grad_enabled():
        if residual is input:  # torch.compile refuses a Function that is given one tensor twice
            residual = input.view_as(input)
        if bias is weight and bias is not None:
            bias = bias.view_as(bias)
        return LayerNorm.apply(input, residual, weight, bias, N, eps, widen)
    outputs = layer_norm_forward(input, residual, weight, bias, N, eps, widen)
    return outputs[0] if residual is None else (outputs[0], outputs[1])


def run(M: int = 8, N: int = 300) -> bool:
    """Return whether both outputs and all gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    shapes = ((M, N), (M, N), (N,), (N,))
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    x, residual, weight, bias = inputs
    grads = (torch.randn(M, N, device=device), torch.randn(M, N, device=device))
    h = x + residual
    expected = (torch.nn.functional.layer_norm(h, (N,), weight, bias, 1e-3), h)
    results = []
    for out in (fast_layer_norm(x, (N,), weight, bias, 1e-3, residual), expected):
        results.append([*out, *torch.autograd.grad(out, inputs, grads)])
    # float32 sums in another order. The gradients of weight and bias add up M rows.
    atol = 2e-5 + 1e-6 * M
    return all(torch.allclose(a, b, rtol=1e-5, atol=atol) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
