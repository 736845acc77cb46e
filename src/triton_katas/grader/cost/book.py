"""Keeps a `Sheet` for each different launch of a script. It starts no process."""

import pickle
from dataclasses import dataclass, field

from triton_katas.grader.cost.counting import move_into
from triton_katas.grader.cost.launch_costs import Sheet
from triton_katas.grader.cost.meter import Tally
from triton_katas.grader.harness import Harness
from triton_katas.grader.host_work import HostWork
from triton_katas.interpreter import Launch


@dataclass
class Book:
    """Give `begin` to a watch as its `before`, and `counted` to a `Meter`."""

    harness: Harness
    work: HostWork = field(default_factory=HostWork)
    sheets: dict[str, Sheet] = field(default_factory=dict)
    entries: dict[str, bytes] = field(default_factory=dict)  # by `_binary`
    binary: str = field(init=False)  # that of the launch that is running
    sheet: Sheet = field(init=False)

    def begin(self, launch: Launch) -> None:
        given = {name: launch.arguments[name] for name in launch.constexprs} | launch.options
        constants = {name: str(value) for name, value in given.items() if value is not None}
        self.binary = repr((constants, _specialisation(launch)))
        views = [(region.shape, region.strides) for region in launch.tensors.values()]
        key = repr((self.binary, launch.call_file, launch.call_line, launch.grid, views))
        line, configs = (
            self.harness.launch_line(launch),
            launch.tuning.count if launch.tuning else 1,
        )
        new = Sheet(len(self.sheets) + 1, launch.kernel, line, launch.grid, constants, configs)
        new.entry = self.entries.get(self.binary)
        move_into(new.figures, self.work)
        self.sheet = self.sheets.setdefault(key, new)
        self.sheet.times += self.sheet is not new

    def logged(self, entry: object) -> None:
        """Keep the `logbook` entry from which the running launch can be compiled."""
        self.sheet.entry = self.entries[self.binary] = pickle.dumps(entry)

    def counted(self, launch: Launch, tally: Tally) -> None:
        self.sheet.figures.tallies = self.sheet.figures.tallies or [tally]


def _specialisation(launch: Launch) -> object:
    """Return what, beside the constants, makes Triton compile a kernel anew."""
    pointers = [(r.tensor.dtype, r.address % 16 == 0) for r in launch.tensors.values()]
    numbers = [n for n in launch.arguments.values() if type(n) is int]
    kinds = [(n == 1, n % 16 == 0, n.bit_length() > 31) for n in numbers]
    return launch.file, launch.line, pointers, kinds
