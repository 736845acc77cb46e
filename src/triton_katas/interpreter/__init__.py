"""Runs kernels as a GPU would, with no GPU. The only code that touches Triton's private API.

`install` repairs Triton's interpreter, `pretend_cuda` lets scripts written for a GPU run, `watch`
reports every launch, and `offline` compiles launches instead of running them. Importing this
package imports NumPy, but neither Triton nor torch.
"""

from triton_katas.interpreter import offline
from triton_katas.interpreter.faults import (
    Fault,
    KernelError,
    MemoryFault,
    Misaligned,
    Unavailable,
    Unsupported,
    WriteRace,
)
from triton_katas.interpreter.launches import Access, Dot, Launch, Notice, Tuning
from triton_katas.interpreter.regions import Region
from triton_katas.interpreter.session import Watch, install, pretend_cuda, watch
from triton_katas.interpreter.targets import DEFAULT_TARGET, TARGETS, Target, find_target

__all__ = [
    "DEFAULT_TARGET",
    "TARGETS",
    "Access",
    "Dot",
    "Fault",
    "KernelError",
    "Launch",
    "MemoryFault",
    "Misaligned",
    "Notice",
    "Region",
    "Target",
    "Tuning",
    "Unavailable",
    "Unsupported",
    "Watch",
    "WriteRace",
    "find_target",
    "install",
    "offline",
    "pretend_cuda",
    "watch",
]
