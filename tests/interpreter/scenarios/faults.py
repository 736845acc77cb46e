"""Checks and notices."""

import contextlib
import linecache

import pytest
import torch
import triton
import triton.language as tl

from triton_katas import interpreter
from triton_katas.interpreter import Deadlock, KernelError, MemoryFault, Unsupported, WriteRace


@triton.jit
def copy_kernel(x_ptr, out_ptr, start, stride, n):
    i = tl.arange(0, 8).to(tl.int64)
    x = tl.load(x_ptr + start + i * stride, mask=i < n)
    tl.store(out_ptr + i, x)


def zeros(*shape):
    return torch.zeros(shape, device="cuda")


def stopped(kind, kernel, grid, *args, **settings):
    with pytest.raises(kind) as caught, interpreter.watch(**settings):
        kernel[grid](*args)
    return caught.value


def notices(kernel, grid, *args, **settings):
    with interpreter.watch(**settings) as watch:
        kernel[grid](*args)
    return [notice.code for notice in watch.notices]


def source_of(fault):
    return linecache.getline(fault.file, fault.line).strip()


def check_a_stray_store_is_stopped_before_it_happens():
    memory = zeros(16)
    fault = stopped(MemoryFault, copy_kernel, (1,), zeros(8) + 1, memory[:5], 0, 1, 8)
    assert (fault.kind, fault.program, fault.where) == ("store", (0,), "past")
    assert "`out_ptr` (shape (5,)) at index [5]" in fault.message
    assert "3 lanes are outside, and there is no mask" in fault.message
    assert source_of(fault) == "tl.store(out_ptr + i, x)"
    assert not memory.any()


def check_gaps_neighbours_and_negative_offsets():
    memory = zeros(32)
    gap = stopped(MemoryFault, copy_kernel, (1,), memory.view(4, 8)[:, :6], zeros(8), 0, 1, 8)
    assert gap.where == "gap" and "offset 6" in gap.message and "the mask is on" in gap.message
    inside = stopped(MemoryFault, copy_kernel, (1,), memory[:8], memory[8:16], 8, 1, 8)
    assert "loads from `x_ptr`" in inside.message and "belongs to `out_ptr`" in inside.message
    assert stopped(MemoryFault, copy_kernel, (1,), memory[8:], zeros(8), -1, 1, 8).where == "before"
    assert stopped(MemoryFault, copy_kernel, (1,), zeros(0), zeros(8), 0, 1, 1).where == "past"


def check_a_view_with_huge_strides():
    far = torch.empty(2**31 + 1, dtype=torch.int8, device="cuda")[:: 2**30].fill_(3)
    out = zeros(8)
    with interpreter.watch() as watch:
        copy_kernel[(1,)](far, out, 2**30, 2**30, 2)
    assert out[:2].tolist() == [3, 3]
    assert watch.launches[0].tensors["x_ptr"].history.reader.tolist() == [0, 1, 1]


def check_a_fault_cannot_be_swallowed():
    with pytest.raises(MemoryFault), interpreter.watch(), contextlib.suppress(BaseException):
        copy_kernel[(1,)](zeros(8), zeros(4), 0, 1, 8)


def check_masked_lanes_without_other():
    out = zeros(8)
    assert notices(copy_kernel, (1,), zeros(8), out, 0, 1, 8) == []
    assert notices(copy_kernel, (1,), zeros(8), out, 0, 1, 6, poison=True) == ["masked-undefined"]
    assert out.isnan().tolist() == [False] * 6 + [True] * 2


def check_two_programs_store_to_one_element():
    @triton.jit
    def kernel(out_ptr, scale):
        tl.store(out_ptr + tl.program_id(0) + tl.arange(0, 2), tl.program_id(0) * scale)

    race = stopped(WriteRace, kernel, (2, 1), zeros(3), 5)
    assert (race.program, race.other_program) == ((1, 0), (0, 0))
    assert "at index [1]" in race.message and f"line {race.line}. A GPU runs" in race.message
    assert "the same value" in stopped(WriteRace, kernel, (2,), zeros(3), 0).message


def check_a_plain_store_races_with_atomics():
    @triton.jit
    def kernel(out_ptr, zeroer):
        if tl.program_id(0) == zeroer:
            tl.store(out_ptr, 0.0)
        tl.atomic_add(out_ptr, 1.0)

    for zeroer in (0, 2):
        stopped(WriteRace, kernel, (3,), zeros(1), zeroer)
    assert notices(kernel, (3,), zeros(1), -1) == []


