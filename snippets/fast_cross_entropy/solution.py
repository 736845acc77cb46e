# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_cross_entropy` replaces `torch.nn.functional.cross_entropy` with class indices.

It refuses probabilities as targets, float64, a gradient for `weight` and a second derivative.
A target that is neither a class nor `ignore_index` makes its loss and its row's gradient NaN:
raising an error would make the host wait for the GPU.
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
SMALL = 2**20  # below this many logits latency counts, not bandwidth, so threads take fewer
BUSY = 2048  # with fewer warps than this, cutting long rows into parts repays a second launch
LOG2_E = tl.constexpr(1.4426950408889634)  # exp(x) is exp2(x * LOG2_E)


@triton.jit
def rows_of(tile, K, BLOCK_M: tl.constexpr, BLOCK_K: tl.constexpr):
    """Return the m and k of a tile's rows. The logits are (M, C, K), with classes on axis 1."""
    across = tl.cdiv(K, BLOCK_K)
    m = (tile // across).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    k = (tile % across).to(tl.int64) * BLOCK_K + tl.arange(0, BLOCK_K)[None, :]
    return m, k


@triton.jit
def each(rows):
    """Give one value a row, (BLOCK_M, BLOCK_K), to each of the row's classes."""
    return rows[:, None, :]


@triton.jit
def peel(start, C, PEEL: tl.constexpr):
    """Cut rows of C at vector boundaries: return the new start and length, and the ends' classes.

    Vector loads need that, and an odd vocabulary leaves most rows off a boundary.
    """
    aligned = (start + PEEL - 1) // PEEL * PEEL
    head = each(aligned - start).to(tl.int32)
    length = (C - head) // PEEL * PEEL
    ends = tl.arange(0, 2 * PEEL)[None, :, None]
    return aligned, head, length, tl.where(ends < head, ends, length + ends)


@triton.jit
def row_max(x):
    """Reduce axis 1. A lone row goes by way of a scalar, which ties no two blocks' layouts."""
    return tl.full((1, 1), tl.max(x), x.dtype) if x.numel == x.shape[1] else tl.max(x, 1)


@triton.jit
def row_sum(x):
    return tl.full((1, 1), tl.sum(x), x.dtype) if x.numel == x.shape[1] else tl.sum(x, 1)


@triton.jit
def finite(top):
    """Return what to subtract from a row whose maximum is `top`: -inf - -inf would be NaN."""
    return tl.where(top == float("-inf"), 0.0, top)


@triton.jit
def fold(sums, x, classes, mask, picked, weight_ptr, SMOOTH: tl.constexpr):
    """Add a block of logits to its rows' sums.

    They are the maximum, and the sum of exp(x - maximum). Smoothing adds the weighted sum of
    picked - x, in which large logits cannot cancel, and the sum of the weights.
    """
    top, total, gap, mass = sums
    new_top = tl.maximum(top, row_max(x))
    total *= tl.exp2((top - finite(new_top)) * LOG2_E)
    total += row_sum(tl.exp2((x - each(finite(new_top))) * LOG2_E))
    if SMOOTH:
        gaps = tl.where(mask, each(finite(picked)) - x, 0.0)
        if weight_ptr is not None:
            weights = tl.load(weight_ptr + tl.broadcast_to(classes, x.shape), mask, 0.0)
            gaps *= weights.to(tl.float32)
            mass += row_sum(weights.to(tl.float32))
        gap += row_sum(gaps)
    return new_top, total, gap, mass


@triton.jit
def store_reduced(out_ptr, divisor_ptr, loss, count, MEAN: tl.constexpr):
    """Store the sum or the mean, and what it was divided by. A mean of nothing is NaN."""
    divisor = count if MEAN else tl.full((), 1.0, tl.float32)
    tl.store(out_ptr, tl.div_rn(loss, divisor))
    if divisor_ptr is not None:
        tl.store(divisor_ptr, divisor)


@triton.jit(do_not_specialize=["M", "C", "stride_m", "span", "parts", "ignore_index"])
def fast_cross_entropy_kernel(
    x_ptr, target_ptr, weight_ptr, out_ptr, saved_ptr, sums_ptr, parts_ptr,
    ignore_index, smoothing, SMOOTH: tl.constexpr, REDUCTION: tl.constexpr,
    M, C, K, stride_m, stride_c, stride_k, span, parts, MERGE: tl.constexpr, ALIGN: tl.constexpr,
    PEEL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Find the losses of BLOCK_M * BLOCK_K rows, and store them or their sum.

    Rows cut into parts of `span` classes take two launches: one that stores each part's sums in
    parts_ptr, and one to MERGE them. saved_ptr gets the divisor, and from element 4, which is
    aligned, each row's maximum, then each row's sum, then the mean weight if smoothing needs it.
    """
    tile, part = tl.program_id(0), tl.program_id(1)
    m, k = rows_of(tile, K, BLOCK_M, BLOCK_K)
    row, live = m * K + k, (m < M) & (k < K)
    start = m * (stride_m // ALIGN * ALIGN) + k * stride_k  # the same value, but visibly aligned
    lanes = tl.arange(0, BLOCK_C)[None, :, None]
    target = tl.load(target_ptr + row, live, 0).to(tl.int64)
    kept = live & (target != ignore_index)
    known = kept & (target >= 0) & (target < C)
    picked = tl.load(x_ptr + start + target * stride_c, known, float("nan")).to(tl.float32)

    zeros = tl.zeros((BLOCK_M, BLOCK_K), tl.float32)
    if MERGE:
        all_ptr, mask = parts_ptr + 4 * (each(row) * parts + lanes), each(live) & (lanes < parts)
        tops = tl.load(all_ptr, mask, float("-inf"))
        top = row_max(tops)
        totals = tl.load(all_ptr + 1, mask, 0.0) * tl.exp2((tops - each(finite(top))) * LOG2_E)
        total = row_sum(totals)
        gap = row_sum(tl.load(all_ptr + 2, mask, 0.0))
        mass = row_sum(tl.load(all_ptr + 3, mask, 0.0))
    else:
        sums = (zeros - float("inf"), zeros, zeros, zeros)
        head, length = 0, C // ALIGN * ALIGN if stride_c == 1 else C
        first, last = part * span, tl.minimum(part * span + span, C)
        if BLOCK_M * BLOCK_K == 1:
            last = tl.max(tl.where(kept, last, 0))  # padding costs no reads
        if PEEL:
            ends_ptr = x_ptr + each(start)
            start, head, length, ends = peel(start, C, PEEL)
            on_ends = each(live) & (ends < C) & (part == 0)
            end_x = tl.load(ends_ptr + ends, on_ends, float("-inf")).to(tl.float32)
        for step in range(first // BLOCK_C, tl.cdiv(last, BLOCK_C)):
            c = step * BLOCK_C + lanes
            mask = each(live) & (c < length)
            x = tl.load(x_ptr + each(start) + c.to(tl.int64) * stride_c, mask, float("-inf"))
            sums = fold(sums, x.to(tl.float32), head + c, mask, picked, weight_ptr, SMOOTH)
        if PEEL:
            sums = fold(sums, end_x, ends, on_ends, picked, weight_ptr, SMOOTH)
        top, total, gap, mass = sums

    if parts_ptr is not None and not MERGE:
        mine_ptr = parts_ptr + 4 * (row * parts + part)
        tl.store(mine_ptr, top, live)
        tl.store(mine_ptr + 1, total, live)
        tl.store(mine_ptr + 2, gap, live)
        tl.store(mine_ptr + 3, mass, live)
    else:
        # Subtract the two large numbers first: top + log(total) would round away digits.
        surprise = (top - picked) + tl.log(total)
        weight = tl.where(kept, 1.0, 0.0)
        if weight_ptr is not None:
            weight *= tl.load(weight_ptr + target, known, 1.0).to(tl.float32)
        loss = weight * surprise
        if SMOOTH:
            mean_weight = 1.0 if weight_ptr is None else mass / C
            loss = (1 - smoothing) * loss + smoothing * (mean_weight * surprise + gap / C)
        loss = tl.where(kept, loss, 0.0)
        if saved_ptr is not None:
            plane = tl.cast(M, tl.int64) * K
            tl.store(saved_ptr + 4 + row, top, live)
            tl.store(saved_ptr + 4 + plane + row, total, live)
            if SMOOTH and weight_ptr is not None:
                tl.store(saved_ptr + 4 + 2 * plane + row, mean_weight, live)
        if REDUCTION == "none":
            tl.store(out_ptr + row, loss, live)
        elif sums_ptr is None:  # this is the only program
            store_reduced(out_ptr, saved_ptr, tl.sum(loss), tl.sum(weight), REDUCTION == "mean")
        else:
            tl.store(sums_ptr + 2 * tile.to(tl.int64), tl.sum(loss))
            tl.store(sums_ptr + 2 * tile.to(tl.int64) + 1, tl.sum(weight))


@triton.jit(do_not_specialize=["tiles"])
def add_losses_kernel(sums_ptr, out_ptr, saved_ptr, tiles, MEAN: tl.constexpr, BLOCK: tl.constexpr):
    """In one program, and so in one order, add up each tile's loss and its targets' weight."""
    pairs = tl.zeros((BLOCK, 2), tl.float32)
    for first in range(0, tiles, BLOCK):
        tile = first + tl.arange(0, BLOCK)[:, None]
        pairs += tl.load(sums_ptr + 2 * tile.to(tl.int64) + tl.arange(0, 2), tile < tiles, 0.0)
    loss, count = tl.split(tl.sum(pairs, 0))
    store_reduced(out_ptr, saved_ptr, loss, count, MEAN)


@triton.jit
def gradient(x, classes, mask, row, weight_ptr, SMOOTH: tl.constexpr):
    """Return a block of dx: a multiple of the softmax, less what the target and smoothing take."""
    target, kept, top, share, hit, spread = row
    dx = tl.exp2((x.to(tl.float32) - each(top)) * LOG2_E) * each(share)
    dx = tl.where(classes == each(target), dx - each(hit), dx)
    if SMOOTH:
        weights = 1.0
        if weight_ptr is not None:
            weights = tl.load(weight_ptr + tl.broadcast_to(classes, x.shape), mask).to(tl.float32)
        dx -= each(spread) * weights
    return tl.where(each(kept), dx, 0.0)


@triton.jit(do_not_specialize=["M", "C", "stride_m", "dx_stride_m", "ignore_index"])
def cross_entropy_backward_kernel(
    x_ptr, target_ptr, weight_ptr, saved_ptr, dloss_ptr, dx_ptr,
    ignore_index, smoothing, SMOOTH: tl.constexpr, REDUCTION: tl.constexpr,
    M, C, K, stride_m, stride_c, stride_k, dx_stride_m, dx_stride_c, dx_stride_k,
    ALIGN: tl.constexpr, PEEL: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Store one block of dx. With PEEL, dx has the strides of x."""
    # Last rows first: the forward pass may have left them in the cache.
    pid, steps = tl.num_programs(0) - 1 - tl.program_id(0), tl.cdiv(C, BLOCK_C)
    m, k = rows_of(pid // steps, K, BLOCK_M, BLOCK_K)
    row, live, plane = m * K + k, (m < M) & (k < K), tl.cast(M, tl.int64) * K
    start = m * (stride_m // ALIGN * ALIGN) + k * stride_k
    dx_start = m * (dx_stride_m // ALIGN * ALIGN) + k * dx_stride_k
    head, length = 0, C // ALIGN * ALIGN if stride_c == 1 else C
    if PEEL:
        unpeeled = each(start)
        start, head, length, ends = peel(start, C, PEEL)
        dx_start = start
    c = pid % steps * BLOCK_C + tl.arange(0, BLOCK_C)[None, :, None]
    mask = each(live) & (c < length)
    target = tl.load(target_ptr + row, live, 0).to(tl.int64)
    kept = live & (target != ignore_index)
    wanted = mask & each(kept) if BLOCK_M * BLOCK_K == 1 else mask  # padding costs no reads
    x = tl.load(x_ptr + each(start) + c.to(tl.int64) * stride_c, wanted, 0.0)

    if REDUCTION == "none":
        scale = tl.load(dloss_ptr + row, live, 0.0).to(tl.float32)
    else:
        scale = tl.div_rn(tl.load(dloss_ptr).to(tl.float32), tl.load(saved_ptr))
    known = (target >= 0) & (target < C)
    scale = tl.where(known, scale, float("nan"))
    hit = scale
    if weight_ptr is not None:
        hit *= tl.load(weight_ptr + target, kept & known, 1.0).to(tl.float32)
    share = hit
    if SMOOTH:
        hit *= 1 - smoothing
        mean_weight = 1.0
        if weight_ptr is not None:
            mean_weight = tl.load(saved_ptr + 4 + 2 * plane + row, live, 0.0)
        share = hit + scale * smoothing * mean_weight
    top = tl.load(saved_ptr + 4 + row, live, 0.0)
    share = tl.div_rn(share, tl.load(saved_ptr + 4 + plane + row, live, 1.0))
    facts = (target.to(tl.int32), kept, top, share, hit, scale * smoothing / C)

    dx = gradient(x, head + c, mask, facts, weight_ptr, SMOOTH)
    tl.store(dx_ptr + each(dx_start) + c.to(tl.int64) * dx_stride_c, dx, mask)
    if PEEL:  # noqa: SIM102 - settled when compiling, unlike the next
        if pid % steps == 0:
            on_ends = each(live) & (ends < C)
            end_x = tl.load(x_ptr + unpeeled + ends, on_ends, 0.0)
            end_dx = gradient(end_x, ends, on_ends, facts, weight_ptr, SMOOTH)
            tl.store(dx_ptr + unpeeled + ends, end_dx, on_ends)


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


@functools.lru_cache(4096)
def plan(shape: tuple[int, ...], *layouts: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """Return the grid, scalars and warps of each launch, given x's strides and, backward, dx's."""
    M, C, K = (1, *shape, 1) if len(shape) == 1 else (*shape, 1)[:3]
    strides = [s for old in layouts for s in ((0, *old, 0) if len(old) == 1 else (*old, 0)[:3])]
    by_m, by_c, by_k = strides[0::3], strides[1::3], strides[2::3]
    backward, dense = len(layouts) == 2, by_c[0] == 1  # dense: a row's classes are neighbours
    align = math.gcd(*by_m, C if 1 in by_c else 0, 8)
    vectors = math.gcd(align, *by_k) >= 4 if dense else K % 16 == 0
    ragged = dense and not vectors and C > 128 and layouts[0] == layouts[-1]
    # Logits a warp. Short rows share a program of one warp, whose sums need no barrier. With no
    # vector loads, each logit costs more registers.
    tile = 256 if M * C * K < SMALL else 1024 if vectors or ragged else 512
    across = 1 if dense else min(triton.next_power_of_2(K), 64)
    block_c = min(triton.next_power_of_2(C), tile // across)
    rows, warps = min(tile // block_c, 256), 1
    if not backward and rows == 1 and (C > 8192 or M * K < BUSY):  # too long a walk for one warp
        block_c = min(triton.next_power_of_2(C), 4096)
        warps = block_c // tile
    block_k = min(triton.next_power_of_2(K), rows)
    block_m = rows // block_k
    tiles, steps = triton.cdiv(M, block_m) * triton.cdiv(K, block_k), triton.cdiv(C, block_c)
    edge = max(16 * warps // rows, 8) if ragged else 0  # the ends make a logit or two a thread
    sizes, blocks = (M, C, K, *strides), (1 if ragged else align, edge, block_m, block_c, block_k)
    if backward:
        return [((tiles * steps, 1, 1), (*sizes, *blocks), warps)]
    if tiles * warps >= BUSY or steps <= 4:
        return [((tiles, 1, 1), (*sizes, steps * block_c, 1, False, *blocks), warps)]
    span = triton.cdiv(steps, min(2 * BUSY // (tiles * warps), 1024)) * block_c
    parts = triton.cdiv(C, span)
    block_p = max(triton.next_power_of_2(parts), 32)  # the merge sees a row's parts as its classes
    merged_k = min(block_k, 1024 // block_p)
    merged_m = 1024 // block_p // merged_k
    grid = (triton.cdiv(M, merged_m) * triton.cdiv(K, merged_k), 1, 1)
    return [
        ((tiles, parts, 1), (*sizes, span, parts, False, *blocks), warps),
        (grid, (*sizes, span, parts, True, 1, 0, merged_m, block_p, merged_k), 8),
    ]


def forward_outputs(
    x: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None, ignore_index: int,
    smoothing: float, reduction: str, dtype: torch.dtype, save: bool,
) -> list[torch.Tensor]:  # fmt: skip
    """Allocate the loss and, to `save`, what the backward pass needs."""
    out = x.new_empty(target.shape if reduction == "none" else (), dtype=dtype)
    if not save:
        return [out]
    planes = 3 if smoothing > 0 and weight is not None else 2
    return [out, x.new_empty(4 + planes * target.numel(), dtype=torch.float32)]


@opaque(forward_outputs)
def cross_entropy_forward(
    x: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None, ignore_index: int,
    smoothing: float, reduction: str, dtype: torch.dtype, save: bool,
) -> list[torch.Tensor]:  # fmt: skip
    outputs = forward_outputs(x, target, weight, ignore_index, smoothing, reduction, dtype, save)
    out, saved = outputs[0], outputs[1] if save else None
    launches = plan(x.shape, x.stride()) if target.numel() else []
    tiles, sums, parts = launches[-1][0][0] if launches else 0, None, None
    if reduction != "none" and tiles != 1:
        sums = x.new_empty(2 * tiles, dtype=torch.float32)
    if len(launches) == 2:
        parts = x.new_empty(4 * target.numel() * launches[0][0][1], dtype=torch.float32)
    weight = weight if weight is None else weight.contiguous()
    tensors = (x, target.contiguous(), weight, out, saved, sums, parts)
    options = (ignore_index, smoothing, smoothing > 0, reduction)
    for grid, scalars, warps in launches:
        launch(fast_cross_entropy_kernel, grid, tensors, options + scalars, warps)
    if sums is not None:
        block, warps = (1024, 4) if tiles <= 1024 else (8192, 16)  # latency against bandwidth
        scalars = (tiles, reduction == "mean", block)
        launch(add_losses_kernel, (1, 1, 1), (sums, out, saved), scalars, warps)
    return outputs


@opaque(lambda x, *_: torch.empty_like(x))
def cross_entropy_backward(
    x: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None, saved: torch.Tensor,
    dloss: torch.Tensor, ignore_index: int, smoothing: float, reduction: str,
) -> torch.Tensor:  # fmt: skip
    dx = torch.empty_like(x)  # laid out as x, so that undoing a transpose needs no copy
    if dx.numel():
        [(grid, scalars, warps)] = plan(x.shape, x.stride(), dx.stride())
        weight = weight if weight is None else weight.contiguous()
        tensors = (x, target.contiguous(), weight, saved, dloss.contiguous(), dx)
        options = (ignore_index, smoothing, smoothing > 0, reduction)
        launch(cross_entropy_backward_kernel, grid, tensors, options + scalars, warps)
    return dx


class CrossEntropy(torch.autograd.Function):
    """Ties the kernels to autograd. It saves the logits, and two or three numbers a row."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None,
        ignore_index: int, smoothing: float, reduction: str, dtype: torch.dtype,
    ) -> torch.Tensor:  # fmt: skip
        ctx.options = (ignore_index, smoothing, reduction)
        out, saved = cross_entropy_forward(x, target, weight, *ctx.options, dtype, True)
        ctx.save_for_backward(x, target, weight, saved)
        return out

    @staticmethod
    def backward(ctx: Any, dloss: torch.Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_cross_entropy has no second derivative")
        return cross_entropy_backward(*ctx.saved_tensors, dloss, *ctx.options), *[None] * 6


def check(input: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None) -> None:
    """Refuse tensors that the kernels cannot take."""
    shape = input.shape
    if target.is_floating_point() and target.shape == shape:
        raise ValueError("probabilities as targets are not supported: pass class indices")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if target.dtype not in (torch.int64, torch.uint8):
        raise ValueError(f"the target's dtype must be int64 or uint8, got {target.dtype}")
    if not (input.is_cuda or INTERPRETED):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if target.device != input.device:
        raise ValueError(f"the target's device is {target.device}, the input's {input.device}")
    wanted = [(), (1,)] if len(shape) == 1 else [shape[:1] + shape[2:]]
    if not shape or target.shape not in wanted:
        raise ValueError(
            f"shapes must be (N, C, ...) and (N, ...), or (C,) and (): got {shape}, {target.shape}"
        )
    classes = shape[1 if len(shape) > 1 else 0]
    if not 0 < classes <= 2**30:
        raise ValueError(f"there must be 1 to 2**30 classes, but the shape is {shape}")
    if weight is None:
        return
    if weight.shape != (classes,):
        raise ValueError(f"the weight's shape must be ({classes},), got {weight.shape}")
    if weight.dtype not in DTYPES:
        raise ValueError(f"the weight's dtype must be one of {DTYPES}, got {weight.dtype}")
    if weight.device != input.device:
        raise ValueError(f"the weight's device is {weight.device}, the input's {input.device}")
    if weight.requires_grad and torch.is_grad_enabled():
        raise ValueError("the weight has no gradient, here as in torch: detach it")


def fast_cross_entropy(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> torch.Tensor:
    """Return what `torch.nn.functional.cross_entropy` does, for targets that are class indices."""
    check(input, target, weight)
    if size_average is not None or reduce is not None:  # torch's deprecated spelling
        summed = "mean" if size_average is None or size_average else "sum"
        reduction = summed if reduce is None or reduce else "none"
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, got {label_smoothing}")
    autocast = torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")
    dtype = torch.float32 if autocast else input.dtype
    if input.ndim > 3:
        input = input.flatten(2)  # a view, if the strides allow
    elif input.ndim == 1:
        target = target.reshape(())
    args = (input, target, weight, ignore_index, float(label_smoothing), reduction, dtype)
    if input.requires_grad and torch.is_grad_enabled():
        return CrossEntropy.apply(*args)
    return cross_entropy_forward(*args, False)[0]


def run(M: int = 8, C: int = 5001) -> bool:
    """Return whether the loss and its gradient match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, C, device=device, requires_grad=True)
    target, weight = torch.randint(C, (M,), device=device), 1 + torch.rand(C, device=device)
    target[1::3] = -100
    results = []
    for function in (fast_cross_entropy, torch.nn.functional.cross_entropy):
        loss = function(x, target, weight, label_smoothing=0.1)
        results.append([loss, *torch.autograd.grad(loss, x)])
    # A few float32 roundings. Most gradients are near 1 / (M * C), so atol must be well below it.
    atol = 1e-6 / (M * C)
    return all(torch.allclose(a, b, rtol=1e-5, atol=atol) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
