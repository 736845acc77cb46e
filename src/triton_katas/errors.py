"""What can go wrong: the error that users are meant to read, and the kinds of finding."""

from enum import StrEnum


class KatasError(Exception):
    """Bad input or a broken problem. The message names the cause and needs no traceback.

    Any function that reads a file or runs something may raise it.
    """


class Code(StrEnum):
    """The kind of a finding. Each is equal to its text, which `katas check` prints."""

    SYNTAX_ERROR = "syntax-error"
    MISSING_DEFINITION = "missing-definition"
    NOT_IMPLEMENTED = "not-implemented"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_BOUNDS = "out-of-bounds"
    RACE = "race"
    UNDEFINED = "undefined"
    WRONG_VALUES = "wrong-values"
    WRONG_GRADIENT = "wrong-gradient"
    WRONG_SHAPE = "wrong-shape"
    UNWRITTEN_OUTPUT = "unwritten-output"
    INPUT_CHANGED = "input-changed"
    MISSING_ERROR = "missing-error"
    NO_LAUNCH = "no-launch"
    TORCH_DOES_THE_WORK = "torch-does-the-work"
    SIZES_IGNORED = "sizes-ignored"
    VACUOUS_CHECK = "vacuous-check"
    RUN_FALSE = "run-false"
    CONSTRAINT = "constraint"
    COMPILE_ERROR = "compile-error"
    SHARED_MEMORY = "shared-memory"
    GRID_LIMIT = "grid-limit"
    TF32_TOLERANCE = "tf32-tolerance"
    AUTOTUNE_ATOMICS = "autotune-atomics"
    BLOCK_POINTERS = "block-pointers"
    CPU_TENSOR = "cpu-tensor"
    MIXED_DEVICES = "mixed-devices"
    NO_ALLOCATOR = "no-allocator"
    CANNOT_JUDGE = "cannot-judge"
    MASKED_UNDEFINED = "masked-undefined"
    PYTHON_AND = "python-and"
    TF32 = "tf32"
    STRIDES = "strides"
    READ_RACE = "read-race"
    MISSING_BARRIER = "missing-barrier"
    RUN_FALSE_ELSEWHERE = "run-false-elsewhere"
    CONFIG_DEPENDENT = "config-dependent"
    WASTEFUL = "wasteful"
    OVER_PAR = "over-par"
    NOT_TIMED = "not-timed"
    SKIPPED = "skipped"
