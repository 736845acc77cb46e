# run: gpu-record
import functools

import fast_attention as drop_in
import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from triton_katas.bench.timing import race

SIZE = gl.constexpr(128)  # the head size, the queries of a program, and the keys of a block
SCALE = gl.constexpr(128**-0.5 * 1.4426950408889634)  # times log2(e), for exp2


# --8<-- [start:ring]
@gluon.jit
def new_ring(desc, READERS: gl.constexpr):
    blocks = gl.allocate_shared_memory(desc.dtype, [2, SIZE, SIZE], desc.layout)
    full = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    free = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(2):
        mbarrier.init(full.index(stage), count=1)
        mbarrier.init(free.index(stage), count=READERS)
    return desc, blocks, full, free


@gluon.jit
def fill(ring, i, row):
    desc, blocks, full, free = ring
    mbarrier.wait(free.index(i % 2), i // 2 & 1 ^ 1)  # on the first lap this passes at once
    mbarrier.expect(full.index(i % 2), desc.block_type.nbytes)
    tma.async_copy_global_to_shared(desc, [row, 0], full.index(i % 2), blocks.index(i % 2))


@gluon.jit
def take(ring, i):
    mbarrier.wait(ring[2].index(i % 2), i // 2 & 1)
    return ring[1].index(i % 2)


@gluon.jit
def give(ring, i):
    mbarrier.arrive(ring[3].index(i % 2))


# --8<-- [end:ring]
# --8<-- [start:layouts]
@gluon.jit
def zeros():
    WARPS: gl.constexpr = gl.num_warps()  # each has 16 rows
    LAYOUT: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [WARPS, 1], [16, SIZE, 16])
    return gl.zeros([16 * WARPS, SIZE], gl.float32, LAYOUT)


@gluon.jit
def start_scores(q, k):
    return hopper.warpgroup_mma(q, k.permute((1, 0)), zeros(), use_acc=False, is_async=True)


@gluon.jit
def operand(weights):
    return gl.convert_layout(
        weights.to(gl.bfloat16), gl.DotOperandLayout(0, weights.type.layout, 2)
    )


# --8<-- [end:layouts]
@gluon.jit
def soften(scores, top, total):
    new_top = gl.maximum(top, gl.max(scores, 1) * SCALE)
    weights, shrink = gl.exp2(scores * SCALE - new_top[:, None]), gl.exp2(top - new_top)
    return weights, shrink[:, None], new_top, total * shrink + gl.sum(weights, 1)


# --8<-- [start:in_order]
@gluon.jit
def in_order(q, acc, top, total, keys, values, first, blocks, LOADS: gl.constexpr):
    for i in range(blocks):
        if LOADS and i + 1 < blocks:
            fill(keys, i + 1, first + (i + 1) * SIZE)
            fill(values, i + 1, first + (i + 1) * SIZE)
        scores = hopper.warpgroup_mma_wait(0, deps=[start_scores(q, take(keys, i))])
        give(keys, i)
        weights, shrink, top, total = soften(scores, top, total)
        acc = hopper.warpgroup_mma(operand(weights), take(values, i), acc * shrink)
        give(values, i)
    return acc, total


# --8<-- [end:in_order]
# --8<-- [start:overlapped]
@gluon.jit
def overlapped(q, acc, top, total, keys, values, blocks, PINNED: gl.constexpr):
    scores = hopper.warpgroup_mma_wait(0, deps=[start_scores(q, take(keys, 0))])
    give(keys, 0)
    weights, shrink, top, total = soften(scores, top, total)
    p = operand(weights)
    for i in range(blocks - 1):
        coming = start_scores(q, take(keys, i + 1))
        mixing = hopper.warpgroup_mma(p, take(values, i), acc, is_async=True)
        scores = hopper.warpgroup_mma_wait(1, deps=[coming])  # the second product may run on
        give(keys, i + 1)
        weights, shrink, top, total = soften(scores, top, total)
        if PINNED:
            take(values, i)
        acc, p = hopper.warpgroup_mma_wait(0, deps=[mixing, p])
        give(values, i)
        acc, p = acc * shrink, operand(weights)
    return hopper.warpgroup_mma(p, take(values, blocks - 1), acc), total


# --8<-- [end:overlapped]
@gluon.jit
def compute(work, GROUP: gl.constexpr, STEP: gl.constexpr):
    q_desc, out_desc, qs, arrived, keys, values, first, blocks = work
    acc, q, row = zeros(), qs.index(GROUP), gl.program_id(0) * SIZE + 64 * GROUP
    mbarrier.expect(arrived.index(GROUP), q_desc.block_type.nbytes)
    tma.async_copy_global_to_shared(q_desc, [row, 0], arrived.index(GROUP), q)
    total = gl.zeros([acc.shape[0]], gl.float32, gl.SliceLayout(1, acc.type.layout))
    top = total - float("inf")
    mbarrier.wait(arrived.index(GROUP), 0)
    if STEP <= 2:
        acc, total = in_order(q, acc, top, total, keys, values, first, blocks, STEP == 1)
    else:
        acc, total = overlapped(q, acc, top, total, keys, values, blocks, STEP == 4)
    q.store((acc / total[:, None]).to(gl.bfloat16))
    hopper.fence_async_shared()
    tma.async_copy_shared_to_global(out_desc, [row, 0], q)
    tma.store_wait(0)


# --8<-- [start:split]
@gluon.jit
def load(keys, values, first, blocks):
    for i in range(blocks):
        fill(keys, i, first + i * SIZE)
        fill(values, i, first + i * SIZE)


@gluon.jit
def split(work, loads, STEP: gl.constexpr):
    gl.warp_specialize(
        [(compute, (work, 0, STEP)), (compute, (work, 1, STEP)), (load, loads)],
        [4, 1],  # the warps of the parts after the first
        [240, 24],  # and their registers a thread
    )  # fmt: skip


# --8<-- [end:split]
@gluon.jit
def attention_kernel(q_desc, k_desc, v_desc, out_desc, blocks, STEP: gl.constexpr):
    GROUPS: gl.constexpr = 1 if STEP == 1 else 2
    qs = gl.allocate_shared_memory(q_desc.dtype, [GROUPS, SIZE // GROUPS, SIZE], q_desc.layout)
    arrived = gl.allocate_shared_memory(gl.int64, [GROUPS, 1], mbarrier.MBarrierLayout())
    for group in gl.static_range(GROUPS):
        mbarrier.init(arrived.index(group), count=1)
    keys, values = new_ring(k_desc, GROUPS), new_ring(v_desc, GROUPS)
    hopper.fence_async_shared()
    first = gl.program_id(0) // blocks * blocks * SIZE  # the first row of this program's head
    work = (q_desc, out_desc, qs, arrived, keys, values, first, blocks)
    if STEP == 1:
        load(keys, values, first, 1)
        compute(work, 0, STEP)
    else:
        split(work, (keys, values, first, blocks), STEP)


def attention(q, k, v, step):
    """Return attention with no mask, for contiguous heads of 128 and lengths that 128 divides."""
    out, rows, layout = torch.empty_like(q), 128 if step == 1 else 64, gl.NVMMASharedLayout(128, 16)
    descs = [
        TensorDescriptor.from_tensor(x.view(-1, 128), [height, 128], layout)
        for x, height in ((q, rows), (k, 128), (v, 128), (out, rows))
    ]
    options = {"num_warps": 8} if step == 1 else {"num_warps": 4, "maxnreg": 168}
    attention_kernel[(q.numel() // 128**2,)](*descs, q.shape[2] // 128, step, **options)
    return out


def pasted(q, k, v, in_gluon):
    drop_in.GLUON = in_gluon
    return drop_in.fast_attention(q, k, v)


def main():
    B, H, L = 2, 16, 8192
    q, k, v = torch.randn(3, B, H, L, 128, device="cuda", dtype=torch.bfloat16)
    steps = ["1. Gluon, in order", "2. Warps with parts", "3. Overlap", "4. The wait pinned"]
    calls = {
        "Triton, tuned": lambda: pasted(q, k, v, False),
        **{name: functools.partial(attention, q, k, v, i + 1) for i, name in enumerate(steps)},
        "5. fast_attention": lambda: pasted(q, k, v, True),
        "PyTorch": lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v),
    }
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    for call in calls.values():
        torch.testing.assert_close(call().float(), expected, rtol=2**-7, atol=1e-3)
    times = {name: timing.median_us for name, timing in race(calls, seconds=1).items()}
    print(f"{f'{B}×{H}×{L}×128':20}  TFLOP/s  gain  of PyTorch's speed")
    for before, (name, us) in zip([None, *times.values()], times.items(), strict=False):
        gain = f"{before / us - 1:+.0%}" if name[0].isdigit() else ""
        speed = 4 * B * H * L * L * 128 / us / 1e6
        print(f"{name:20}  {speed:7.0f}  {gain:>4}  {times['PyTorch'] / us:.2f}")


if __name__ == "__main__":
    main()
