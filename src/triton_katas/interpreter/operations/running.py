"""The launch that the interpreter is running."""

from dataclasses import dataclass, field

import numpy as np

from triton_katas.errors import Code
from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import Deadlock, Fault, Undefined, Unsupported
from triton_katas.interpreter.core.launches import Launch, Program, spell
from triton_katas.interpreter.core.regions import History
from triton_katas.interpreter.core.watching import Watch
from triton_katas.interpreter.operations.addresses import AddressSpace
from triton_katas.interpreter.operations.barriers import Unfenced
from triton_katas.interpreter.operations.lateness import Lateness


@dataclass
class Running:
    """A launch in progress.

    Attributes:
        number: The running program's place in the grid, counted from 1.
        ordered: Whether it has met another program at a lock or counter. What it does from then
            on may be ordered after that program's work, and so is not called a race.
        polled: Whether it used an atomic or a volatile load since its last `while` test.
        idle_turns: How many turns of a `while` loop have polled memory without changing any.
        combining: Whether a reduction's combine function is running on whole blocks.
        unfenced: For each tensor, what the program has stored since its last barrier.
        lateness: What it cannot see yet, if the watch makes programs late.
    """

    launch: Launch
    watch: Watch
    space: AddressSpace
    program: Program = ()
    number: int = 0
    ordered: bool = False
    polled: bool = False
    idle_turns: int = 0
    combining: bool = False
    unfenced: dict[History, Unfenced] = field(default_factory=dict)
    lateness: Lateness | None = None

    def where(self) -> tuple[str, int, Program, Launch]:
        """Return the fields that locate a fault."""
        return *user_line(), self.program, self.launch

    def program_of(self, number: int) -> Program:
        """Return the id of the program with this number."""
        return tuple(int(i) for i in np.unravel_index(number - 1, self.launch.grid))

    def notice(self, code: Code, message: str) -> None:
        self.watch.notice(code, *user_line(), message)

    def unsupported(self, what: str) -> Unsupported:
        """Return the fault for something that only a GPU can run."""
        return Unsupported(f"{what} cannot run without a GPU.", *self.where())

    def stalled(self) -> Fault:
        """Return the fault for a wait that does not end."""
        if not self.watch.late:
            return self.unsupported("A program that waits for another")
        message = (
            f"Program {spell(self.program)} waits for ever: no program that has started writes "
            "what it waits for, or it does not poll with an atomic or a volatile load. A GPU "
            "need not start any other program until this one ends."
        )
        return Deadlock(message, *self.where())

    def undefined(self, message: str) -> Undefined:
        return Undefined(message, *self.where())

    def false_promise(self, function: str, promised: str, found: str) -> Undefined:
        return self.undefined(
            f"`tl.{function}` promises {promised}, but in program {spell(self.program)} {found}. "
            "The compiler relies on it, so a GPU may fault or use the wrong elements. "
            "Drop the promise, or make it only where it holds."
        )
