"""Statements, scalars, pointers and descriptors mean what they mean when compiled."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

SHIFT = tl.constexpr(3)


def result(kernel, *args, size=4, dtype=torch.int64):
    out = torch.zeros(size, dtype=dtype, device="cuda")
    kernel[(1,)](out, *args)
    return out.tolist()


def check_loop_indices_are_scalars():
    @triton.jit
    def kernel(out_ptr, n):
        for i in range(n):
            tl.store(out_ptr + i, i.to(tl.int64) * 2**31 + (i - 1) // 2)
        for j in tl.range(3, n - 1, -1, num_stages=2):
            tl.store(out_ptr + j, j * 2**30)

    assert result(kernel, 3) == [0, 2**31, 2**32, -(2**30)]


def check_float_and_bool_arguments_are_scalars():
    @triton.jit
    def kernel(out_ptr, scale, flag, big):
        tl.store(out_ptr, scale.to(tl.float64))
        if not flag:
            tl.store(out_ptr + 1, big + 1)

    tenth = torch.tensor(0.1).item()
    assert result(kernel, 0.1, False, 2**31, size=2, dtype=torch.float64) == [tenth, 2**31 + 1]


def check_and_or_not_are_elementwise():
    @triton.jit
    def kernel(out_ptr, n):
        i = tl.arange(0, 4)
        tl.store(out_ptr + i, 1, mask=(i > 0 and not i >= n) or i == 3)

    assert result(kernel, 2) == [0, 1, 0, 1]


def check_constants_and_builtins():
    @triton.jit
    def kernel(out_ptr, n, BLOCK: tl.constexpr):
        HALF: tl.constexpr = min(BLOCK, 16) // 2
        low, high = 1, 5
        i = tl.arange(0, HALF)
        tl.store(out_ptr + i, max(min(SHIFT + i, high.to(tl.int32)), low, n))

    assert result(kernel, 4, 8) == [4, 4, 5, 5]


def check_scalar_load_with_other():
    @triton.jit
    def kernel(out_ptr, n):
        tl.store(out_ptr, tl.load(out_ptr + n, mask=n < 4, other=7))

    assert result(kernel, 9)[0] == 7


def check_tuples_and_pointers_chosen_by_lane():
    @triton.jit
    def kernel(out_ptr, pair):
        i = tl.arange(0, 4)
        tl.store(out_ptr + i, tl.load(tl.where(i < 2, pair[0] + i, pair[1] + i - 2)))

    pair = (torch.tensor([1, 2], device="cuda"), torch.tensor([3, 4], device="cuda"))
    assert result(kernel, pair) == [1, 2, 3, 4]


def check_table_of_addresses():
    @triton.jit
    def kernel(out_ptr, table_ptr):
        for i in range(2):
            source = tl.load(table_ptr + i).to(tl.pointer_type(tl.int64))
            tl.store(out_ptr + i, tl.load(source + 1))
        tl.store(out_ptr + 2, table_ptr.to(tl.int64))

    a, b = torch.tensor([1, 2], device="cuda"), torch.tensor([3, 4], device="cuda")
    table = torch.tensor([a.data_ptr(), b.data_ptr()], device="cuda")
    assert result(kernel, table, size=3) == [2, 4, table.data_ptr()]


def check_pointer_cast_to_another_width():
    @triton.jit
    def kernel(out_ptr, bytes_ptr):
        tl.store(out_ptr, tl.load(bytes_ptr.to(tl.pointer_type(tl.int16)) + 1))

    assert result(kernel, torch.tensor([0, 0, 1, 2], dtype=torch.uint8, device="cuda"))[0] == 513


def check_descriptors():
    @triton.jit
    def kernel(source, total, out_ptr, M, N):
        out = tl.make_tensor_descriptor(out_ptr, [M, N], [N, 1], [8, 16])
        tile = source.load([tl.program_id(0) * 8, 0])
        out.store([tl.program_id(0) * 8, 0], tile * 2)
        total.atomic_add([0, 0], tile)

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x = torch.randint(0, 9, (13, 8), device="cuda").bfloat16()
    total, out = x.new_zeros(8, 8), torch.empty_like(x)
    kernel[(2,)](*(TensorDescriptor.from_tensor(t, [8, 16]) for t in (x, total)), out, 13, 8)
    assert torch.equal(out, x * 2)
    assert torch.equal(total, x[:8] + torch.cat([x[8:], x.new_zeros(3, 8)]))


def check_a_lock_orders_plain_stores():
    @triton.jit
    def kernel(total_ptr, lock_ptr):
        while tl.atomic_cas(lock_ptr, 0, 1) == 1:
            pass
        tl.store(total_ptr, tl.load(total_ptr, volatile=True) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(lock_ptr, 0)

    total, lock = (torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(2))
    kernel[(5,)](total, lock, num_warps=1)
    assert total.item() == 5


def check_the_standard_library():
    @triton.jit
    def kernel(out_ptr, x_ptr):
        i = tl.arange(0, 8)
        x = tl.load(x_ptr + i)
        even, odd = tl.split(x.reshape(4, 2))
        largest, place = tl.max(x, 0, return_indices=True)
        row, column = tl.swizzle2d(i // 2, i % 2, 4, 2, 2)
        rows = (
            tl.sort(x, descending=True),
            tl.flip(x, 0),
            tl.softmax(x),
            tl.sigmoid(x),
            tl.interleave(odd, even),
            tl.gather(x, 7 - i, 0),
            tl.cumprod(x, 0),
            tl.zeros_like(x) + largest + place + tl.xor_sum(i + 1, 0),
            (row * 2 + column).to(tl.float32),
            tl.ravel(tl.permute(x.reshape(2, 2, 2), 2, 0, 1)),
            tl.fma(x, x, tl.div_rn(x, 2.0)) + tl.sum(x[None, :], 1, keep_dims=True).sum(),
        )
        for k in tl.static_range(len(rows)):
            tl.store(out_ptr + k * x.shape[0] + i, rows[k])

    x, out = torch.randn(8, device="cuda"), torch.empty(11, 8, device="cuda")
    kernel[(1,)](out, x)
    expected = [
        x.sort(descending=True).values,
        x.flip(0),
        x.softmax(0),
        x.sigmoid(),
        x.view(4, 2).flip(1).flatten(),
        x.flip(0),
        x.cumprod(0),
        0 * x + x.max() + x.argmax() + 8,
        x.new_tensor([0, 2, 1, 3, 4, 6, 5, 7]),
        x.view(2, 2, 2).permute(2, 0, 1).flatten(),
        x * x + x / 2 + x.sum(),
    ]
    torch.testing.assert_close(out, torch.stack(expected))


def check_helpers_with_constants_defaults_and_early_returns():
    @triton.constexpr_function
    def doubled(size):
        return 2 * size

    @triton.jit
    def offsets(start, SIZE: tl.constexpr = 2, ACTIVATION: tl.constexpr = None):
        if ACTIVATION == "negate":
            return -tl.arange(0, doubled(SIZE))
        else:
            return start + tl.arange(0, doubled(SIZE))

    @triton.jit
    def kernel(out_ptr, absent_ptr, flags_ptr):
        if absent_ptr is not None:
            return
        i = offsets(0)
        flags = tl.load(flags_ptr + i)
        tl.store(out_ptr + i, tl.where(flags, offsets(5), offsets(0, ACTIVATION="negate")))
        tl.store(flags_ptr + i, ~flags)

    flags = torch.tensor([True, False, True, False], device="cuda")
    assert result(kernel, None, flags) == [5, -1, 7, -3]
    assert flags.tolist() == [False, True, False, True]
