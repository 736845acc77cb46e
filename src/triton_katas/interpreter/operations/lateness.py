"""Makes each program find the one before it late, for `Watch.late`.

Programs run one after another, so a wait would never have to wait, and a kernel without one would
pass. Here the earlier program seems to have stopped just after it took its turn at a counter. What
else it wrote stays hidden until the running program has polled for it several times.
"""

from dataclasses import dataclass, field

import numpy as np

from triton_katas.interpreter.core.regions import Array, Region

MISSES = 4  # polls that come too early: more than a kernel makes without a loop


@dataclass
class Lateness:
    """What the running program can see of the writes of the one before it.

    Attributes:
        writes: By tensor and width of access: who last wrote each place, and the bits before that.
        running: The running program's number.
        late: The number of the program whose writes are hidden, or 0 once they have arrived.
        met: Whether the running program has changed an element after that one, as at a counter.
        misses: How often it has polled for a hidden write.
    """

    writes: dict[tuple[object, int], tuple[Array, Array]] = field(default_factory=dict)
    running: int = 0
    late: int = 0
    met: bool = False
    misses: int = 0

    def begin(self, number: int) -> None:
        """Start the program with this number."""
        self.late, self.running, self.met, self.misses = self.running, number, False, 0

    def wrote(self, region: Region, places: Array, old: Array) -> None:
        """Note that the running program has replaced the `old` values at these places."""
        authors, before = self._record(region, old)
        if self.late and (authors[places] == self.late).any():
            if self.met:  # the first was its turn at the counter, so this one has won a lock
                self.late = 0
            self.met = True
        first = authors[places] != self.running
        before[places[first]] = old.view(before.dtype)[first]
        authors[places] = self.running

    def seen(self, region: Region, places: Array, values: Array, *, polls: bool) -> Array | None:
        """Return what a read finds in place of `values`, or `None` if nothing is hidden from it.

        A volatile load polls, and so does an atomic that changes nothing.
        """
        authors, before = self._record(region, values)
        if not (self.late and (hidden := authors[places] == self.late).any()):
            return None
        self.misses += polls
        if self.misses > MISSES:
            self.late = 0
            return None
        return np.where(hidden, before[places].view(values.dtype), values)

    def _record(self, region: Region, values: Array) -> tuple[Array, Array]:
        if (key := (region.history, values.itemsize)) not in self.writes:
            count = region.memory(values.dtype).size
            self.writes[key] = np.zeros(count, np.int32), np.zeros(count, f"u{values.itemsize}")
        return self.writes[key]