def check_reading_another_programs_output():
    @triton.jit
    def kernel(x_ptr, out_ptr):
        tl.store(out_ptr + tl.program_id(0), tl.load(x_ptr + tl.program_id(0) + 1) + 1)

    for reverse, expected in ((False, [1, 1, 0]), (True, [2, 1, 0])):
        x = zeros(3)
        assert notices(kernel, (2,), x, x, reverse=reverse) == ["read-race"]
        assert x.tolist() == expected


def check_python_and_is_noticed_only_between_blocks():
    @triton.jit
    def kernel(out_ptr, n, BLOCKS: tl.constexpr):
        i = tl.arange(0, 4)
        if n > 0 and n < 9:
            tl.store(out_ptr + i, tl.argmax(i, 0), mask=(i > 0 and i < n) if BLOCKS else 0 < i < n)

    out = zeros(4)
    assert notices(kernel, (1,), out, 3, False) == []
    assert out.tolist() == [0, 3, 3, 0]
    assert notices(kernel, (1,), out, 3, True) == ["python-and"]


def check_what_needs_a_gpu():
    @triton.jit
    def assembly(x_ptr):
        tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x_ptr)], tl.float32, True, 1)

    @triton.jit
    def barrier(count_ptr):
        tl.atomic_add(count_ptr, 1)
        while tl.atomic_add(count_ptr, 0) < tl.num_programs(0):
            pass

    assert "Inline assembly" in str(stopped(Unsupported, assembly, (1,), zeros(1)))
    assert "waits for another" in str(stopped(Unsupported, barrier, (2,), zeros(1)))


@triton.jit
def relay_kernel(ticket_ptr, flags_ptr, counts_ptr, WAIT: tl.constexpr, TICKET: tl.constexpr):
    turn = tl.atomic_add(ticket_ptr, 1) if TICKET else tl.program_id(0)
    count = 0.0
    if turn > 0:
        flag_ptr = flags_ptr + turn - 1
        if WAIT == "atomic":
            while tl.atomic_add(flag_ptr, 0) == 0:
                pass
        elif WAIT == "lock":
            while tl.atomic_cas(flag_ptr, 1, 2) != 1:
                pass
        elif WAIT == "twice":
            tl.load(flag_ptr, volatile=True)
            tl.load(flag_ptr, volatile=True)
        elif WAIT != "none":
            while tl.load(flag_ptr, volatile=WAIT == "volatile") == 0:
                pass
        count = tl.load(counts_ptr + turn - 1)
    tl.store(counts_ptr + turn, count + 1)
    tl.atomic_xchg(flags_ptr + turn, 1)


def relay(wait, ticket=True, **settings):
    counts = zeros(3)
    with interpreter.watch(**settings):
        relay_kernel[(3,)](zeros(1).int(), zeros(3).int(), counts, wait, ticket)
    return counts.tolist()


def check_a_late_program_is_missed_only_without_a_wait():
    assert relay("none") == [1, 2, 3]
    assert relay("none", late=True) == relay("twice", late=True) == [1, 1, 1]
    for wait in ("volatile", "atomic", "lock"):
        assert relay(wait, late=True, reverse=True) == [1, 2, 3], wait


def check_a_wait_that_may_not_end_is_a_deadlock():
    assert relay("plain") == relay("volatile", ticket=False, late=True) == [1, 2, 3]
    with pytest.raises(Deadlock, match=r"Program \(?1\b"):
        relay("plain", late=True)
    with pytest.raises(Deadlock, match=r"Program \(?2\b"):
        relay("volatile", ticket=False, late=True, reverse=True)


def check_errors_point_into_helpers():
    @triton.jit
    def helper(n):
        return tl.arange(0, 3) + n

    @triton.jit
    def kernel(n):
        helper(n)

    error = stopped(KernelError, kernel, (1,), 1)
    assert source_of(error) == "return tl.arange(0, 3) + n"
    assert "power of 2" in error.message


def check_the_trace():
    with interpreter.watch(trace=True) as watch:
        copy_kernel[(1,)](zeros(9), zeros(8), 1, 2, 3)
    load, store = watch.launches[0].accesses
    assert (load.tensor, load.offsets[load.mask].tolist(), store.mask) == ("x_ptr", [1, 3, 5], None)


def check_a_misaligned_pointer():
    @triton.jit
    def kernel(bytes_ptr):
        tl.load((bytes_ptr + 1).to(tl.pointer_type(tl.int32)))

    assert "misaligned" in stopped(KernelError, kernel, (1,), zeros(8).to(torch.int8)).message
