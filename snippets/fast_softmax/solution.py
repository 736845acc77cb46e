# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_softmax` and `fast_log_softmax` replace `torch.softmax` and `torch.log_softmax`.

They take any shape and any `dim`. They refuse a second derivative, and a result that is not
float16, bfloat16, float32 or float64.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
MAX_WARPS = 16 if torch.version.hip else 32  # 1024 threads; AMD's warps have 64
SMALL = 2**20  # below this many elements latency counts, not bandwidth, so threads take fewer
BUSY = 96  # with fewer programs than this, cutting long rows into parts repays a second launch
LOG2_E = tl.constexpr(1.4426950408889634)  # exp(x) is exp2(x * LOG2_E)


@triton.jit
def read(x_ptr, dy_ptr, offs, mask, WIDE: tl.constexpr, EVICT: tl.constexpr):
    """Load a block of x and of dy, padded with what adds nothing to a row's sum."""
    if dy_ptr is None:
        x = tl.load(x_ptr + offs, mask, float("-inf"), eviction_policy=EVICT).to(WIDE)
        dy = x  # never used
    else:
        x = tl.load(x_ptr + offs, mask, 0.0, eviction_policy=EVICT).to(WIDE)
        dy = tl.load(dy_ptr + offs, mask, 0.0, eviction_policy=EVICT).to(WIDE)
    return x, dy


@triton.jit
def each(rows):
    """Give one value a row, (BLOCK_M, BLOCK_K), to each of the row's elements."""
    return rows[:, None, :]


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
def fold(top, total, x, dy, LOG: tl.constexpr, BACKWARD: tl.constexpr, times=1.0):
    """Add a block to its rows' sums. Forward, they are of exp(x - top), top being the maximum."""
    if BACKWARD:
        total += row_sum(dy if LOG else x * dy)
    else:
        new_top = tl.maximum(top, row_max(x))
        total *= tl.exp2((top - finite(new_top)) * LOG2_E)
        total += row_sum(tl.exp2((x - each(finite(new_top))) * LOG2_E) * times)
        top = new_top
    return top, total


@triton.jit
def result(top, total, x, dy, LOG: tl.constexpr, BACKWARD: tl.constexpr):
    """Return a block of the output. A row of only -inf has a total of 0, and so comes out NaN."""
    if BACKWARD:
        out = dy - tl.exp2(x * LOG2_E) * each(total) if LOG else x * (dy - each(total))
    elif LOG:
        out = (x - each(finite(top))) - each(tl.log(total))
    else:
        share = tl.div_rn(1.0, total) if total.dtype == tl.float32 else 1 / total
        out = tl.exp2((x - each(finite(top))) * LOG2_E) * each(share)
    return out


