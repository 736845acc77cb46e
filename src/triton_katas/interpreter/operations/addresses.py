"""Pointers that remember their tensor.

Each tensor gets a window of its own in a made-up address space, far from every other. So a
pointer's value tells which argument it came from, whatever arithmetic or `tl.where` it went
through, and running off one tensor can never land in the next.
"""

import gc
from collections.abc import Iterator

import numpy as np

from triton_katas.interpreter.core.regions import Array, Region

_WINDOW_BITS = 48
_FIRST = 1 << 60
_ALIGNMENT = 4096  # a made-up address keeps the real one's alignment
_TENSORS = ("Tensor", "Parameter")


class AddressSpace:
    """The windows of one launch."""

    def __init__(self, regions: dict[str, Region]) -> None:
        self._named = regions
        self._regions: list[Region] = []
        self._bases: dict[str, int] = {}
        for region in list(regions.values()):
            self._add(region)

    def base(self, region: Region) -> int:
        """Return the made-up address of a tensor's first element."""
        return self._bases[region.name]

    def region_at(self, pointer: int) -> Region | None:
        """Return the tensor whose window holds this pointer."""
        slot = (pointer - _FIRST + (1 << _WINDOW_BITS - 1)) >> _WINDOW_BITS
        return self._regions[slot] if 0 <= slot < len(self._regions) else None

    def split(self, pointers: Array) -> Iterator[tuple[Region | None, Array]]:
        """Yield each tensor that these pointers come from, with its lanes."""
        windows = (pointers + (1 << _WINDOW_BITS - 1)) >> _WINDOW_BITS
        first = windows.ravel()[:1]
        for window in first if (windows == first).all() else np.unique(windows):
            yield self.region_at(int(window) << _WINDOW_BITS), windows == window

    def owner(self, address: int) -> Region | None:
        """Return the tensor that has an element at this real address."""
        for region in self._regions:
            if region.owns(np.array([(address - region.address) // region.itemsize]))[0]:
                return region
        return None

    def to_real(self, pointers: Array) -> Array:
        """Return the real addresses, for a kernel that casts pointers to integers."""
        real = pointers.astype(np.int64)
        for region, lanes in self.split(pointers):
            if region is not None:
                real[lanes] += region.address - self.base(region)
        return real

    def from_real(self, addresses: Array) -> Array:
        """Return pointers for real addresses, such as those in a table of `data_ptr()`s."""
        pointers = addresses.astype(np.int64)
        for address in np.unique(pointers).tolist():
            if address and (region := self.owner(address) or self._adopt(address)):
                pointers[pointers == address] += self.base(region) - region.address
        return pointers.view(np.uint64)

    def _add(self, region: Region) -> None:
        layout = (region.address, region.itemsize, region.span, region.shape, region.strides)
        for other in self._regions:
            if layout == (other.address, other.itemsize, other.span, other.shape, other.strides):
                region.history = other.history
        window = _FIRST + (len(self._regions) << _WINDOW_BITS)
        self._bases[region.name] = window + region.address % _ALIGNMENT
        self._regions.append(region)
        self._named[region.name] = region

    def _adopt(self, address: int) -> Region | None:
        """Find a live tensor that the kernel was not given, but that holds this address."""
        objects, holders = gc.get_objects(), []
        kinds = {kind for kind in set(map(type, objects)) if kind.__name__ in _TENSORS}
        kinds |= {type(region.tensor) for region in self._regions}
        for candidate in [each for each in objects if type(each) in kinds]:
            try:
                region = Region(f"tensor {len(self._regions) + 1}", candidate)
            except (AttributeError, RuntimeError):  # it has no plain memory
                continue
            if 0 <= address - region.address < region.span * region.itemsize:
                holders.append(region)
        if not holders:
            return None
        self._add(max(holders, key=lambda region: region.span * region.itemsize))
        return self._regions[-1]
