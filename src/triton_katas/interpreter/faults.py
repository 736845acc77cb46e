"""What stops a launch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from triton_katas.interpreter.launches import Kind, Launch, Program


@dataclass(eq=False)
class _Located:
    message: str
    file: str
    line: int
    program: Program
    launch: Launch

    def __str__(self) -> str:
        return self.message


class StaticAssertion(AssertionError):
    """A `tl.static_assert` failed, which makes the autotuner skip the config."""


class KernelError(_Located, Exception):
    """An ordinary error inside a kernel, such as a wrong name or shape. It is the `__cause__`."""


class Fault(_Located, BaseException):
    """A launch was stopped. This is no `Exception`, so the script under test does not catch it.

    Attributes:
        message: One or two sentences that make sense alone.
        file: The file of the kernel or helper that was running.
        line: The line in that file.
        program: The program's id, with as many axes as the grid.
        launch: The launch so far.
    """


@dataclass(eq=False)
class Unsupported(Fault):
    """The kernel may well be right, but only a GPU can run it. Host code has no `launch`."""

    launch: Launch | None  # type: ignore[assignment]


class Unavailable(Unsupported):
    """The file may well be right, but it uses something that a browser lacks."""


class Misaligned(Fault):
    """A descriptor's block starts where the copy engine cannot. The compiler does not see it."""


@dataclass(eq=False)
class MemoryFault(Fault):
    """An access outside the elements of the tensor that its pointer came from.

    Attributes:
        tensor: The name of the kernel's argument.
        offset: The first stray lane's distance from the tensor's first element, in elements.
        index: That offset as an index, of which at least one part is out of range.
        masked: Whether the access had a mask.
        lanes: How many lanes strayed.
        where: Before the tensor, past it, or in a gap between the elements of a view.
        neighbour: Another argument that owns the address, if any does.
    """

    kind: Kind
    tensor: str
    shape: tuple[int, ...]
    offset: int
    index: tuple[int, ...]
    masked: bool
    lanes: int
    where: Literal["before", "past", "gap"]
    neighbour: str | None


@dataclass(eq=False)
class WriteRace(Fault):
    """Two programs wrote one element, and at least one of them used no atomic.

    Attributes:
        other_program: The program that wrote it first.
        other_line: Where it did so.
        same_value: Whether both stored the same bits, so that their order does not matter.
    """

    tensor: str
    index: tuple[int, ...]
    other_program: Program
    other_line: int
    same_value: bool