@triton.jit(do_not_specialize=["M", "N", "span"])
def fast_softmax_kernel(
    x_ptr, dy_ptr, out_ptr, parts_ptr, M, N, K, span, LOG: tl.constexpr, ALIGN: tl.constexpr,
    PEEL: tl.constexpr, LOOP: tl.constexpr, BLOCK_P: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Take the softmax along axis 1 of a contiguous (M, N, K), or with dy and x = y its gradient.

    A program has `span` elements of each of BLOCK_M * BLOCK_K rows. It holds the first block in
    registers, and with LOOP reads the others twice. Rows cut into parts take two launches: one
    with no out_ptr, which stores each part's sums in parts_ptr, and one that merges them,
    BLOCK_P at a time.
    """
    BACKWARD: tl.constexpr = dy_ptr is not None
    DOUBLE: tl.constexpr = x_ptr.dtype.element_ty == tl.float64
    WIDE: tl.constexpr = tl.float64 if DOUBLE else tl.float32
    ONCE: tl.constexpr = "evict_first" if LOOP and out_ptr is not None else ""  # spare the cache
    # These change no value. They show the compiler that ALIGN elements can move as one vector.
    if BLOCK_K == 1:
        N = N // ALIGN * ALIGN
    else:
        K = K // ALIGN * ALIGN
    pid, across = tl.program_id(0), tl.cdiv(K, BLOCK_K)
    m = (pid // across).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None, None]
    k = (pid % across).to(tl.int64) * BLOCK_K + tl.arange(0, BLOCK_K)[None, None, :]
    lanes = tl.arange(0, BLOCK_N)[None, :, None]
    live, start, part = (m < M) & (k < K), m * N * K + k, 0
    if parts_ptr is not None:
        part, parts = tl.program_id(1), tl.num_programs(1)
        plane = M * parts * K  # the totals, then the maxima
        if out_ptr is not None:
            part = parts - 1 - part  # what the first launch read last may be in the cache still
        skipped = part.to(tl.int64) * (span // BLOCK_N * BLOCK_N)
        start, N = start + skipped * K, tl.minimum(N - skipped, span // BLOCK_N * BLOCK_N)
    length = N
    if PEEL:  # take a row's ragged ends apart, so that the rest lies on vector boundaries
        head = tl.minimum(-start & (PEEL - 1), N).to(N.dtype)
        length = (N - head) // PEEL * PEEL
        ends = tl.arange(0, 2 * PEEL)[None, :, None]
        ends = tl.where(ends < head, ends, length + ends)
        end_offs, end_mask = start + ends, live & (ends < N)
        end_x, end_dy = read(x_ptr, dy_ptr, end_offs, end_mask, WIDE, "")
        start = (start + PEEL - 1) // PEEL * PEEL
    offs, steps = start + lanes.to(tl.int64) * K, tl.cdiv(N, BLOCK_N)

    top = tl.full((BLOCK_M, BLOCK_K), float("-inf"), WIDE)
    total = tl.zeros((BLOCK_M, BLOCK_K), WIDE)
    if parts_ptr is not None and out_ptr is not None:
        x, dy = read(x_ptr, dy_ptr, offs, live & (lanes < length), WIDE, ONCE)
        for first in range(0, parts, BLOCK_P):
            ids = first + tl.arange(0, BLOCK_P)[None, :, None]
            sums_ptr, mask = parts_ptr + (m * parts + ids) * K + k, live & (ids < parts)
            totals = tl.load(sums_ptr, mask, 0.0)
            tops = totals if BACKWARD else tl.load(sums_ptr + plane, mask, float("-inf"))
            # A part counts as its maximum, `totals` times over; backward, as a plain term.
            top, total = fold(top, total, tops, totals, True, BACKWARD, totals)
    else:
        if LOOP:
            for step in range(1, steps):
                n = tl.cast(step, tl.int64) * BLOCK_N
                x, dy = read(x_ptr, dy_ptr, offs + n * K, live & (lanes < length - n), WIDE, "")
                top, total = fold(top, total, x, dy, LOG, BACKWARD)
        x, dy = read(x_ptr, dy_ptr, offs, live & (lanes < length), WIDE, ONCE)
        if PEEL:
            top, total = fold(top, total, end_x, end_dy, LOG, BACKWARD)
        top, total = fold(top, total, x, dy, LOG, BACKWARD)

    if out_ptr is None:
        sums_ptr = parts_ptr + (m * parts + part) * K + k
        tl.store(sums_ptr, each(total), live)
        tl.store(sums_ptr + plane, each(top), live)
    else:
        out = result(top, total, x, dy, LOG, BACKWARD)
        tl.store(out_ptr + offs, out, live & (lanes < length), eviction_policy=ONCE)
        if PEEL:
            tl.store(out_ptr + end_offs, result(top, total, end_x, end_dy, LOG, BACKWARD), end_mask)
        if LOOP:
            for step in range(1, steps):  # backwards, for the cache again
                n = tl.cast(steps - step, tl.int64) * BLOCK_N
                inside = live & (lanes < length - n)
                x, dy = read(x_ptr, dy_ptr, offs + n * K, inside, WIDE, ONCE)
                out = result(top, total, x, dy, LOG, BACKWARD)
                tl.store(out_ptr + offs + n * K, out, inside, eviction_policy=ONCE)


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
def plan(shape: tuple[int, ...], dim: int, dtype: torch.dtype, log: bool, backward: bool) -> Any:
    """Return the grid, the kernel's scalars, its warps, and how many sums the rows' parts need."""
    M, N, K = math.prod(shape[:dim]), math.prod(shape[dim : dim + 1]), math.prod(shape[dim + 1 :])
    if M * N * K == 0:
        return None, (), 0, 0
    align = math.gcd(N if K == 1 else K, 8)
    block_n, block_k = triton.next_power_of_2(N), triton.next_power_of_2(K)
    # Elements a warp. Short rows share a program of one warp, whose sums need no barrier. With no
    # vector loads, each of them costs more registers.
    tile = 256 if M * N * K < SMALL else 512 if align < 4 and block_n * block_k <= 128 else 1024
    block_k = min(block_k, max(tile // block_n, 32))
    whole = block_n * block_k
    block_m = max(tile // whole, 1)
    programs, most = triton.cdiv(M, block_m) * triton.cdiv(K, block_k), 1
    room = 1024 * MAX_WARPS >> (backward + (dtype is torch.float64))  # more would spill
    if whole > room and programs < BUSY:
        tile, block_n, most = 1024, 4096 // block_k, 1024 // programs
    elif whole > room and K > 1:  # one warp again, in as many parts as keep the GPU full
        tile, block_n, most = 1024, 1024 // block_k, max(4096 // programs, 1)
    elif whole > room or (K == 1 and N > 16384 and M >= 512 and dtype.itemsize == 2):
        # Smaller blocks let programs overlap. Larger ones keep fewer rows under way, so that
        # more of the second reads find theirs in the cache.
        block_n = min(block_n * dtype.itemsize // 8, room)
    most = min(most, math.isqrt(N // 8 + 1))  # each part must read the sums of all the others
    span = triton.cdiv(N, block_n * most) * block_n
    parts = triton.cdiv(N, span)
    warps = min(block_m * block_n * block_k // tile, MAX_WARPS)
    # The two ends make one element a thread. On shorter rows, they cost more than vectors save.
    peel = 16 * warps if K == 1 and align < 4 and N > 512 else 0
    flags = (log, 1 if peel else align, peel, span > block_n, max(128 * warps // block_k, 1))
    scalars = (M, N, K, span, *flags, block_m, block_n, block_k)
    return (programs, parts, 1), scalars, warps, 2 * M * K * parts if parts > 1 else 0


def along_rows(
    x: torch.Tensor, dy: torch.Tensor | None, dim: int, log: bool, dtype: torch.dtype
) -> torch.Tensor:
    """Run either pass on contiguous tensors, and return its result as `dtype`."""
    given, parts = x.dtype, None
    out = torch.empty_like(x) if dtype is given else torch.empty_like(x, dtype=dtype)
    grid, scalars, warps, sums = plan(x.shape, dim, given, log, dy is not None)
    if sums:
        parts = x.new_empty(sums, dtype=torch.promote_types(given, torch.float32))
        launch(fast_softmax_kernel, grid, (x, dy, None, parts), scalars, warps)
    if grid:
        launch(fast_softmax_kernel, grid, (x, dy, out, parts), scalars, warps)
    return out


@opaque(lambda x, dim, log, dtype: x.new_empty(x.shape, dtype=dtype))
def softmax_forward(x: torch.Tensor, dim: int, log: bool, dtype: torch.dtype) -> torch.Tensor:
    return along_rows(x.contiguous(), None, dim, log, dtype)


@opaque(lambda y, dy, dim, log, dtype: y.new_empty(y.shape, dtype=dtype))
def softmax_backward(
    y: torch.Tensor, dy: torch.Tensor, dim: int, log: bool, dtype: torch.dtype
) -> torch.Tensor:
    return along_rows(y.contiguous(), dy.contiguous(), dim, log, dtype)


class Softmax(torch.autograd.Function):
    """Ties the kernel to autograd. Like torch, it saves only the output."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, dim: int, log: bool, dtype: torch.dtype) -> torch.Tensor:
        y = softmax_forward(x, dim, log, dtype)
        ctx.save_for_backward(y)
        ctx.options = (dim, log, x.dtype)
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_softmax and fast_log_softmax have no second derivative")
        return softmax_backward(*ctx.saved_tensors, dy, *ctx.options), None, None, None


def either(x: torch.Tensor, dim: int, log: bool, dtype: torch.dtype | None) -> torch.Tensor:
    """Check the arguments of either function, settle the result's dtype, and run."""
    given, rank, on_gpu = x.dtype, x.ndim or 1, x.is_cuda
    if not (on_gpu or INTERPRETED):
        raise ValueError(f"the device is {x.device}: use a GPU, or set TRITON_INTERPRET=1")
    if not -rank <= dim < rank:
        raise IndexError(f"dim must be in [{-rank}, {rank - 1}], got {dim}")
    if dtype is None:
        widen = torch.is_autocast_enabled() and on_gpu and given in DTYPES[:3]  # the GPU's autocast
        dtype = torch.float32 if widen else given
    if dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {dtype}")
    if dtype != given and not (dtype == torch.float32 and given in DTYPES[:3]):
        x = x.to(dtype)  # torch casts first; the kernel itself widens only to float32
    if x.requires_grad and torch.is_grad_enabled():
        return Softmax.apply(x, dim % rank, log, dtype)
    return softmax_forward(x, dim % rank, log, dtype)


def fast_softmax(input: torch.Tensor, dim: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Return `torch.softmax(input, dim, dtype)`. As there, a row that is all `-inf` gives NaN."""
    return either(input, dim, False, dtype)


def fast_log_softmax(
    input: torch.Tensor, dim: int, dtype: torch.dtype | None = None
) -> torch.Tensor:
    """Return `torch.log_softmax(input, dim, dtype)`."""
    return either(input, dim, True, dtype)


def run(M: int = 8, N: int = 1001) -> bool:
    """Return whether both functions and their gradients match torch's, on a GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = (1000 + torch.randn(M, N, device=device)).requires_grad_()  # exp(1000) overflows
    dy = torch.randn_like(x)
    pairs = []
    for ours, theirs in ((fast_softmax, torch.softmax), (fast_log_softmax, torch.log_softmax)):
        y, exact = ours(x, -1), theirs(x.double(), -1).float()
        pairs += [(y, exact), (*torch.autograd.grad(y, x, dy), *torch.autograd.grad(exact, x, dy))]
    # A few float32 roundings, at the size of the largest element: a gradient's terms can cancel.
    return all(bool((a - b).abs().max() <= 2e-6 * b.abs().max()) for a, b in pairs)


if __name__ == "__main__":
    print(run())
