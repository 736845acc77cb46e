# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""`fast_linear_cross_entropy(input, weight, target)` replaces a model's last layer and its loss:
`F.cross_entropy(F.linear(input, weight), target)`. It holds the logits of a chunk of rows at a
time at most. There are two paths, and in both the gradients' products are torch's own.

- `rowwise`: torch makes the logits, and a kernel turns each row into its gradient where it lies.
- `fused`, for large half-precision calls on Hopper: a kernel makes the logits and exponentiates
  them while they are in registers, so that no pass over them is left.

It refuses float64, probabilities as targets, a class weight that needs a gradient, and a second
derivative. A target that is neither a class nor `ignore_index` gives NaN, where torch asserts.
"""

import functools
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

MOST_BYTES = 2**30  # of logits at a time. Each further chunk rereads the weight and its gradient
WHOLE_BYTES = 2**27  # logits smaller than this are not worth the launches of a second chunk
NARROW_SUMS = 4  # chunks whose gradients may be summed in bfloat16, at a rounding each
TINY = 2**12  # multiply-adds or elements, up to which float32 costs nothing and saves roundings
BLOCK = 16384  # classes a step. Fewer let more rows run at once, which then push each other from L2
TILE = (128, 256, 64)  # rows, classes and depth of a step of the fused product
FUSED_FROM = (128, 2**22)  # rows and logits. Below, tiles go unfilled, or its launches cost more
GROUP_M = tl.constexpr(16)  # rows of tiles that share the weight's blocks while those are in L2
HEADROOM = tl.constexpr(44.0)  # e**44 leaves float32 room for a row's sum and for its reciprocal
LOG2_E = tl.constexpr(1.4426950408889634)
WIDEN = tl.constexpr(INTERPRETED)  # Triton's interpreter cannot multiply bfloat16


@triton.jit
def load_logits(z_ptrs, bias_ptr, cols, mask, V, PADDED: tl.constexpr):
    """Return a block of logits in float32, with the bias added, and -inf past the last class."""
    z = tl.load(z_ptrs + cols, mask, float("-inf")).to(tl.float32)
    if bias_ptr is not None:
        z += tl.load(bias_ptr + cols, cols < V, 0.0).to(tl.float32)
    return tl.where(cols < V, z, float("-inf")) if PADDED else z


@triton.jit
def load_class_weights(class_ptr, cols, V):
    """Return these classes' weights, and 0 for what is no class."""
    inside = (cols >= 0) & (cols < V)
    weights = inside if class_ptr is None else tl.load(class_ptr + cols, inside, 0.0)
    return weights.to(tl.float32)


@triton.jit
def load_targets(target_ptrs, class_ptr, live, V, ignore_index):
    """Return each row's class, or 0; whether it counts; and its weight, or NaN for no class."""
    target = tl.load(target_ptrs, live, 0)
    kept, known = target != ignore_index, (target >= 0) & (target < V)
    target = tl.where(known, target, 0).to(tl.int32)
    return target, kept, tl.where(known, load_class_weights(class_ptr, target, V), float("nan"))


