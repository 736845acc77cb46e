# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""relu(A @ B + bias) for production: any shape and strides, by the path that suits them.

`fast_matmul(a, b)` replaces `a @ b` for matrices, and `fast_linear` replaces `F.linear`. They
refuse float64, integers and complex numbers.

Read it from the bottom. `matmul_forward` picks one of four paths. Nothing is tuned at run time.

- `pointer_product`: the plain tiled kernel, for small or thin products and GPUs without TMA.
- `hopper_product`: float16 and bfloat16 on an H100 or H200, in Gluon, under Triton 3.6 and 3.7.
- `descriptor_product`: the same in plain Triton, for other versions and for Blackwell.
- `planes_product`: float32 on the bfloat16 tensor cores, without losing accuracy.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
ROOMY = (90, 100, 103)  # the architectures with TMA and 227 KB of shared memory a program
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
GROUP_M = tl.constexpr(16)
STRIP = tl.constexpr(2)  # tiles across that get neighbouring numbers on Hopper
FEWEST_STEPS = tl.constexpr(4)  # of a job on Hopper: one for each chunk of the tile before
# A flag's value while its sums wait. Their reader clears it, and no arithmetic makes these two
# signalling NaNs, so new memory needs no launch to zero it.
READY = tl.constexpr(0x7FA5C3E1_7F9B4D27)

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
            """Skip the checks, which cost the host microseconds. `operand` has made them."""

    group_barrier = gl.thread_barrier if triton.__version__.startswith("3.6.") else gl.barrier
else:
    gluon = triton  # the Gluon kernel is then defined, and never launched


class Tile(NamedTuple):
    """Block sizes and launch options, with a rough cost that was fitted on an H100."""

    m: int
    n: int
    k: int
    warps: int
    stages: int
    ns: float  # for one multiprocessor to advance one tile by one element of K
    swapped: bool = False  # on Hopper: m counts columns of C, and the finer n counts its rows

    def cover(self, M: int, N: int) -> int:
        """Return how many of these tiles cover an (M, N) matrix."""
        return cdiv(M, self.m) * cdiv(N, self.n)


# Largest first. SINGLE_TILES and HALF_TILES fit in 64 KB of shared memory, so any GPU runs them.
SINGLE_TILES = (Tile(64, 64, 32, 4, 3, 25), Tile(32, 64, 32, 4, 3, 15), Tile(16, 32, 64, 4, 3, 6))
HALF_TILES = (Tile(128, 128, 32, 4, 4, 7.5), Tile(64, 64, 64, 4, 4, 3), Tile(16, 64, 64, 4, 4, 2))
TMA_TILES = (
    Tile(128, 256, 64, 8, 4, 10.4),
    Tile(128, 128, 64, 4, 5, 6.1),
    Tile(64, 128, 128, 4, 4, 3.7),
    Tile(64, 64, 128, 4, 4, 2.6),
    Tile(16, 128, 128, 4, 4, 3.0),
    Tile(16, 32, 256, 4, 4, 1.0),
)
# The pointer kernel again, for thin outputs on a GPU with room. It is the cheaper to launch.
DEEP_TILES = (
    Tile(64, 64, 128, 4, 6, 2.9),
    Tile(16, 64, 128, 4, 5, 1.6),
    Tile(64, 16, 128, 4, 5, 1.6),
    Tile(16, 32, 256, 4, 4, 1.0),
)
# Many sizes, so that one of them fills the last wave. Each is compiled when it is first chosen.
HOPPER_TILES = (
    Tile(128, 256, 64, 4, 4, 9.91),
    Tile(128, 192, 64, 4, 5, 7.48),
    Tile(192, 128, 64, 4, 5, 7.52),
    Tile(128, 128, 64, 4, 6, 4.82),
    Tile(64, 192, 64, 4, 6, 3.65),
    Tile(64, 128, 128, 4, 4, 2.96),
    Tile(64, 64, 128, 4, 6, 1.78),
    Tile(128, 208, 64, 4, 5, 8.58, swapped=True),
    Tile(128, 160, 64, 4, 5, 6.75, swapped=True),
    Tile(64, 96, 128, 4, 5, 2.49, swapped=True),
    Tile(64, 32, 128, 4, 8, 1.29, swapped=True),
    Tile(64, 16, 256, 4, 5, 1.08, swapped=True),
)
PLANES_TILES = (Tile(64, 128, 32, 4, 3, 19),)
TILE_NS = 1000  # what starting and storing a tile adds
LAUNCH_NS = 3000  # what a second launch adds, before it does any work


@triton.jit
def tile_corner(tile, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Return the first row and column of a tile. Tiles are numbered in groups, for the L2 cache."""
    tiles_m, tiles_n = (M - 1) // BLOCK_M + 1, (N - 1) // BLOCK_N + 1
    first_m = tile // (GROUP_M * tiles_n) * GROUP_M
    height = tl.minimum(tiles_m - first_m, GROUP_M)
    place = tile % (GROUP_M * tiles_n)
    return (first_m + place % height) * BLOCK_M, place // height * BLOCK_N


@triton.jit
def epilogue(acc, bias_ptr, stride_bias, offs_n, N, RELU: tl.constexpr):
    """Return the float32 block `acc` with the bias of its columns added and ReLU applied."""
    if bias_ptr is not None:
        bias = tl.load(bias_ptr + offs_n.to(tl.int64) * stride_bias, mask=offs_n < N, other=0.0)
        acc += bias.to(tl.float32)[None, :]
    if RELU:
        acc = tl.maximum(acc, 0.0, propagate_nan=tl.PropagateNan.ALL)
    return acc


@triton.jit
def store_block(c_ptr, block, split, m, n, M, N):
    """Store a block at row m and column n of `c[split]`, where c is contiguous (splits, M, N)."""
    rows, cols = tl.arange(0, block.shape[0])[:, None], n + tl.arange(0, block.shape[1])[None, :]
    # Only the corner's offset has 64 bits. A whole block of those would spill from registers.
    corner = c_ptr + (tl.cast(split, tl.int64) * M + m) * N
    tl.store(corner + (rows * N + cols), block, mask=(rows < M - m) & (cols < N))


@triton.jit
def halves(block):
    """Return the left and the right half of a block."""
    return block.reshape(block.shape[0], 2, block.shape[1] // 2).permute(0, 2, 1).split()


@triton.jit
def quarters(block):
    """Return a block cut into four, from left to right."""
    left, right = halves(block)
    first, second = halves(left)
    third, fourth = halves(right)
    return first, second, third, fourth


@triton.jit
def load_block(desc, plane, row, col, TRANSPOSED: tl.constexpr):
    """Load a 2-D block from a 3-D descriptor, which may hold the transposed matrices."""
    if TRANSPOSED:
        block = desc.load([plane, col, row])
        return block.reshape(block.shape[1], block.shape[2]).T
    else:
        block = desc.load([plane, row, col])
        return block.reshape(block.shape[1], block.shape[2])


@triton.jit
def fast_matmul_kernel(
    a_ptr, b_ptr, c_ptr, bias_ptr, only_if_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_bias,
    RELU: tl.constexpr, EARLY: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile over one split of K, through pointers. Given a flag, only if it is set."""
    if EARLY:
        tl.extra.cuda.gdc_launch_dependents()  # sum_splits_kernel may start up now
    if only_if_ptr is not None:  # noqa: SIM102 - this one is decided at compile time
        if tl.load(only_if_ptr) == 0:
            return
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    m, n = tile_corner(tl.program_id(0).to(tl.int64), M, N, BLOCK_M, BLOCK_N)
    split = tl.program_id(1)
    span = tl.cdiv(tl.cast(K, tl.int64), tl.num_programs(1) * BLOCK_K) * BLOCK_K
    length = tl.minimum(span, K - split * span).to(tl.int32)
    offs_m, offs_n = m + tl.arange(0, BLOCK_M), n + tl.arange(0, BLOCK_N)
    lanes = tl.arange(0, BLOCK_K)
    offs_k = split * span + lanes
    a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
    b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, length, BLOCK_K):
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (lanes[None, :] < length - k), other=0.0)
        b = tl.load(b_ptrs, mask=(lanes[:, None] < length - k) & (offs_n[None, :] < N), other=0.0)
        if a.dtype == tl.float32:
            # Summing each step apart rounds less. The compiler would fold a `+` back into the dot.
            acc = tl.fma(tl.dot(a, b, input_precision="ieee"), 1.0, acc)
        else:
            acc = tl.dot(a, b, acc)
        a_ptrs += BLOCK_K * tl.cast(stride_ak, tl.int64)
        b_ptrs += BLOCK_K * tl.cast(stride_bk, tl.int64)
    acc = epilogue(acc, bias_ptr, stride_bias, offs_n, N, RELU)
    store_block(c_ptr, acc, split, m, n, M, tl.cast(N, tl.int64))


