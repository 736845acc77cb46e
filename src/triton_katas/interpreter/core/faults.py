"""What stops a launch."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from triton_katas.errors import Code
from triton_katas.interpreter.core.launches import Kind, Launch, Program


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


class DeviceAssertion(AssertionError):
    """A `tl.device_assert` failed."""


class KernelError(_Located, Exception):
    """An ordinary error inside a kernel, such as a wrong name or shape. It is the `__cause__`."""

    @property
    def code(self) -> Code:
        """How a GPU would meet it."""
        return Code.CRASH if isinstance(self.__cause__, DeviceAssertion) else Code.COMPILE_ERROR


class Fault(_Located, BaseException):
    """A launch was stopped. This is no `Exception`, so the script under test does not catch it.

    Attributes:
        message: One or two sentences that make sense alone.
        file: The file of the kernel or helper that was running.
        line: The line in that file.
        program: The program's id, with as many axes as the grid.
        launch: The launch so far.
    """

    code: ClassVar[Code]


@dataclass(eq=False)
class Unsupported(Fault):
    """The kernel may well be right, but only a GPU can run it. Host code has no `launch`."""

    code = Code.CANNOT_JUDGE
    launch: Launch | None  # type: ignore[assignment]


class Unavailable(Unsupported):
    """The file may well be right, but it uses something that a browser lacks."""


class Misaligned(Fault):
    """A descriptor's block starts where the copy engine cannot. The compiler does not see it."""

    code = Code.CRASH


class Undefined(Fault):
    """The kernel does something whose result depends on the GPU and the compiler's version."""

    code = Code.UNDEFINED


class Deadlock(Fault):
    """A program waits for what only a later one would write, or none."""

    code = Code.RACE


class BlockPointersRemoved(Fault):
    """The kernel uses what this version of Triton no longer has."""

    code = Code.BLOCK_POINTERS


@dataclass(eq=False)
class MemoryFault(Fault):
    """An access outside the elements of the tensor that its pointer came from."""

    code = Code.OUT_OF_BOUNDS
    kind: Kind
    shape: tuple[int, ...]  # that tensor's
    where: Literal["before", "past", "gap"]  # a gap lies between the elements of a view


@dataclass(eq=False)
class WriteRace(Fault):
    """It wrote an element that `other_program` had written, and one of them used no atomic."""

    code = Code.RACE
    other_program: Program
