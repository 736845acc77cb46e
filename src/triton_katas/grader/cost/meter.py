"""Counts what launches move and multiply, program by program, so that no trace piles up."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from triton_katas.errors import Code
from triton_katas.grader.findings import Rejected
from triton_katas.interpreter import Access, Array, Launch, Region

SECTOR = 32  # the fewest bytes that a GPU's memory hands over
_WARP, _WARPS = 32, 4  # NVIDIA's threads a warp, and Triton's default `num_warps`


class Site(NamedTuple):
    """The loads or the writes of one tensor on one line."""

    file: str
    line: int
    writes: bool
    tensor: str


@dataclass
class Traffic:
    """What accesses moved, in bytes. Lanes of one access that share an address count once.

    Attributes:
        sectors: The size of all the sectors that each access touched.
        again: What the same program had already moved in that direction.
        fresh: What no program of the launch had.
        gaps: Whether the tensor is a view with gaps, whose sectors no kernel could fill.
    """

    moved: int = 0
    sectors: int = 0
    again: int = 0
    fresh: int = 0
    gaps: bool = False


@dataclass
class Tally:
    """The counts of one launch.

    Attributes:
        dot_line: The line of its largest `tl.dot`.
        program_flops: The different amounts of `tl.dot` work that its programs did.
        lanes: How many its loads had, and `live` how many of those were not masked off.
        widest: The lanes of its largest access, and `threads` how many share them.
    """

    kernel: str
    file: str
    call_file: str
    call_line: int
    sites: dict[Site, Traffic] = field(default_factory=lambda: defaultdict(Traffic))
    dot_flops: int = 0
    dot_line: int | None = None
    program_flops: set[int] = field(default_factory=set)
    lanes: int = 0
    live: int = 0
    widest: int = 0
    threads: int = _WARP * _WARPS


class TooLong(Rejected):
    """The launches would make more accesses than the meter was to wait for."""


@dataclass
class Meter:
    """Give `settings` to `interpreter.watch`. `done` hears of each launch that ran to its end."""

    done: Callable[[Launch, Tally], None]
    most_accesses: float = math.inf
    order: Callable[[Launch], Iterable[int]] = lambda launch: range(1, math.prod(launch.grid) + 1)
    accesses: int = 0

    @property
    def settings(self) -> dict[str, Any]:
        return {"trace": True, "order": self._programs}

    def _programs(self, launch: Launch) -> Iterator[int]:
        """Yield the programs, and count each one's accesses once it ends."""
        tally = Tally(launch.kernel, launch.file, launch.call_file, launch.call_line)
        tally.threads = _WARP * (launch.options.get("num_warps") or _WARPS)
        movers: dict[tuple[object, ...], Array] = {}  # the last program that moved each element
        programs, earlier = math.prod(launch.grid), self.accesses
        for number in self.order(launch):
            yield number
            for access in launch.accesses:
                _count(tally, access, launch.tensors[access.tensor], movers, number)
            self.accesses += len(launch.accesses)
            launch.accesses.clear()
            tally.program_flops.add(launch.dot_flops - tally.dot_flops)
            tally.dot_flops = launch.dot_flops
            if earlier + (self.accesses - earlier) * programs / number > self.most_accesses:
                raise TooLong(Code.TIMEOUT, "too many accesses to count")
        if launch.dots:
            tally.dot_line = max(launch.dots, key=lambda dot: math.prod(dot.shape)).line
        self.done(launch, tally)


def _count(
    tally: Tally,
    access: Access,
    region: Region,
    movers: dict[tuple[object, ...], Array],
    program: int,
) -> None:
    writes = access.kind != "load"
    live = access.offsets.ravel() if access.mask is None else access.offsets[access.mask]
    tally.widest = max(tally.widest, access.offsets.size)
    if not writes:
        tally.lanes += access.offsets.size
        tally.live += live.size
    if not live.size:
        return
    offsets = _distinct(np.sort(live))
    if (whole := (access.width or 0) // region.itemsize) > 1:  # a pointer cast to a wider type
        offsets = (offsets[:, None] + np.arange(whole)).ravel()
    view = (writes, region.address, region.shape, region.strides)
    if view not in movers:
        movers[view] = np.zeros(min(region.span, math.prod(region.shape)), np.int32)
    cells = region.cells(offsets)
    last = movers[view][cells]
    movers[view][cells] = program
    # A GPU's allocations start on a sector, whatever this machine's do.
    start = region.tensor.storage_offset() if hasattr(region.tensor, "storage_offset") else 0
    traffic = tally.sites[Site(access.file, access.line, writes, access.tensor)]
    traffic.moved += offsets.size * region.itemsize
    traffic.sectors += _distinct((start + offsets) * region.itemsize // SECTOR).size * SECTOR
    traffic.again += int(np.count_nonzero(last == program)) * region.itemsize
    traffic.fresh += int(np.count_nonzero(last == 0)) * region.itemsize
    traffic.gaps |= not region.dense


def _distinct(ascending: Array) -> Array:
    return np.asarray(ascending[np.append(True, ascending[1:] != ascending[:-1])])