@triton.jit(do_not_specialize=["M", "first_tile"])
def descriptor_kernel(
    c_ptr, bias_ptr, a_desc, b_desc, c_desc, M, N, K, first_tile, stride_bias,
    RELU: tl.constexpr, A_T: tl.constexpr, B_T: tl.constexpr,
    WHOLE_M: tl.constexpr, WHOLE_N: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one block of a (WHOLE_M, WHOLE_N) tile over one split of K. `c_desc` may be None."""
    ACROSS: tl.constexpr = WHOLE_N // BLOCK_N
    PIECES: tl.constexpr = WHOLE_M // BLOCK_M * ACROSS
    piece, split = tl.program_id(0) % PIECES, tl.program_id(1)
    m, n = tile_corner(first_tile + tl.program_id(0) // PIECES, M, N, WHOLE_M, WHOLE_N)
    m, n = m + piece // ACROSS * BLOCK_M, n + piece % ACROSS * BLOCK_N
    # If the loop could be empty, the assembler may make each tl.dot wait for the one before.
    steps = tl.maximum(tl.cdiv(K, tl.num_programs(1) * BLOCK_K), 1)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for step in range(steps):
        k = (split * steps + step) * BLOCK_K
        acc = tl.dot(load_block(a_desc, 0, m, k, A_T), load_block(b_desc, 0, k, n, B_T), acc)
    acc = epilogue(acc, bias_ptr, stride_bias, n + tl.arange(0, BLOCK_N), N, RELU)
    if c_desc is None:
        store_block(c_ptr, acc, split, m, n, M, N)
    else:
        c_desc.store([m, n], acc.to(c_desc.dtype))


@triton.jit(do_not_specialize=["M", "tiles"])
def persistent_kernel(
    c_ptr, bias_ptr, a_desc, b_desc, c_desc, M, N, K, tiles, stride_bias,
    RELU: tl.constexpr, A_T: tl.constexpr, B_T: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute every `num_programs`-th of the first `tiles` tiles. `c_desc` may be None."""
    steps = tl.cdiv(K, BLOCK_K)
    turns = tl.cdiv(tiles - tl.program_id(0), tl.num_programs(0)) * steps
    tile, step, m, n = tl.program_id(0), -1, 0, 0
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    held, held_m, held_n = quarters(acc.to(c_ptr.dtype.element_ty)), -1, 0

    # One loop for all steps of all tiles. flatten=True would not prefetch around the late stores.
    for turn in range(turns):
        step = tl.where(step == steps - 1, 0, step + 1)
        if step == 0:
            m, n = tile_corner(tile, M, N, BLOCK_M, BLOCK_N)
            tile += tl.num_programs(0)
        k = step * BLOCK_K
        acc = tl.dot(load_block(a_desc, 0, m, k, A_T), load_block(b_desc, 0, k, n, B_T), acc)
        if step == steps - 1:
            acc = epilogue(acc, bias_ptr, stride_bias, n + tl.arange(0, BLOCK_N), N, RELU)
            if c_desc is None:
                store_block(c_ptr, acc, 0, m, n, M, N)
            else:
                held, held_m, held_n = quarters(acc.to(c_desc.dtype)), m, n
            acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        if (
            c_desc is not None
        ):  # the held tile leaves a quarter at a time, under the next one's dots
            age = tl.where(step == steps - 1, 0, step + 1)
            for i in tl.static_range(4):
                due = (held_m >= 0) & (age == tl.minimum(2 * i + 1, steps - 1))
                if due | (turn == turns - 1):
                    c_desc.store([held_m, held_n + i * (BLOCK_N // 4)], held[i])


@triton.jit(do_not_specialize=["M"])
def planes_kernel(
    c_ptr, bias_ptr, a_desc, b_desc, M, N, K, stride_bias,
    RELU: tl.constexpr, A_T: tl.constexpr, B_T: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one float32 tile, where A = a0 + a1 + a2 and B = b0 + b1 + b2, in bfloat16."""
    m, n = tile_corner(tl.program_id(0), M, N, BLOCK_M, BLOCK_N)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        a0, b0 = load_block(a_desc, 0, m, k, A_T), load_block(b_desc, 0, k, n, B_T)
        a1, b1 = load_block(a_desc, 1, m, k, A_T), load_block(b_desc, 1, k, n, B_T)
        a2, b2 = load_block(a_desc, 2, m, k, A_T), load_block(b_desc, 2, k, n, B_T)
        # The six of the nine products that float32 can see, smallest first.
        whole = tl.dot(a2, b0, input_precision="ieee")
        whole = tl.dot(a0, b2, whole, input_precision="ieee")
        whole = tl.dot(a1, b1, whole, input_precision="ieee")
        whole = tl.dot(a1, b0, whole, input_precision="ieee")
        whole = tl.dot(a0, b1, whole, input_precision="ieee")
        whole = tl.dot(a0, b0, whole, input_precision="ieee")
        acc += whole  # not inside tl.dot: a tensor core truncates its sums, which would pile up
    acc = epilogue(acc, bias_ptr, stride_bias, n + tl.arange(0, BLOCK_N), N, RELU)
    store_block(c_ptr, acc, 0, m, n, M, N)


@triton.jit(do_not_specialize=["rows"])
def repack_kernel(
    x_ptr, out_ptr, inexact_ptr, rows, cols, pitch, stride_row, stride_col,
    BLOCK_R: tl.constexpr, BLOCK_C: tl.constexpr,
):  # fmt: skip
    """Copy a block of x to rows of length `pitch`. Given a flag, cut it into three planes."""
    block, blocks_c = tl.program_id(0).to(tl.int64), tl.cdiv(pitch, BLOCK_C)
    offs_r = block // blocks_c * BLOCK_R + tl.arange(0, BLOCK_R)[:, None]
    offs_c = block % blocks_c * BLOCK_C + tl.arange(0, BLOCK_C)[None, :]
    x_ptrs = x_ptr + offs_r * stride_row + offs_c * stride_col
    x = tl.load(x_ptrs, mask=(offs_r < rows) & (offs_c < cols), other=0.0)
    padded = (offs_r < rows) & (offs_c < pitch)  # writing the padding too allows 16-byte stores
    if inexact_ptr is None:
        tl.store(out_ptr + offs_r * pitch + offs_c, x, mask=padded)
    else:
        rest = x
        for plane in tl.static_range(3):
            part = rest.to(tl.bfloat16).to(tl.float32)
            tl.store(out_ptr + (offs_r + plane * rows.to(tl.int64)) * pitch + offs_c, part, padded)
            rest -= part
        # NaN, infinity and the tiniest numbers leave a rest. Huge ones overflow plane by plane.
        if tl.max(((rest != 0) | (tl.abs(x) > 2.0**56)).to(tl.int32)) != 0:
            tl.atomic_or(inexact_ptr, 1)


@triton.jit(do_not_specialize=["splits"])
def sum_splits_kernel(
    parts_ptr, c_ptr, bias_ptr, size, N, splits, stride_bias,
    RELU: tl.constexpr, BLOCK_S: tl.constexpr, BLOCK: tl.constexpr, EARLY: tl.constexpr,
):  # fmt: skip
    """Add up BLOCK columns of `parts`, seen as (splits, size), and finish them into C."""
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    offs_s = tl.arange(0, BLOCK_S).to(tl.int64)
    inside = (offs_s[:, None] < splits) & (offs[None, :] < size)
    if EARLY:
        tl.extra.cuda.gdc_wait()  # until the kernel before this one has finished
    parts = tl.load(parts_ptr + offs_s[:, None] * size + offs[None, :], mask=inside, other=0.0)
    total = tl.sum(parts, axis=0, keep_dims=True)
    total = epilogue(total, bias_ptr, stride_bias, offs % N, N, RELU)
    tl.store(c_ptr + offs[None, :], total, mask=offs[None, :] < size)


# The Hopper kernel, in Gluon. It computes X @ Y.T, where X is A and Y is B.T, or the other way
# round if the tile is swapped. One warp loads. Each group of four warps owns 64 rows of X.


@triton.constexpr_function
def sum_layout(columns):
    """Return how a group's tensor cores spread a (64, columns) sum over its threads."""
    return gl.NVMMADistributedLayout([3, 0], [4, 1], [16, columns, 16])


@triton.constexpr_function
def store_layout(columns, aligned):
    """Return a layout that runs along the rows, with one store's worth to a thread."""
    across = min(columns // aligned, 32)
    return gl.BlockedLayout([1, aligned], [32 // across, across], [4, 1], [1, 0])


@gluon.jit
def count_jobs(share):
    """Return how many jobs this program has: its whole tiles, and its parts of shared ones."""
    steps, whole, rest, parts, span, _band = share
    pid, helpers = gl.program_id(0), gl.num_programs(0) - rest * parts
    tails = gl.where(parts * span < steps, gl.cdiv(rest - pid, gl.maximum(helpers, 1)), 0)
    return gl.cdiv(whole - pid, gl.num_programs(0)) + gl.where(pid < helpers, tails, 1)


@gluon.jit
def patch_corner(tile, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, band):
    """Return a tile's first row and column.

    Tiles are numbered in bands, for the L2 cache, and within those in strips: programs with
    neighbouring numbers then want the same operands, and the cache serves them together.
    """
    tiles_m, tiles_n = gl.cdiv(M, BLOCK_M), gl.cdiv(N, BLOCK_N)
    top, place = tile // (band * tiles_n) * band, tile % (band * tiles_n)
    strip = STRIP * gl.minimum(tiles_m - top, band)
    left, place = place // strip * STRIP, place % strip
    width = gl.minimum(tiles_n - left, STRIP)
    m, n = (top + place // width) * BLOCK_M, (left + place % width) * BLOCK_N
    # TMA is slow to fill rows past the end with zeros, so a last tile overlaps the one before.
    last_m, last_n = gl.cdiv(M, 16) * 16 - BLOCK_M, gl.cdiv(N, 16) * 16 - BLOCK_N
    return gl.maximum(gl.minimum(m, last_m), 0), gl.maximum(gl.minimum(n, last_n), 0)


@gluon.jit
def job(i, share, M, N, T):
    """Return a job's corner, its first step and number of steps, and its part of a shared tile.

    Part 0 is a tile's tail, and parts from 1 up are its equal spans. A whole tile is part -1.
    """
    steps, whole, rest, parts, span, band = share
    pid, helpers = gl.program_id(0), gl.num_programs(0) - rest * parts
    tile, part, first, count = pid + i * gl.num_programs(0), -1, 0, steps
    if tile >= whole:
        if pid < helpers:
            tile, part = whole + pid + (tile - whole) // gl.num_programs(0) * helpers, 0
            first, count = parts * span, steps - parts * span
        else:
            tile, part = whole + (pid - helpers) % rest, (pid - helpers) // rest + 1
            first, count = (part - 1) * span, span
    if T.swapped:
        n, m = patch_corner(tile, N, M, T.n, 64 * T.groups, band)
    else:
        m, n = patch_corner(tile, M, N, 64 * T.groups, T.n, band)
    return m, n, first, count, part, tile - whole


@gluon.jit
def feed(descs, ring, stage, m, n, step, T):
    """Start loading one step of a tile into a stage. Its `full` barrier counts the bytes."""
    xs, ys, full, k = ring[0], ring[1], ring[2].index(stage), step * T.k
    mbarrier.expect(full, (64 * T.groups + T.n) * T.k * 2)
    for i in gl.static_range(len(ys)):
        corner = [k, n] if T.y_by_k else [n, k]
        tma.async_copy_global_to_shared(descs[1 + i], corner, full, ys[i].index(stage))
        n += T.pieces[i]
    for i in gl.static_range(T.groups):
        corner = [k, m + 64 * i] if T.x_by_k else [m + 64 * i, k]
        tma.async_copy_global_to_shared(descs[0], corner, full, xs.index(stage * T.groups + i))


@gluon.jit
def advance(stage, phase, T):
    """Return the next stage of the ring, and the phase, which flips on each lap."""
    wraps = stage == T.stages - 1
    return gl.where(wraps, 0, stage + 1), phase ^ wraps.to(gl.int32)


@gluon.jit
def load_tiles(load, T):
    """Refill each stage as soon as every group has freed it. The first few are under way."""
    descs, ring, share, M, N = load
    stage, phase = advance(gl.to_tensor(FEWEST_STEPS - 1), 1, T)
    for i in range(count_jobs(share)):
        m, n, first, count, _part, _tile = job(i, share, M, N, T)
        for step in range(first + gl.where(i == 0, FEWEST_STEPS, 0), first + count):
            mbarrier.wait(ring[3].index(stage), phase)
            feed(descs, ring, stage, m, n, step, T)
            stage, phase = advance(stage, phase, T)


@gluon.jit
def no_sums(T):
    """Return a group's sums. Shapes are powers of two, so 208 columns are 128 + 64 + 16."""
    sums = ()
    for i in gl.static_range(len(T.pieces)):
        sums += (gl.zeros([64, T.pieces[i]], gl.float32, sum_layout(T.pieces[i])),)
    return sums


@gluon.jit
def settled(sums, PENDING: tl.constexpr):
    """Return the sums, once at most PENDING products are still running."""
    done = ()
    for i in gl.static_range(len(sums)):
        done += (hopper.warpgroup_mma_wait(PENDING, deps=[sums[i]]),)
    return done


@gluon.jit
def multiply(sums, ring, place, GROUP: tl.constexpr, T, FIRST: tl.constexpr):
    """Start the next stage's products, and free the stage whose products have ended."""
    xs, ys, full, free = ring
    before, stage, phase = place
    mbarrier.wait(full.index(stage), phase)
    x = xs.index(stage * T.groups + GROUP)
    x = x.permute((1, 0)) if T.x_by_k else x
    if T.in_registers:  # or each narrow piece would read all of x again
        x = x.load(gl.DotOperandLayout(0, sum_layout(T.pieces[0]), 2))
    running = ()
    for i in gl.static_range(len(ys)):
        y = ys[i].index(stage) if T.y_by_k else ys[i].index(stage).permute((1, 0))
        if T.in_registers:
            x = gl.convert_layout(x, gl.DotOperandLayout(0, sum_layout(T.pieces[i]), 2))
        running += (hopper.warpgroup_mma(x, y, sums[i], use_acc=not FIRST, is_async=True),)
    sums = settled(running, 0 if T.in_registers else len(ys))
    if T.in_registers or not FIRST:
        mbarrier.arrive(free.index(stage if T.in_registers else before))
    after, phase = advance(stage, phase, T)
    return sums, (stage, after, phase)


@gluon.jit
def scratch(scratch_ptr, slot, PIECE: tl.constexpr, T):
    """Return where a piece of a shared tile's sums waits, in the order that the threads hold it."""
    LAYOUT: tl.constexpr = sum_layout(T.pieces[PIECE])
    rows = gl.arange(0, 64, gl.SliceLayout(1, LAYOUT))[:, None]
    cols = gl.arange(0, T.pieces[PIECE], gl.SliceLayout(0, LAYOUT))[None, :]
    for i in gl.static_range(PIECE):
        scratch_ptr += 64 * T.pieces[i]
    return scratch_ptr + slot * (64 * T.n + 32) + (cols // 8 * 512 + rows * 8 + cols % 8)


@gluon.jit
def flag(scratch_ptr, slot, T):
    """Return the flag after a slot's sums."""
    return (scratch_ptr + slot * (64 * T.n + 32) + 64 * T.n).to(gl.pointer_type(gl.int64))


@gluon.jit
def combine(sums, scratch_ptr, share, part, tile, GROUP: tl.constexpr, T):
    """Leave a part's sums in the scratch; the last part adds the others', in a fixed order.

    It waits only for programs with lower numbers, which start first and wait for none.
    """
    steps, _whole, rest, parts, span, _band = share
    if part == parts:
        for other in range(gl.where(parts * span < steps, 0, 1), parts):
            slot, ready = (other * rest + tile) * T.groups + GROUP, gl.to_tensor(READY)
            while (
                gl.atomic_cas(flag(scratch_ptr, slot, T), ready, ready * 0, sem="acquire") != ready
            ):
                pass
            more = ()
            for i in gl.static_range(len(sums)):
                more += (sums[i] + gl.load(scratch(scratch_ptr, slot, i, T), cache_modifier=".cg"),)
            sums = more
    elif part >= 0:
        slot = (part * rest + tile) * T.groups + GROUP
        for i in gl.static_range(len(sums)):
            gl.store(scratch(scratch_ptr, slot, i, T), sums[i])
        group_barrier()
        gl.atomic_xchg(flag(scratch_ptr, slot, T), READY, sem="release")
    return sums


@gluon.jit
def finish(block, c_ptr, bias_ptr, stride_bias, m, n, M, N, T):
    """Return a block of sums as finished chunks of C, each at most 64 wide."""
    if block.shape[1] > 64:
        left, right = halves(block)
        first = finish(left, c_ptr, bias_ptr, stride_bias, m, n, M, N, T)
        return first + finish(right, c_ptr, bias_ptr, stride_bias, m, n + left.shape[1], M, N, T)
    else:
        if bias_ptr is not None:
            AXIS: tl.constexpr = 1 if T.swapped else 0  # the one along which the bias repeats
            at = gl.arange(0, block.shape[1 - AXIS], gl.SliceLayout(AXIS, block.type.layout))
            at, size = (at + m, M) if T.swapped else (at + n, N)
            bias = gl.load(bias_ptr + at.to(gl.int64) * stride_bias, at < size, other=0.0)
            block += gl.expand_dims(bias.to(gl.float32), AXIS)
        if T.relu:
            block = gl.maximum(block, 0.0, propagate_nan=tl.PropagateNan.ALL)
        return (block.to(c_ptr.dtype.element_ty),)


@gluon.jit
def finish_all(sums, c_ptr, bias_ptr, stride_bias, m, n, M, N, T):
    """Return the chunks of all pieces, from left to right."""
    chunks = ()
    for i in gl.static_range(len(sums)):
        chunks += finish(sums[i], c_ptr, bias_ptr, stride_bias, m, n, M, N, T)
        n += T.pieces[i]
    return chunks


@gluon.jit
def store_chunk(c_ptr, held, INDEX: tl.constexpr, M, N, GROUP: tl.constexpr, T):
    """Store one of a group's chunks, unless its tile's first row is -1."""
    chunks, m, n = held
    if m >= 0:
        # Where a tile overlaps the one before, that one stores.
        own_m, own_n = gl.cdiv(m, 64 * T.groups) * 64 * T.groups, gl.cdiv(n, T.n) * T.n
        chunk, m = chunks[INDEX], m + 64 * GROUP
        for i in gl.static_range(INDEX):
            n += chunks[i].shape[1]
        if T.swapped:
            chunk, m, n, own_m, own_n, M, N = chunk.permute(1, 0), n, m, own_n, own_m, N, M
        n, N = n // 8 * 8, N // T.aligned * T.aligned  # so that the compiler knows them to be
        LAYOUT: tl.constexpr = store_layout(chunk.shape[1], T.aligned)
        SHARED: tl.constexpr = gl.NVMMASharedLayout.get_default_for(chunk.type.shape, chunk.dtype)
        chunk = gl.allocate_shared_memory(chunk.dtype, chunk.type.shape, SHARED, chunk).load(LAYOUT)
        rows = gl.arange(0, chunk.shape[0], gl.SliceLayout(1, LAYOUT))[:, None]
        cols = n + gl.arange(0, chunk.shape[1], gl.SliceLayout(0, LAYOUT))[None, :]
        inside = (rows >= own_m - m) & (rows < M - m) & (cols >= own_n) & (cols < N)
        gl.store(c_ptr + m.to(gl.int64) * N + (rows * N + cols), chunk, inside)


@gluon.jit
def multiply_tiles(work, GROUP: tl.constexpr, T):
    """Do one group's rows of each job. A tile leaves in chunks, under the next one's products."""
    outputs, ring, share, M, N = work
    c_ptr, scratch_ptr, bias_ptr, stride_bias = outputs
    place = (gl.to_tensor(0), gl.to_tensor(0), gl.to_tensor(0))
    held = (finish_all(no_sums(T), c_ptr, None, 0, 0, 0, M, N, T), -1, 0)
    CHUNKS: tl.constexpr = len(held[0])
    for i in range(count_jobs(share)):
        m, n, _first, count, part, tile = job(i, share, M, N, T)
        sums = no_sums(T)
        for step in gl.static_range(CHUNKS):
            sums, place = multiply(sums, ring, place, GROUP, T, step == 0)
            store_chunk(c_ptr, held, step, M, N, GROUP, T)
        for _ in range(CHUNKS, count):
            sums, place = multiply(sums, ring, place, GROUP, T, False)
        if not T.in_registers:
            sums = settled(sums, 0)
            mbarrier.arrive(ring[3].index(place[0]))
        sums = combine(sums, scratch_ptr, share, part, tile, GROUP, T)
        chunks = finish_all(sums, c_ptr, bias_ptr, stride_bias, m + 64 * GROUP, n, M, N, T)
        held = (chunks, gl.where((part < 0) | (part == share[3]), m, -1), n)
    for index in gl.static_range(CHUNKS):
        store_chunk(c_ptr, held, index, M, N, GROUP, T)


@gluon.jit
def barriers(N: tl.constexpr, ARRIVALS: tl.constexpr):
    """Return N barriers in shared memory, each of which opens after so many arrivals."""
    made = gl.allocate_shared_memory(gl.int64, [N, 1], mbarrier.MBarrierLayout())
    for i in gl.static_range(N):
        mbarrier.init(made.index(i), count=ARRIVALS)
    return made


@gluon.jit
def buffers(desc, N: tl.constexpr):
    """Return room in shared memory for N of a descriptor's blocks."""
    SHAPE: tl.constexpr = [N, desc.block_type.shape[0], desc.block_type.shape[1]]
    return gl.allocate_shared_memory(desc.dtype, SHAPE, desc.layout)


@gluon.jit(do_not_specialize=["M", "N", "steps", "whole", "rest", "parts", "span", "band"])
def hopper_kernel(
    c_ptr, scratch_ptr, bias_ptr, x_desc, y0_desc, y1_desc, y2_desc,
    M, N, steps, whole, rest, parts, span, band, stride_bias, T,
):  # fmt: skip
    """Lay out shared memory, and give each warp its part. `Share` and `Build` name the scalars."""
    descs, ys = (x_desc, y0_desc, y1_desc, y2_desc), ()
    share = (steps, whole, rest, parts, span, band)
    for i in gl.static_range(len(T.pieces)):
        ys += (buffers(descs[1 + i], T.stages),)
    ring = (buffers(x_desc, T.stages * T.groups), ys, barriers(T.stages, 1))
    hopper.fence_async_shared()
    group_barrier()
    # Splitting the warps takes about as long as a load, so the first loads start before it.
    m, n, first, _count, _part, _tile = job(0, share, M, N, T)
    for step in gl.static_range(FEWEST_STEPS):
        feed(descs, ring, step, m, n, first + step, T)
    ring += (barriers(T.stages, T.groups),)

    work = ((c_ptr, scratch_ptr, bias_ptr, stride_bias), ring, share, M, N)
    load = (descs, ring, share, M, N)
    if T.groups == 1:
        gl.warp_specialize([(multiply_tiles, (work, 0, T)), (load_tiles, (load, T))], [1], [40])
    elif T.groups == 2:
        gl.warp_specialize(
            [(multiply_tiles, (work, 0, T)), (multiply_tiles, (work, 1, T)),
             (load_tiles, (load, T))],
            [4, 1], [232, 40],
        )  # fmt: skip
    else:
        gl.warp_specialize(
            [(multiply_tiles, (work, 0, T)), (multiply_tiles, (work, 1, T)),
             (multiply_tiles, (work, 2, T)), (load_tiles, (load, T))],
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


def cdiv(x: int, y: int) -> int:
    """Return x / y rounded up. `triton.cdiv` costs the host microseconds a call."""
    return -(-x // y)


@functools.cache
def architecture(device: int) -> int | str:
    """Return the architecture of a GPU. The interpreter acts as an H100."""
    if INTERPRETED:
        return 90
    with torch.cuda.device(device):
        return triton.runtime.driver.active.get_current_target().arch


@functools.lru_cache(maxsize=0 if INTERPRETED else None)  # a pretended GPU may change its size
def multiprocessors(device: int) -> int:
    """Return how many multiprocessors a GPU has."""
    return torch.cuda.get_device_properties(device).multi_processor_count if device >= 0 else 4


def starts_early(x: torch.Tensor) -> bool:
    """Return whether a kernel may start while the one before it runs, and wait for it inside."""
    return not INTERPRETED and architecture(x.get_device()) in ROOMY


@functools.lru_cache(maxsize=4096)
def plan(tiles: tuple[Tile, ...], M: int, N: int, K: int, sms: int) -> tuple[Tile, int, Tile]:
    """Return what should finish soonest: a tile, the splits of K, and the last wave's tile."""
    reading_ns = (M + N) * K / (10 * sms)  # memory feeds a multiprocessor 10 elements a nanosecond
    options = []

    def consider(busy_ns: float, extra_ns: float, *choice: Any) -> None:
        # The two overlap, so the longer counts in full and the shorter hardly at all.
        options.append((math.hypot(busy_ns, reading_ns) + extra_ns, choice))

    for tile in tiles:
        count, tile_ns = tile.cover(M, N), K * tile.ns + TILE_NS
        if K <= 2**30:  # the loop over a split counts in 32 bits
            consider(cdiv(count, sms) * tile_ns, 0, tile, 1, tile)
        if (splits := max(min(sms // count, K // 256, 256), cdiv(K, 2**30))) > 1:
            splits = cdiv(K, cdiv(K, splits * tile.k) * tile.k)  # drop those left with nothing
            consider(tile_ns / splits, LAUNCH_NS + splits * M * N / 500, tile, splits, tile)
        waves, left = divmod(count, sms)
        if tile is TMA_TILES[0] and waves and left:
            for last in tiles[1:4]:
                last_ns = cdiv(left * last.cover(tile.m, tile.n), sms) * (K * last.ns + TILE_NS)
                consider(waves * tile_ns + last_ns, LAUNCH_NS, tile, 1, last)
    return min(options, key=lambda option: option[0])[1]


def describable(x: torch.Tensor, alignment: int = 16) -> bool:
    """Return whether TMA can address `x` in place: its rows are dense, and aligned in bytes."""
    pitch, step = x.stride()
    aligned = x.data_ptr() % alignment == pitch * x.element_size() % alignment == 0
    return step == 1 and pitch >= x.shape[1] and aligned


def wide(x: torch.Tensor) -> bool:
    """Return whether Triton can tell that `x` allows 16-byte loads through pointers."""
    (rows, cols), (pitch, step) = x.shape, x.stride()
    if pitch == 1:
        cols, pitch, step = rows, step, pitch
    return step == 1 and x.data_ptr() % 16 == pitch % 16 == cols % 16 == 0


class Operand(NamedTuple):
    """A matrix, or its transpose, where TMA can read it as (planes, rows, cols)."""

    base: torch.Tensor
    shape: list[int]
    pitch: int
    transposed: bool

    def descriptor(self, rows: int, cols: int) -> TensorDescriptor:
        """Return a descriptor for (rows, cols) blocks of the original matrix."""
        block = [1, cols, rows] if self.transposed else [1, rows, cols]
        strides = [self.shape[1] * self.pitch, self.pitch, 1]
        return TensorDescriptor(self.base, self.shape, strides, block)


def operand(x: torch.Tensor, inexact: torch.Tensor | None = None, alignment: int = 16) -> Operand:
    """Return `x` in place if it can be, else repacked. Given a flag, as three bfloat16 planes."""
    if transposed := x.stride(0) < x.stride(1):
        x = x.T
    rows, cols = x.shape
    if inexact is None and describable(x, alignment):
        return Operand(x, [1, rows, cols], x.stride(0), transposed)
    planes, dtype = 1, x.dtype
    if inexact is not None:  # Triton's interpreter cannot multiply bfloat16
        planes, dtype = 3, torch.float32 if INTERPRETED else torch.bfloat16
    pitch = cdiv(cols, 64) * 64  # whole cache lines: TMA accepts 16 bytes, but reads them slower
    packed = x.new_empty((planes, rows, pitch), dtype=dtype)
    BLOCK_R, BLOCK_C = (2, 1024) if pitch >= 1024 else (16, 128)
    grid = (cdiv(rows, BLOCK_R) * cdiv(pitch, BLOCK_C), 1, 1)
    scalars = (rows, cols, pitch, *x.stride(), BLOCK_R, BLOCK_C)
    launch(repack_kernel, grid, (x, packed, inexact), scalars)
    return Operand(packed, [planes, rows, cols], pitch, transposed)


def stride_of(bias: torch.Tensor | None) -> int:
    """Return the stride of the bias, if there is one."""
    return 1 if bias is None else bias.stride(0)


def pointer_product(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, bias: torch.Tensor | None, relu: bool,
    tile: Tile, splits: int, only_if: torch.Tensor | None = None,
) -> None:  # fmt: skip
    """Fill `out` by the plain kernel, which takes any strides on any GPU."""
    (M, K), N = a.shape, b.shape[1]
    BLOCK_M, BLOCK_N, BLOCK_K = tile.m, tile.n, tile.k
    grid = (cdiv(M, BLOCK_M) * cdiv(N, BLOCK_N), splits, 1)
    scalars = (M, N, K, *a.stride(), *b.stride(), stride_of(bias))
    scalars += (relu, splits > 1 and starts_early(a), BLOCK_M, BLOCK_N, BLOCK_K)
    launch(fast_matmul_kernel, grid, (a, b, out, bias, only_if), scalars, tile.warps, tile.stages)


def descriptor_product(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, bias: torch.Tensor | None, relu: bool,
    tile: Tile, splits: int, last: Tile, sms: int,
) -> None:  # fmt: skip
    """Fill `out` by TMA: waves of large tiles persistently, and the rest in blocks of `last`."""
    (M, K), N = a.shape, b.shape[1]
    # TMA is much slower on rows that start in the middle of a 32-byte sector. B is most of what
    # it reads, so that is worth a copy if many tiles use it.
    left, right = operand(a), operand(b, alignment=32 if M >= 2048 else 16)

    def tensors_for(block: Tile, store_n: int) -> tuple[Any, ...]:
        a_desc, b_desc = left.descriptor(block.m, block.k), right.descriptor(block.k, block.n)
        by_tma = splits == 1 and describable(out)
        c_desc = TensorDescriptor(out, [M, N], [N, 1], [block.m, store_n]) if by_tma else None
        return out, bias, a_desc, b_desc, c_desc

    options = (stride_of(bias), relu, left.transposed, right.transposed)
    tiles, done = tile.cover(M, N), 0
    if tile is TMA_TILES[0] and tiles > sms and splits == 1:
        done = tiles if last is tile else tiles - tiles % sms
        grid = (cdiv(done, cdiv(done, sms)), 1, 1)  # the fewest programs that need no extra wave
        # Blackwell's stores need the room of one stage.
        stages = tile.stages if architecture(a.get_device()) == 90 else tile.stages - 1
        scalars = (M, N, K, done, *options, tile.m, tile.n, tile.k)
        launch(persistent_kernel, grid, tensors_for(tile, tile.n // 4), scalars, tile.warps, stages)
    if done < tiles:
        grid = ((tiles - done) * last.cover(tile.m, tile.n), splits, 1)
        scalars = (M, N, K, done, *options, tile.m, tile.n, last.m, last.n, last.k)
        launch(descriptor_kernel, grid, tensors_for(last, last.n), scalars, last.warps, last.stages)


class Share(NamedTuple):
    """How programs share the tiles. A step is `Tile.k` of K.

    The first `whole` tiles are dealt out in turn. Each of the `rest` is cut into `parts` spans, a
    program to each. If those stop short of K, the programs left over take the tails. Unlike
    Stream-K, that keeps neighbours at the same step, so that the L2 cache serves them together.
    """

    programs: int
    steps: int
    whole: int
    rest: int
    parts: int
    span: int
    band: int  # the tiles down that are numbered together


def shares(tiles: int, steps: int, band: int, lost: float, sms: int) -> Iterator[Share]:
    """Yield ways to share the tiles. Handing over a tail's sums takes as long as `lost` steps."""
    yield Share(cdiv(tiles, cdiv(tiles, sms)), steps, tiles, 0, 1, steps, band)
    whole, rest, fewest = tiles - tiles % sms, tiles % sms, FEWEST_STEPS.value
    most = min(sms // rest, steps // fewest, 8) if rest else 0
    for parts in range(2, most + 1):
        programs = sms if whole else rest * parts
        yield Share(programs, steps, whole, rest, parts, cdiv(steps, parts), band)
    helpers = sms - rest * most if whole else min(sms - rest * most, rest)
    if most and helpers:  # a tail is as long as lets its helper finish with the others
        each = cdiv(rest, helpers)
        span = cdiv(steps - int((steps / most - each * lost) / (each + 1 / most)), most)
        if min(span, steps - most * span) >= fewest:
            yield Share(rest * most + helpers, steps, whole, rest, most, span, band)


@functools.lru_cache(maxsize=4096)
def hopper_plan(M: int, N: int, K: int, by_k: tuple[bool, bool], sms: int) -> tuple[Tile, Share]:
    """Return what should finish soonest, by a model in nanoseconds that was fitted on an H100."""
    memory_ns, options = 2 * ((M + N) * K + M * N) / 2920, []
    for tile in HOPPER_TILES:
        if tile.n % 64 and by_k[not tile.swapped]:  # TMA would read slivers of that operand's rows
            continue
        X, Y = (N, M) if tile.swapped else (M, N)
        down, across, area = cdiv(X, tile.m), cdiv(Y, tile.n), tile.m * tile.n
        cache_ns = 2 * (down * Y + across * X) * K / 15500
        absent = max(tile.m - X, -X % 16) + max(tile.n - Y, -Y % 16)  # rows that TMA makes up
        step_ns = (tile.ns + 0.013 * absent) * tile.k
        steps = max(cdiv(K, tile.k), FEWEST_STEPS.value)
        height = across if tile.swapped else down
        band = cdiv(height, cdiv(height, GROUP_M.value))
        for share in shares(down * across, steps, band, (1000 + 0.04 * area) / step_ns, sms):
            waves = cdiv(share.whole, share.programs)
            longest = waves * steps + (share.span if share.rest else 0)
            idle = 1 - down * across * steps / (sms * longest)  # which lets the clock rise
            busy_ns = longest * step_ns * (1 - 0.16 * idle) + 500 * waves
            others = share.parts - (share.parts * share.span >= steps)
            ending_ns = 0.086 * area + (2060 + 0.075 * area * others if others else 0)
            # The three overlap, so the longest counts in full and the others hardly at all.
            total_ns = (busy_ns**5 + memory_ns**5 + cache_ns**5) ** 0.2 + ending_ns
            options.append((total_ns, tile, share))
    return min(options)[1:]


class Build(NamedTuple):
    """What `hopper_kernel` is compiled for. Every field is a `tl.constexpr`."""

    groups: Any
    n: Any
    k: Any
    pieces: Any  # the powers of two that add up to n
    stages: Any
    in_registers: Any
    swapped: Any
    x_by_k: Any  # whether K numbers the rows of x in memory
    y_by_k: Any
    aligned: Any  # a divisor of the length of C's rows
    relu: Any


@functools.cache
def build(tile: Tile, x_by_k: bool, y_by_k: bool, aligned: int, relu: bool) -> tuple[Build, Any]:
    """Return the kernel's constants, and the block and layout of each descriptor."""
    pieces = tuple(1 << bit for bit in range(8, 3, -1) if tile.n >> bit & 1)
    narrow = len(pieces) > 2
    fields = (tile.m // 64, tile.n, tile.k, pieces, tile.stages, narrow, tile.swapped)
    constants = [
        tuple(map(tl.constexpr, field)) if field is pieces else tl.constexpr(field)
        for field in (*fields, x_by_k, y_by_k, aligned, relu)
    ]
    blocks = [[tile.k, 64] if x_by_k else [64, tile.k]]
    blocks += [[tile.k, piece] if y_by_k else [piece, tile.k] for piece in pieces]
    layout = gl.NVMMASharedLayout.get_default_for
    return Build(*constants), [(block, layout(block, gl.float16)) for block in blocks]


def hopper_product(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, bias: torch.Tensor | None, relu: bool,
    sms: int,
) -> None:  # fmt: skip
    """Fill `c` by the Gluon kernel, in one launch."""
    (M, K), N = a.shape, b.shape[1]
    left, right = operand(a), operand(b.T, alignment=32 if M >= 2048 else 16)
    tile, share = hopper_plan(M, N, K, (left.transposed, right.transposed), sms)
    x, y, sizes = (right, left, (N, M)) if tile.swapped else (left, right, (M, N))
    constants, blocks = build(tile, x.transposed, y.transposed, 1 if N % 8 else 8, relu)
    descs: list[Any] = [None] * 4
    for i, block in enumerate(blocks):
        of = y if i else x
        descs[i] = GluonDescriptor(of.base, of.shape[1:], [of.pitch, 1], *block)
    slots = share.rest * share.parts * tile.m // 64
    scratch = a.new_empty(slots * (64 * tile.n + 32), dtype=torch.float32)
    scalars = (*sizes, *share[1:], stride_of(bias), constants)
    limit = 168 if tile.m == 128 else 128  # registers a thread, before the warps trade them
    grid = (share.programs, 1, 1)
    launch(hopper_kernel, grid, (c, scratch, bias, *descs), scalars, maxnreg=limit)


def planes_product(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, bias: torch.Tensor | None, relu: bool
) -> None:
    """Fill the float32 `c` from bfloat16 planes, and again without if they were not exact."""
    (M, K), N, tile = a.shape, b.shape[1], PLANES_TILES[0]
    inexact = a.new_zeros(1, dtype=torch.int32)
    left, right = operand(a, inexact), operand(b, inexact)
    tensors = (c, bias, left.descriptor(tile.m, tile.k), right.descriptor(tile.k, tile.n))
    scalars = (M, N, K, stride_of(bias), relu, left.transposed, right.transposed, *tile[:3])
    launch(planes_kernel, (tile.cover(M, N), 1, 1), tensors, scalars, tile.warps, tile.stages)
    # The GPU reads the flag. Reading it here would stall the host, and break a CUDA graph.
    pointer_product(a, b, c, bias, relu, SINGLE_TILES[0], splits=1, only_if=inexact)


def sum_splits(parts: torch.Tensor, c: torch.Tensor, bias: torch.Tensor | None, relu: bool) -> None:
    """Fill `c` with the sum of `parts` over its first axis, and apply the epilogue."""
    splits, M, N = parts.shape
    BLOCK_S = 1 << (splits - 1).bit_length()
    BLOCK = max(2048 // BLOCK_S, 1)
    options = {"launch_pdl": True} if starts_early(c) else {}  # an option that only NVIDIA has
    scalars = (M * N, N, splits, stride_of(bias), relu, BLOCK_S, BLOCK, bool(options))
    launch(sum_splits_kernel, (cdiv(M * N, BLOCK), 1, 1), (parts, c, bias), scalars, **options)


def suitable_tiles(a: torch.Tensor, b: torch.Tensor, sms: int) -> tuple[Tile, ...]:
    """Return the tiles to choose from, and with them the path."""
    (M, K), N, roomy = a.shape, b.shape[1], architecture(a.get_device()) in ROOMY
    # Descriptors cost the host more than a small product takes, and they count in 32 bits.
    countable, large = max(M, K) <= 2**30 and N <= 2**23, sms * 2**20 <= M * N * K
    tma = roomy and countable and large
    if a.dtype == torch.float32:
        fills = sms * 2**12 <= M * N and min(M, N, K) >= 128
        return PLANES_TILES if tma and fills else SINGLE_TILES
    if GLUON and architecture(a.get_device()) == 90 and countable and K >= 256:
        few_rows = M <= 16 and sms * 24 <= N  # pointers do as well, in half the host's time
        many_splits = M * N <= 2**18 and K >= 2**14  # a second launch adds them up sooner
        if (large or (K > 1024 and (M + N) * K >= 2**20)) and not (few_rows or many_splits):
            return HOPPER_TILES
    if roomy and (min(M, N) < 64 or sms * 2**10 > M * N) and wide(a) and wide(b):
        return DEEP_TILES
    return TMA_TILES if tma else HALF_TILES


@opaque(lambda a, b, bias, relu: a.new_empty((a.shape[0], b.shape[1])))
def matmul_forward(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, relu: bool
) -> torch.Tensor:
    """Pick a path and run it. The inputs have been checked."""
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty((M, N))
    if M == 0 or N == 0:
        return c
    sms = multiprocessors(a.get_device())
    tiles = suitable_tiles(a, b, sms)
    if tiles is PLANES_TILES:
        planes_product(a, b, c, bias, relu)
        return c
    if tiles is HOPPER_TILES:
        hopper_product(a, b, c, bias, relu, sms)
        return c
    tile, splits, last = plan(tiles, M, N, K, sms)
    out, finish = c, (bias, relu)
    if splits > 1:  # the epilogue must wait for the whole sum
        out, finish = a.new_empty((splits, M, N), dtype=torch.float32), (None, False)
    if tiles is TMA_TILES:
        descriptor_product(a, b, out, *finish, tile, splits, last, sms)
    else:
        pointer_product(a, b, out, *finish, tile, splits)
    if splits > 1:
        sum_splits(out, c, bias, relu)
    return c


class Matmul(torch.autograd.Function):
    """The product with its gradients, which are two more and can be differentiated in turn."""

    @staticmethod
    def forward(
        ctx: Any, a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, relu: bool
    ) -> torch.Tensor:
        """Compute C, and keep only what the wanted gradients will need."""
        c = matmul_forward(a, b, bias, relu)
        kept = (a if b.requires_grad else None, b if a.requires_grad else None)
        ctx.save_for_backward(*kept, c if relu else None)
        ctx.by_rows = b.is_contiguous()
        return c

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        """Return the gradients that are asked for."""
        a, b, c = ctx.saved_tensors
        if c is not None:
            grad = grad.masked_fill(c <= 0, 0.0)
        grad_a = product(grad, b.T) if ctx.needs_input_grad[0] else None
        grad_b = None
        if ctx.needs_input_grad[1]:  # laid out as B is, or autograd would copy a layer's gradient
            grad_b = product(a.T, grad) if ctx.by_rows else product(grad.T, a).T
        grad_bias = grad.sum(0) if ctx.needs_input_grad[2] else None
        return grad_a, grad_b, grad_bias, None


def product(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None, relu: bool = False
) -> torch.Tensor:
    """Multiply, through autograd only if a gradient is wanted: that costs the host time."""
    tracked = a.requires_grad or b.requires_grad or (bias is not None and bias.requires_grad)
    if tracked and torch.is_grad_enabled():
        # torch.compile will not trace a Function that is given the same tensor twice.
        return Matmul.apply(a, b.view_as(b) if b is a else b, bias, relu)
    return matmul_forward(a, b, bias, relu)


def checked(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """Return the inputs as autocast would convert them, if their dtypes and devices will do."""
    device, kind = a.device, "cuda" if a.is_cuda else "cpu"
    if b.device != device or (bias is not None and bias.device != device):
        got = [x.device for x in (a, b, bias) if x is not None]
        raise ValueError(f"devices must match, got {got}")
    if torch.is_autocast_enabled(kind):
        to = torch.get_autocast_dtype(kind)
        a, b, bias = (x.to(to) if x is not None and x.dtype in DTYPES else x for x in (a, b, bias))
    dtype = a.dtype
    if dtype not in DTYPES or b.dtype != dtype or (bias is not None and bias.dtype != dtype):
        got = [x.dtype for x in (a, b, bias) if x is not None]
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {got}")
    if kind != "cuda" and not INTERPRETED:
        raise ValueError(f"the device is {device}: use a GPU, or set TRITON_INTERPRET=1")
    return a, b, bias


def fast_matmul(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None, relu: bool = False
) -> torch.Tensor:
    """Return `a @ b`, plus `bias` if given, through ReLU if asked. Shapes: (M, K), (K, N), (N,)."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    if bias is not None and bias.shape != (b.shape[1],):
        raise ValueError(f"the shape of bias must be ({b.shape[1]},), got {bias.shape}")
    return product(*checked(a, b, bias), bool(relu))


def fast_linear(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """Return `input @ weight.T + bias`, for `input` (..., K) and `weight` (N, K) or (K,)."""
    shape, features = input.shape, weight.shape
    if not shape or len(features) not in (1, 2) or shape[-1] != features[-1]:
        raise ValueError(f"shapes must be (..., K) and (N, K) or (K,), got {shape} and {features}")
    input, weight, bias = checked(input, weight, bias)
    a = input.flatten(0, -2) if len(shape) > 1 else input[None]
    b = weight.T if len(features) == 2 else weight[:, None]
    fused = bias is None or bias.shape == (b.shape[1],)
    c = product(a, b, bias if fused else None)
    if len(shape) != 2 or len(features) != 2:
        c = c.view(shape[:-1] + features[:-1])
    if fused:
        return c
    axes = zip(bias.shape[::-1], c.shape[::-1], strict=False)
    if bias.ndim > c.ndim or any(size not in (1, wanted) for size, wanted in axes):
        raise ValueError(f"the shape of bias must broadcast to {c.shape}, got {bias.shape}")
    return c + bias


def run(M: int = 128, N: int = 128, K: int = 128) -> bool:
    """Return whether `fast_matmul` matches `relu(a @ b + bias)`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    b = torch.randn(K, N, device=device)
    bias = torch.randn(N, device=device)
    expected = torch.relu(a.double() @ b.double() + bias.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that, which is far too tight for TF32.
    return torch.allclose(fast_matmul(a, b, bias, relu=True), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
