"""What the compiler says of a launch."""

import re
import traceback
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import triton
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure

from triton_katas.errors import Code
from triton_katas.interpreter.core.launches import Launch, Tuning
from triton_katas.interpreter.core.signatures import definition


@dataclass(frozen=True)
class Refusal:
    """Why a GPU would not run a launch."""

    code: Code  # `skipped` if the compiler itself does not work on this machine
    message: str  # the compiler's own words, where it had any
    line: int  # the line to blame: in the kernel, or else the launch
    skippable: bool = False  # whether the autotuner would pass over the config


@dataclass(frozen=True)
class Compiled:
    """What the compiler made of one launch for one target.

    Attributes:
        line: The line of the kernel's `def`.
        call_line: The line of the launch.
        constants: The `tl.constexpr` arguments and the launch options, as text.
        tuning: Which autotune config this is.
        shared: Bytes of shared memory for one program, if the compiler got that far.
        registers: For one thread. This and the rest are found only by a full compile.
        spills: Bytes of one thread's values that did not fit in registers.
        matrix: The matrix instruction, if any is used.
        code: What each stage made, by names such as `ttir`, `ptx` and `cubin`.
    """

    kernel: str
    target: str
    line: int
    call_line: int
    constants: dict[str, str]
    tuning: Tuning | None
    refusal: Refusal | None = None
    shared: int | None = None
    registers: int | None = None
    spills: int | None = None
    matrix: str | None = None
    code: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


def blank_report(launch: Launch, target: str) -> Compiled:
    """Return the report on a launch, before the compiler has said anything."""
    constants = {name: launch.arguments[name] for name in launch.constexprs} | launch.options
    return Compiled(
        kernel=launch.kernel,
        target=target,
        line=launch.line,
        call_line=launch.call_line,
        constants={name: str(value) for name, value in constants.items() if value is not None},
        tuning=launch.tuning,
    )


def explained(
    error: BaseException, functions: Collection[Any], launch: Launch, diagnostics: str = ""
) -> Refusal:
    """Return the error's innermost words, and its innermost line in those of `functions`."""
    line, message, asserted, innermost = launch.call_line, "", False, error
    cause: BaseException | None = error
    while cause is not None:
        asserted |= isinstance(cause, CompileTimeAssertionFailure)
        if isinstance(cause, CompilationError):
            line = _line_in_file(cause, functions, launch) or line
            message = cause.error_message or message
        else:
            message = str(cause.args[0] if isinstance(cause, KeyError) else cause) or message
        innermost, cause = cause, cause.__cause__
    if found := re.search(r"^(.*?):(\d+):\d+: error: (.*)$", diagnostics, re.MULTILINE):
        line, message = int(found[2]) if found[1] == launch.file else launch.line, found[3]
    return Refusal(Code.COMPILE_ERROR, _unwrapped(message) or _wordless(innermost), line, asserted)


def _wordless(error: BaseException) -> str:
    """Some of Triton's checks are an `assert` with no message, whose source says most."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" in Triton's `{frames[-1].name}`: `{frames[-1].line}`" if frames else ""
    return f"{type(error).__name__}{where}"


def _unwrapped(message: str) -> str:
    """Triton passes some errors on as their `repr`."""
    found = re.fullmatch(r"""(\w+)\((['"])(.*)\2\)""", message.strip(), re.DOTALL)
    return f"{found[1]}: {found[3]}".replace("\\'", "'") if found else message.strip()


def _line_in_file(error: Any, functions: Collection[Any], launch: Launch) -> int | None:
    """The error counts lines from the `def` of the function that it quotes."""
    for value in functions:
        while isinstance(value, triton.runtime.KernelInterface):
            own = getattr(value, "src", None) == error.src
            if own and value.fn.__code__.co_filename == launch.file:
                return definition(value.fn).lineno + int(getattr(error.node, "lineno", 1)) - 1
            value = value.fn
    return None
