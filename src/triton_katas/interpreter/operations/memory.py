"""Loads, stores and atomics, each checked before it happens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import MemoryFault
from triton_katas.interpreter.core.launches import Access, Kind, spell
from triton_katas.interpreter.core.regions import Array, Region
from triton_katas.interpreter.operations import races
from triton_katas.interpreter.operations.running import Running

_VERBS = {"load": "loads from", "store": "stores to", "atomic": "updates"}


@dataclass(slots=True)
class _Part:
    """The live lanes of one access that fall in one tensor."""

    region: Region
    lanes: Any  # selects them from the block
    memory: Array  # the tensor's memory, in the access's element type
    places: Array  # each lane's index in `memory`
    cells: Array | None  # the elements touched, or `None` if the lanes touch only parts of elements


def load(run: Running, pointers: Array, mask: Array | None, into: Array, volatile: bool) -> None:
    for part in _checked(run, "load", pointers, mask, into.dtype):
        into[part.lanes] = part.memory[part.places]
        _hide_late_writes(run, part, into, polls=volatile)
        part.region.loads += part.places.size
        if part.cells is not None:
            races.note_load(run, part.region, part.cells)
            if part.region.history in run.unfenced:
                races.note_read_back(run, part.region, part.cells, pointers, part.lanes)


def store(run: Running, pointers: Array, mask: Array | None, values: Array) -> None:
    for part in _checked(run, "store", pointers, mask, values.dtype):
        new = values[part.lanes]
        if part.cells is not None:
            races.note_store(run, part.region, part.cells, part.memory[part.places], new)
            races.note_unfenced(run, part.region, part.cells, pointers)
        if run.lateness:
            run.lateness.wrote(part.region, part.places, part.memory[part.places])
        part.memory[part.places] = new
        part.region.stores += part.places.size
        run.idle_turns = 0


def update(
    run: Running,
    pointers: Array,
    mask: Array | None,
    operands: list[Array],
    combine: Callable[..., Array],
    accumulates: bool,
) -> Array:
    """Replace each live lane's element by `combine(old, *operands)`, and return the old values."""
    before = np.zeros(pointers.shape, operands[0].dtype)
    for part in _checked(run, "atomic", pointers, mask, before.dtype):
        if part.cells is not None:
            races.note_atomic(run, part.region, part.cells, accumulates)
        places = part.places.ravel()
        live = [operand[part.lanes].ravel() for operand in operands]
        old = np.empty(places.size, before.dtype)
        for turn in _turns(places):
            old[turn] = part.memory[places[turn]]
            part.memory[places[turn]] = combine(old[turn], *(values[turn] for values in live))
        before[part.lanes] = old.reshape(part.places.shape)
        part.region.atomics += places.size
        run.polled = True
        if part.memory[places].tobytes() != old.tobytes():
            run.idle_turns = 0
            if run.lateness:
                run.lateness.wrote(part.region, places, old)
        else:
            _hide_late_writes(run, part, before, polls=True)
    return before


def _hide_late_writes(run: Running, part: _Part, values: Array, *, polls: bool) -> None:
    if run.lateness is None:
        return
    stale = run.lateness.seen(part.region, part.places, values[part.lanes], polls=polls)
    if stale is not None:
        values[part.lanes] = stale
        run.polled = True  # so that a loop of plain loads is seen to stall


def _turns(places: Array) -> list[Any]:
    """Split lanes into groups with no place twice, since lanes that collide take turns."""
    if places.size == 1 or (places[1:] > places[:-1]).all():
        return [slice(None)]
    order = np.argsort(places, kind="stable")
    ranks = np.arange(places.size) - np.searchsorted(places[order], places[order])
    by_rank = order[np.argsort(ranks, kind="stable")]
    return np.split(by_rank, np.cumsum(np.bincount(ranks))[:-1])


def _checked(
    run: Running, kind: Kind, pointers: Array, mask: Array | None, dtype: np.dtype[Any]
) -> list[_Part]:
    pointers = pointers.view(np.int64)
    if run.watch.trace:
        _trace(run, kind, pointers, mask, dtype.itemsize)
    lanes: Any = ... if mask is None or mask.all() else mask
    live = pointers[lanes]
    if not live.size:
        return []
    low, high = int(live.min()), int(live.max())
    region = run.space.region_at(low)
    if region is not None and region is run.space.region_at(high):
        base = run.space.base(region)
        inside = base <= low and high + dtype.itemsize <= base + region.span * region.itemsize
        return [_part(run, kind, region, lanes, live - base, dtype, mask is not None, inside)]
    parts = []
    for region, group in run.space.split(pointers):
        if (group := group if mask is None else group & mask).any():
            if region is None:
                raise _wild(run, kind)
            distances = pointers[group] - run.space.base(region)
            parts.append(_part(run, kind, region, group, distances, dtype, mask is not None, False))
    return parts


def _part(
    run: Running,
    kind: Kind,
    region: Region,
    lanes: Any,
    distances: Array,
    dtype: np.dtype[Any],
    masked: bool,
    inside: bool,
) -> _Part:
    """Check lanes at these `distances` in bytes. `inside` says that all lie within the span."""
    places = offsets = distances >> (dtype.itemsize.bit_length() - 1)
    if dtype.itemsize != region.itemsize:  # the pointer was cast to another width
        if (distances % dtype.itemsize).any():
            raise ValueError(f"misaligned address for a {dtype.itemsize}-byte {kind}")
        covered = np.arange(max(1, dtype.itemsize // region.itemsize))
        offsets = (distances // region.itemsize)[..., None] + covered
    cells = region.cells(offsets)
    if not (inside and region.dense) and not (owned := region.owns(offsets, cells)).all():
        raise _stray(run, kind, region, offsets[~owned], masked)
    whole = dtype.itemsize >= region.itemsize
    return _Part(region, lanes, region.memory(dtype), places, cells if whole else None)


def _trace(run: Running, kind: Kind, pointers: Array, mask: Array | None, width: int) -> None:
    for region, group in run.space.split(pointers):
        if region is not None:
            offsets = (pointers - run.space.base(region)) // region.itemsize
            lanes = mask if group.all() else group if mask is None else group & mask
            access = Access(kind, run.program, *user_line(), region.name, offsets, lanes, width)
            run.launch.accesses.append(access)


def _stray(run: Running, kind: Kind, region: Region, offsets: Array, masked: bool) -> MemoryFault:
    offset = int(offsets[0])
    index = region.index(offset)
    where: Literal["before", "past", "gap"]
    where = "before" if offset < 0 else "past" if offset >= region.span else "gap"
    place = {
        "before": f"at offset {offset}, before its first element",
        "past": f"at index {list(index)}, past its last element",
        "gap": f"at offset {offset}, in a gap between its elements",
    }[where]
    layout = f"shape {region.shape}" + ("" if region.dense else f", strides {region.strides}")
    other = run.space.owner(region.address + offset * region.itemsize)
    message = (
        f"Program {spell(run.program)} {_VERBS[kind]} `{region.name}` ({layout}) {place}. "
        + (f"That address belongs to `{other.name}`. " if other else "")
        + ("1 lane is" if offsets.size == 1 else f"{offsets.size} lanes are")
        + (" outside although the mask is on." if masked else " outside, and there is no mask.")
    )
    return MemoryFault(message, *run.where(), kind, region.shape, where)


def _wild(run: Running, kind: Kind) -> MemoryFault:
    message = f"Program {spell(run.program)} {_VERBS[kind]} an address that is in no tensor."
    return MemoryFault(message, *run.where(), kind, (), "past")