@triton.jit(do_not_specialize=["first", "count", "M", "stride_gain", "ignore_index"])
def fast_linear_cross_entropy_kernel(
    z_ptr, bias_ptr, class_ptr, target_ptr, gain_ptr, terms_ptr,
    first, count, M, V, width, stride_gain, ignore_index, smoothing,
    SMOOTH: tl.constexpr, PADDED: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Take ROWS rows of z, the (count, width) logits of rows `first` onward, of M in all.

    Store each row's loss and its weight in the mean in the (2, M) terms. If there is a gain,
    overwrite the logits with their gradient times the gain.
    """
    local = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    rows, live, z_ptrs = first + local, local < count, z_ptr + local * width
    lanes = tl.arange(0, BLOCK)[None, :]
    target, kept, share = load_targets(target_ptr + rows, class_ptr, live, V, ignore_index)
    picked = load_logits(z_ptrs, bias_ptr, target, live, V, False)

    # The lowest finite float32, not -inf: a block of only -inf must not give -inf - -inf.
    top = tl.full((ROWS, 1), -3.4028234663852886e38, tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)  # of exp(z - top)
    gaps = tl.zeros((ROWS, 1), tl.float32)  # of class weight * (top - z), for smoothing
    mass = 0.0  # of the class weights
    for start in range(0, width, BLOCK):
        cols = start + lanes
        z = load_logits(z_ptrs, bias_ptr, cols, live & (cols < width), V, PADDED)
        new_top = tl.maximum(top, tl.max(z, 1, keep_dims=True))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(z - new_top), 1, keep_dims=True)
        if SMOOTH:
            weights = load_class_weights(class_ptr, cols, V)
            gaps += mass * (new_top - top)
            gaps += tl.sum(weights * tl.where(cols < V, new_top - z, 0.0), 1, keep_dims=True)
            mass += tl.sum(weights)
        top = new_top

    # The smoothed target puts `hard` on the target's class, and `soft` times its weight on each.
    hard, soft = (1 - smoothing) * share, smoothing / V
    loss = hard * ((top - picked) + tl.log(total))
    if SMOOTH:
        loss += soft * (gaps + mass * tl.log(total))
    tl.store(terms_ptr + rows, tl.where(kept, loss, 0.0), live)
    tl.store(terms_ptr + M + rows, tl.where(kept, share, 0.0), live)

    if gain_ptr is not None:
        gain = tl.load(gain_ptr + rows * stride_gain, live, 0.0).to(tl.float32)
        hard, soft = tl.where(kept, gain * hard, 0.0), tl.where(kept, gain * soft, 0.0)
        scale = tl.div_rn(hard + soft * mass, total)
        tl.debug_barrier()  # every thread has read the target's logit before one overwrites it
        steps = tl.cdiv(width, BLOCK)
        for step in range(steps):  # from the end, which is the likeliest to be in the cache still
            cols = (steps - 1 - step) * BLOCK + lanes
            mask = live & (cols < width)
            dz = tl.exp(load_logits(z_ptrs, bias_ptr, cols, mask, V, PADDED) - top) * scale
            if SMOOTH:
                dz -= soft * load_class_weights(class_ptr, cols, V)
            tl.store(z_ptrs + cols, dz, mask, eviction_policy="evict_first")
        tl.debug_barrier()  # and this store comes after the one that it corrects
        hard += tl.where(kept, soft * share, 0.0)
        tl.store(z_ptrs + target, tl.exp(picked - top) * scale - hard, live)


@triton.jit(do_not_specialize=["first", "count"])
def target_logits_kernel(
    x_ptr, w_ptr, bias_ptr, target_ptr, picked_ptr, first, count, H, V,
    ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Store the logit of each row's target, for ROWS rows of the contiguous (count, H) x."""
    local = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    live = local < count
    target, _, _ = load_targets(target_ptr + first + local, None, live, V, 0)
    terms = tl.zeros((ROWS, BLOCK), tl.float32)
    for start in range(0, H, BLOCK):
        cols = start + tl.arange(0, BLOCK)[None, :]
        x = tl.load(x_ptr + local * H + cols, live & (cols < H), 0.0)
        w = tl.load(w_ptr + target.to(tl.int64) * H + cols, live & (cols < H), 0.0)
        terms += x.to(tl.float32) * w.to(tl.float32)
    picked = tl.sum(terms, 1, keep_dims=True)
    if bias_ptr is not None:
        picked += tl.load(bias_ptr + target).to(tl.float32)
    tl.store(picked_ptr + local, picked, live)


@triton.jit
def halves(block):
    """Return the left and the right half of a block."""
    return block.reshape(block.shape[0], 2, block.shape[1] // 2).permute(0, 2, 1).split()


@triton.jit(do_not_specialize=["first", "count"])
def exp_logits_kernel(
    picked_ptr, bias_ptr, target_ptr, parts_ptr, x_desc, w_desc, e_desc, first, count, H, V,
    RAGGED: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Make tiles of e = exp(logit - shift), with 0 at the target, and store them if there is an e.

    A row's shift is its target's logit, which is known beforehand. Only a tile that would overflow
    takes a greater one. parts is (tiles across, 2, count): each tile's shifts and its sums of e.
    """
    tiles_m, tiles_n = tl.cdiv(count, BLOCK_M), tl.cdiv(V, BLOCK_N)
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, tl.num_programs(0), flatten=True):
        group, place = tile // (GROUP_M * tiles_n) * GROUP_M, tile % (GROUP_M * tiles_n)
        height = tl.minimum(tiles_m - group, GROUP_M)
        m, across = (group + place % height) * BLOCK_M, place // height
        n = across * BLOCK_N
        z = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for step in range(tl.cdiv(H, BLOCK_K)):
            x, w = x_desc.load([m, step * BLOCK_K]), w_desc.load([n, step * BLOCK_K])
            if WIDEN:
                x, w = x.to(tl.float32), w.to(tl.float32)
            z = tl.dot(x, w.T, z, input_precision="ieee")

        local, lanes = m + tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N)
        live = local < count
        picked = tl.load(picked_ptr + local, live, 0.0)
        lane = tl.load(target_ptr + first + local, live, 0).to(tl.int32) - n
        if bias_ptr is not None:
            z += tl.load(bias_ptr + n + lanes, lanes < V - n, float("-inf")).to(tl.float32)[None, :]
        elif RAGGED:
            z += tl.where(lanes < V - n, 0.0, float("-inf"))[None, :]
        z = tl.where(lanes[None, :] == lane[:, None], float("-inf"), z)
        shift = tl.maximum(tl.maximum(picked, -1e38), tl.max(z, 1) - HEADROOM)
        # A quarter at a time: each is stored while the next is made, from little shared memory.
        left, right = halves(z)
        quarters, sums = halves(left) + halves(right), tl.zeros((BLOCK_M,), tl.float32)
        for i in tl.static_range(4):
            e = tl.exp2(quarters[i] * LOG2_E - (shift * LOG2_E)[:, None])
            sums += tl.sum(e, 1)
            if e_desc is not None:
                e_desc.store([m, n + i * (BLOCK_N // 4)], e.to(e_desc.dtype))
        part_ptrs = parts_ptr + across.to(tl.int64) * 2 * count + local
        tl.store(part_ptrs, shift, live)
        tl.store(part_ptrs + count, sums, live)


@triton.jit(do_not_specialize=["first", "count", "M", "stride_gain", "ignore_index"])
def join_tiles_kernel(
    picked_ptr, parts_ptr, e_ptr, class_ptr, target_ptr, gain_ptr, terms_ptr, factor_ptr,
    first, count, M, V, width, stride_gain, ignore_index,
    ROWS: tl.constexpr, TILES: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Store ROWS rows' terms, from their tiles' parts. If there is a gain, complete e and store a
    factor for each row, such that their product is the logits' gradient times the gain.
    """
    local = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    rows, live, tiles = first + local, local < count, tl.cdiv(V, BLOCK_N)
    target, kept, share = load_targets(target_ptr + rows, class_ptr, live, V, ignore_index)
    picked = tl.load(picked_ptr + local, live, 0.0)
    top, others = tl.maximum(picked, -1e38), tl.zeros((ROWS, 1), tl.float32)
    for start in range(0, tiles, TILES):
        across = start + tl.arange(0, TILES)[None, :]
        part_ptrs, mask = (
            parts_ptr + across.to(tl.int64) * 2 * count + local,
            live & (across < tiles),
        )
        shifts, sums = tl.load(part_ptrs, mask, -1e38), tl.load(part_ptrs + count, mask, 0.0)
        new_top = tl.maximum(top, tl.max(shifts, 1, keep_dims=True))
        others *= tl.exp(top - new_top)
        others += tl.sum(sums * tl.exp(shifts - new_top), 1, keep_dims=True)
        top = new_top
    total = others + tl.exp(picked - top)
    loss = share * ((top - picked) + tl.log(total))
    tl.store(terms_ptr + rows, tl.where(kept, loss, 0.0), live)
    tl.store(terms_ptr + M + rows, tl.where(kept, share, 0.0), live)

    if gain_ptr is not None:
        e_ptrs, moved = e_ptr + local * width, live & (top > picked)
        if tl.max(moved.to(tl.int32)) > 0:  # a loss above HEADROOM: bring the tiles to one shift
            for tile in range(tiles):
                shift_ptrs = parts_ptr + tl.cast(tile, tl.int64) * 2 * count + local
                cols = tile * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
                e = tl.load(e_ptrs + cols, moved & (cols < width), 0.0).to(tl.float32)
                e *= tl.exp(tl.load(shift_ptrs, live, 0.0) - top)
                tl.store(e_ptrs + cols, e, moved & (cols < width))
            tl.debug_barrier()  # the target's entry is stored after these
        # At the target, softmax - 1 is -others / total. The factor makes up for its rounding.
        rounded = others.to(e_ptr.dtype.element_ty).to(tl.float32)
        tl.store(e_ptrs + target, -rounded, live)
        amends = tl.div_rn(tl.maximum(others, 1e-30), tl.maximum(rounded, 1e-30))
        gain = tl.load(gain_ptr + rows * stride_gain, live, 0.0).to(tl.float32)
        tl.store(factor_ptr + local, tl.where(kept, gain * share * amends / total, 0.0), live)


@triton.jit
def scale_rows_kernel(x_ptr, factor_ptr, out_ptr, H, BLOCK: tl.constexpr):
    """Store one row of the contiguous x times its factor."""
    row = tl.program_id(0).to(tl.int64)
    factor = tl.load(factor_ptr + row)
    for start in range(0, H, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * H + cols, cols < H).to(tl.float32)
        tl.store(out_ptr + row * H + cols, x * factor, cols < H)


@triton.jit(do_not_specialize=["M"])
def reduce_losses_kernel(terms_ptr, out_ptr, M, MEAN: tl.constexpr, BLOCK: tl.constexpr):
    """In one program, store the sum of the losses, over the sum of their weights if MEAN."""
    losses, shares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, M, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        losses += tl.load(terms_ptr + rows, rows < M, 0.0)
        shares += tl.load(terms_ptr + M + rows, rows < M, 0.0)
    tl.store(out_ptr, tl.div_rn(tl.sum(losses), tl.sum(shares)) if MEAN else tl.sum(losses))


@triton.jit(do_not_specialize_on_alignment=["dloss_ptr"])
def scale_gradient_kernel(
    grad_ptr, out_ptr, dloss_ptr, owed_ptr, n, IN_PLACE: tl.constexpr, BLOCK: tl.constexpr
):
    """Store grad * dloss * owed. In place, a factor of 1 leaves nothing to read or write."""
    factor = tl.load(dloss_ptr).to(tl.float32) * tl.load(owed_ptr)
    if factor != 1 or not IN_PLACE:
        for block in range(tl.program_id(0), tl.cdiv(n, BLOCK), tl.num_programs(0)):
            offs = tl.cast(block, tl.int64) * BLOCK + tl.arange(0, BLOCK)
            grad = tl.load(grad_ptr + offs, offs < n).to(tl.float32)
            tl.store(out_ptr + offs, grad * factor, offs < n)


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
    """How a call is cut up."""

    chunk: int  # rows whose logits are held at a time
    width: int  # of a row of them. cuBLAS is several times slower on an odd number of classes
    programs: int  # of the fused product, or 0 for the rowwise path
    rows: int  # a program's, on the rowwise path
    block: int
    warps: int


@functools.lru_cache(4096)
def plan(
    M: int, H: int, V: int, compute: torch.dtype, device: int, backward: bool, smooth: bool,
    chunk_size: int,
) -> Plan:  # fmt: skip
    """Choose the path and its sizes. `backward` is whether gradients are to be made."""
    programs = 0
    # Exponentials that are stored before they are normalised need bfloat16's range.
    suits = compute == torch.bfloat16 or (compute == torch.float16 and not backward)
    large = min(M, chunk_size or M) >= FUSED_FROM[0] and FUSED_FROM[1] <= M * V
    # The fused path trades passes over the logits for a few more over the input.
    if suits and large and not smooth and H % 8 == 0 and 0 < 4 * H <= V and TILE[1] <= V:
        programs = hopper_multiprocessors(device)
    align = 64 if V > 256 else 16
    width = V if V % 16 == 0 or (programs and not backward) else -(-V // align) * align
    if not chunk_size:
        row = 8 * -(-V // TILE[1]) if programs and not backward else width * compute.itemsize
        # Beside a weight twice the logits' size and its gradient, a split would save little.
        whole = M * row <= WHOLE_BYTES or (backward and 2 * M <= H)
        chunks = max(1 if whole else 2, -(-M * row // MOST_BYTES))
        chunk_size = -(-M // (chunks * 128)) * 128  # even chunks, of whole tiles of the products
    block = min(triton.next_power_of_2(width), BLOCK if backward else BLOCK // 4)
    rows, warps = max(1, 2048 // block), max(4, block // 1024)
    return Plan(max(1, min(chunk_size, M)), width, programs, rows, block, warps)


def hopper_multiprocessors(device: int) -> int:
    """Return how many a GPU has if it is a Hopper, else 0. The interpreter acts as a small one."""
    if INTERPRETED:
        return 4
    with torch.cuda.device(device):
        if triton.runtime.driver.active.get_current_target().arch != 90:
            return 0
    return torch.cuda.get_device_properties(device).multi_processor_count


def waiting_dtypes(x: Tensor, weight: Tensor, compute: torch.dtype) -> list[torch.dtype]:
    """Return the dtypes in which the three gradients wait for the backward pass's factor."""
    narrow = (x.dtype == compute, weight.dtype == compute and weight.numel() > TINY, False)
    return [compute if may and compute == torch.bfloat16 else torch.float32 for may in narrow]


def gains(
    target: Tensor, class_weight: Tensor | None, ignore_index: int, mean: bool, half: bool
) -> tuple[Tensor, Tensor]:
    """Return what to multiply the logits' gradient by now, and what is still owed afterwards."""
    gain = owed = target.new_ones((), dtype=torch.float32)
    if mean:
        shares = target != ignore_index
        if class_weight is not None:
            shares = shares * class_weight[target.clamp(0, len(class_weight) - 1)]
        gain = shares.sum(dtype=torch.float32).reciprocal()
    if not half:
        return gain, owed
    # A loss scale comes too late to save small float16 gradients, so fill the format's range now.
    largest = owed if class_weight is None else class_weight.abs().max().float().clamp(min=1e-30)
    lift = 2**14 / largest
    return torch.where(gain.isinf(), gain, lift), torch.where(gain.isinf(), owed, gain / lift)


def multiply(a: Tensor, b: Tensor, out: Tensor, add: bool = False) -> None:
    """Store a @ b in `out`, which may be float32 when they are not, or add it to `out`."""
    if INTERPRETED:  # only a GPU has out_dtype
        a, b = a.to(out.dtype), b.to(out.dtype)
    wider = {} if out.dtype == a.dtype else {"out_dtype": out.dtype}
    if add:
        torch.addmm(out, a, b, out=out, **wider)
    else:
        torch.mm(a, b, out=out, **wider)


def padded(matrix: Tensor, rows: int, dtype: torch.dtype, dense: bool) -> Tensor:
    """Return a matrix in this dtype, with zeros up to this many rows, in at most one copy.

    If `dense`, it is contiguous and aligned, as a descriptor needs.
    """
    count = matrix.shape[0]
    fits = not dense or (matrix.is_contiguous() and matrix.data_ptr() % 16 == 0)
    if fits and count == rows and matrix.dtype == dtype:
        return matrix
    copy = matrix.new_empty((rows, matrix.shape[1]), dtype=dtype)
    copy[:count] = matrix
    if rows > count:
        copy[count:] = 0
    return copy


def scale_rows(x: Tensor, factors: Tensor, out: Tensor) -> Tensor:
    """Store each row of x times its factor in `out`, and return that."""
    launch(scale_rows_kernel, (x.shape[0], 1, 1), (x, factors, out), (x.shape[1], 1024))
    return out


class Rows(NamedTuple):
    """What every chunk of a call shares."""

    bias: Tensor | None
    class_weight: Tensor | None
    target: Tensor
    gain: Tensor | None  # of the logits' gradient, for all rows or for each. None for no gradient
    terms: Tensor  # (2, M), to be filled with each row's loss, and its weight in the mean
    V: int
    ignore_index: int
    smoothing: float

    def scalars(self, first: int, count: int, width: int) -> tuple[int, ...]:
        """Return what both paths' kernels are told of a chunk."""
        stride_gain = self.gain.stride(0) if self.gain is not None and self.gain.ndim else 0
        return first, count, self.terms.shape[1], self.V, width, stride_gain, self.ignore_index


def rowwise(x: Tensor, w: Tensor, z: Tensor, first: int, rows: Rows, sizes: Plan) -> None:
    """Store the terms of the chunk x, and with a gain, leave its logits' gradient in z."""
    count, width = z.shape
    torch.mm(x, w.t(), out=z)
    options = (rows.smoothing, rows.smoothing > 0, width > rows.V, sizes.rows, sizes.block)
    launch(
        fast_linear_cross_entropy_kernel, (-(-count // sizes.rows), 1, 1), (z, *rows[:5]),
        (*rows.scalars(first, count, width), *options), sizes.warps,
    )  # fmt: skip


def fused(x: Tensor, w: Tensor, e: Tensor | None, first: int, rows: Rows, sizes: Plan) -> Tensor:
    """Do as `rowwise`, but each row of e is yet to be multiplied by its factor. Return those."""
    (count, H), (BLOCK_M, BLOCK_N, BLOCK_K), V = x.shape, TILE, rows.V
    picked, factors = (x.new_empty(count, dtype=torch.float32) for _ in range(2))
    parts = x.new_empty((-(-V // BLOCK_N), 2, count), dtype=torch.float32)
    tensors = (x, w, rows.bias, rows.target, picked)
    launch(target_logits_kernel, (-(-count // 4), 1, 1), tensors, (first, count, H, V, 4, 512))
    blocks = ((x, [BLOCK_M, BLOCK_K]), (w, [BLOCK_N, BLOCK_K]), (e, [BLOCK_M, BLOCK_N // 4]))
    descriptors = (t if t is None else TensorDescriptor.from_tensor(t, b) for t, b in blocks)
    launch(
        exp_logits_kernel, (sizes.programs, 1, 1),
        (picked, rows.bias, rows.target, parts, *descriptors),
        (first, count, H, V, V % BLOCK_N > 0, *TILE), 8, 4,
    )  # fmt: skip
    launch(
        join_tiles_kernel, (-(-count // 16), 1, 1), (picked, parts, e, *rows[1:5], factors),
        (*rows.scalars(first, count, sizes.width), 16, 256, BLOCK_N), 8,
    )  # fmt: skip
    return factors


def add_gradients(
    dz: Tensor, factors: Tensor | None, x: Tensor, w: Tensor, grads: list[Any], first: int
) -> None:
    """Add one chunk to the wanted gradients. The rows' factors go on the narrow matrices."""
    dx, dw, db = grads
    if dx is not None:
        dx = dx[first : first + x.shape[0]]
        sums = dx if factors is None else torch.empty_like(dx, dtype=torch.float32)
        multiply(dz, w, sums)
        if factors is not None:
            scale_rows(sums, factors, dx)
    if dw is not None:
        x = x if factors is None else scale_rows(x, factors, torch.empty_like(x))
        multiply(dz.t(), x, dw, add=first > 0)
    if db is not None and factors is None:
        db += dz.sum(0, dtype=torch.float32)
    elif db is not None:
        sums = torch.empty_like(db)
        multiply(factors[None].to(dz.dtype), dz, sums[None])
        db += sums


def reduced(terms: Tensor, reduction: str, dtype: torch.dtype) -> Tensor:
    """Return the sum of the losses, or their mean."""
    if terms.shape[1] > 2**15:  # too many for one program
        terms = terms.sum(1, keepdim=True)
    loss, scalars = terms.new_empty((), dtype=dtype), (terms.shape[1], reduction == "mean", 4096)
    launch(reduce_losses_kernel, (1, 1, 1), (terms, loss), scalars, 16)
    return loss


def fake_pass(
    x: Tensor, weight: Tensor, bias: Any, target: Tensor, class_weight: Any, dloss: Any,
    wanted: list[bool], ignore_index: int, reduction: str, smoothing: float, chunk_size: int,
    compute: torch.dtype, dtype: torch.dtype,
) -> list[Tensor]:  # fmt: skip
    loss = x.new_empty(target.shape if reduction == "none" else (), dtype=dtype)
    leaves = zip((x, weight, bias), waiting_dtypes(x, weight, compute), wanted, strict=True)
    grads = [t.new_empty(t.shape, dtype=waiting) for t, waiting, want in leaves if want]
    return [loss, x.new_empty((), dtype=torch.float32), *grads] if grads else [loss]


@opaque(fake_pass)
def linear_cross_entropy_pass(
    x: Tensor, weight: Tensor, bias: Tensor | None, target: Tensor, class_weight: Tensor | None,
    dloss: Tensor | None, wanted: list[bool], ignore_index: int, reduction: str, smoothing: float,
    chunk_size: int, compute: torch.dtype, dtype: torch.dtype,
) -> list[Tensor]:  # fmt: skip
    """Return the loss of the (M, H) x. If `wanted` asks for the gradient of x, weight or bias,
    a factor follows, and then those gradients, which are yet to be multiplied by it.

    `dloss` is the gradient of each row's loss, and is given only if they are not reduced.
    """
    (M, H), V, backward = x.shape, weight.shape[0], any(wanted)
    waiting = waiting_dtypes(x, weight, compute) if backward else []
    if backward and M * H * V <= TINY:
        compute = torch.float32
    sizes = plan(M, H, V, compute, x.get_device(), backward, smoothing > 0, chunk_size)
    chunk, width, dense = sizes.chunk, sizes.width, sizes.programs > 0
    gain = owed = None
    if backward:
        half = compute == torch.float16 and dloss is None
        gain, owed = gains(target, class_weight, ignore_index, reduction == "mean", half)
        gain, working = gain if dloss is None else dloss, waiting_dtypes(x, weight, compute)
        sums = torch.float32 if M / chunk > NARROW_SUMS else working[1]
        grads = [
            x.new_empty((M, H), dtype=working[0]) if wanted[0] else None,
            (x.new_empty if M else x.new_zeros)((width, H), dtype=sums) if wanted[1] else None,
            x.new_zeros(width, dtype=working[2]) if wanted[2] else None,
        ]

    terms = x.new_empty(2, M, dtype=torch.float32)
    vectors = [t if t is None else t.contiguous() for t in (bias, class_weight, target)]
    rows = Rows(*vectors, gain, terms, V, ignore_index, smoothing)
    w = padded(weight, width, compute, dense)
    z = x.new_empty(chunk, width, dtype=compute) if backward or not dense else None
    for first in range(0, M, chunk):
        count = min(chunk, M - first)
        part = padded(x if count == M else x[first : first + count], count, compute, dense)
        z = z if z is None or count == chunk else z[:count]
        factors = (fused if dense else rowwise)(part, w, z, first, rows, sizes)
        if backward:
            add_gradients(z, factors, part, w, grads, first)
    del z, w  # before a sum in float32 is narrowed, which takes memory of its own

    loss = (
        terms[0].to(dtype, copy=True) if reduction == "none" else reduced(terms, reduction, dtype)
    )
    if not backward:
        return [loss]
    made = zip(grads, (M, V, V), waiting, strict=True)
    return [loss, owed, *(grad[:length].to(to) for grad, length, to in made if grad is not None)]


def scaled(grad: Tensor, dloss: Tensor, owed: Tensor, dtype: torch.dtype) -> Tensor:
    """Return grad * dloss * owed in this dtype. It uses up `grad`, unless it is being compiled."""
    if torch.compiler.is_compiling():
        return (grad.float() * (dloss.float() * owed)).to(dtype)
    out, n = grad if grad.dtype == dtype else torch.empty_like(grad, dtype=dtype), grad.numel()
    grid = (min(-(-n // 4096), 2048), 1, 1)  # enough to fill a GPU, yet quick to have nothing to do
    launch(scale_gradient_kernel, grid, (grad, out, dloss, owed), (n, out is grad, 4096), 8)
    return out


class LinearCrossEntropy(torch.autograd.Function):
    """A mean or a sum has its gradients made at once, which saves making the logits again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Any, *rest: Any) -> Tensor:
        target, class_weight, ctx.wanted, ctx.options = rest
        ctx.save_for_backward(x, weight, bias, target, class_weight)
        now = [False] * 3 if ctx.options[1] == "none" else ctx.wanted
        loss, *made = linear_cross_entropy_pass(
            x, weight, bias, target, class_weight, None, now, *ctx.options
        )
        ctx.made = made
        return loss

    @staticmethod
    def backward(ctx: Any, dloss: Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("fast_linear_cross_entropy has no second derivative")
        saved, made, each = ctx.saved_tensors, ctx.made, dloss if dloss.ndim else None
        if not made:
            made = linear_cross_entropy_pass(*saved, each, ctx.wanted, *ctx.options)[1:]
        elif not torch.compiler.is_compiling():
            ctx.made = []  # they become the caller's, so another backward pass makes them anew
        owed, waiting, grads = made[0], list(made[1:]), []
        for leaf, want in zip(saved[:3], ctx.wanted, strict=True):
            if not want:
                grads.append(None)
            elif each is None:
                grads.append(scaled(waiting.pop(0), dloss, owed, leaf.dtype))
            else:
                grads.append(waiting.pop(0).to(leaf.dtype))
        return *grads, None, None, None, None


def check_tensors(
    input: Tensor, weight: Tensor, target: Tensor, bias: Any, class_weight: Any, autocast: bool
) -> None:
    """Raise an error that says why these tensors cannot be taken, if they cannot."""
    if weight.ndim != 2 or input.shape[-1:] != weight.shape[1:] or weight.shape[0] == 0:
        shapes = f"{tuple(input.shape)} and {tuple(weight.shape)}"
        raise ValueError(f"the shapes must be (..., H) and (V, H) with V > 0, got {shapes}")
    if target.dtype != torch.int64:
        raise ValueError(f"the target must be class indices of dtype int64, got {target.dtype}")
    if target.shape != input.shape[:-1]:
        raise ValueError(f"the target's shape must be {input.shape[:-1]}, got {target.shape}")
    if weight.shape[0] > 2**30 or target.numel() > 2**30:
        raise ValueError("the shape is past the limit of 2**30 rows and 2**30 classes")
    if not (input.is_cuda or INTERPRETED):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    device = input.device
    for t in (weight, target, bias, class_weight):
        if t is not None and t.device != device:
            raise ValueError(f"the devices must match, got {device} and {t.device}")
    for name, t in (("bias", bias), ("class_weight", class_weight)):
        if t is not None and t.shape != weight.shape[:1]:
            raise ValueError(f"the shape of {name} must be ({len(weight)},), got {tuple(t.shape)}")
    for t in (input, weight, bias, class_weight):
        if t is not None and t.dtype not in DTYPES:
            raise ValueError(f"the dtype must be one of {DTYPES}, got {t.dtype}")
    for t in (weight, bias):
        if t is not None and t.dtype != input.dtype and not autocast:
            raise ValueError(f"without autocast, dtypes must match, got {input.dtype}, {t.dtype}")
    if class_weight is not None and class_weight.requires_grad and torch.is_grad_enabled():
        raise ValueError("class_weight has no gradient, as in torch: detach it")


def fast_linear_cross_entropy(
    input: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
    class_weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    dtype: torch.dtype | None = None,
    chunk_size: int | None = None,
) -> Tensor:
    """Return the cross-entropy of `F.linear(input, weight, bias)`, with the classes last.

    input is (..., H), weight is (V, H), and target is (...). `class_weight` is what
    `F.cross_entropy` calls `weight`. `dtype` is the loss's: by default the input's, or float32
    under autocast. `chunk_size` is how many rows' logits are held at a time.
    """
    kind = "cuda" if input.is_cuda else "cpu"
    autocast = torch.is_autocast_enabled(kind)
    check_tensors(input, weight, target, bias, class_weight, autocast)
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {label_smoothing}")
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"chunk_size must be positive, got {chunk_size}")
    if dtype is None:
        dtype = torch.float32 if autocast else input.dtype
    elif dtype not in DTYPES:
        raise ValueError(f"the loss's dtype must be one of {DTYPES}, got {dtype}")

    compute = torch.get_autocast_dtype(kind) if autocast else input.dtype
    options = (ignore_index, reduction, float(label_smoothing), chunk_size or 0, compute, dtype)
    x, labels = input, target
    if input.ndim != 2:
        x, labels = input.reshape(target.numel(), input.shape[-1]), target.reshape(-1)
    tracking = torch.is_grad_enabled()
    wanted = [tracking and t is not None and t.requires_grad for t in (x, weight, bias)]
    tensors = (x, weight, bias, labels, class_weight)
    if any(wanted):
        loss = LinearCrossEntropy.apply(*tensors, wanted, options)
    else:
        loss = linear_cross_entropy_pass(*tensors, None, wanted, *options)[0]
    return loss.view(target.shape) if reduction == "none" else loss


def run(M: int = 24, H: int = 32, V: int = 1000) -> bool:
    """Return whether the loss and its gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, H, device=device, requires_grad=True)
    weight = (torch.randn(V, H, device=device) / H**0.5).requires_grad_()
    target = torch.randint(V, (M,), device=device)
    target[1::3] = -100
    ours = fast_linear_cross_entropy(x, weight, target, chunk_size=10)
    theirs = torch.nn.functional.cross_entropy(x @ weight.t(), target)
    results = [[loss, *torch.autograd.grad(loss, (x, weight))] for loss in (ours, theirs)]
    # A few float32 roundings of the largest terms, which are near 1 / M.
    return all(torch.allclose(a, b, 1e-5, 1e-5 / M) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
