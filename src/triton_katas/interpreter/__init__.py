"""Runs kernels as a GPU would, with no GPU. The only code that touches Triton's private API.

`install` repairs Triton's interpreter, `pretend_cuda` lets scripts written for a GPU run, `watch`
reports every launch, and `launching.offline` compiles launches instead of running them. Importing
this package imports NumPy, but neither Triton nor torch.
"""

from triton_katas.interpreter.core.faults import (
    Deadlock,
    Fault,
    KernelError,
    MemoryFault,
    Unavailable,
    Unsupported,
    WriteRace,
)
from triton_katas.interpreter.core.launches import Access, Dot, Launch, Notice, Program, spell
from triton_katas.interpreter.core.regions import Array, Region
from triton_katas.interpreter.core.targets import DEFAULT_TARGET, TARGETS, Target, find_target
from triton_katas.interpreter.core.watching import Watch, unavailable
from triton_katas.interpreter.launching.entry import install, pretend_cuda, watch
