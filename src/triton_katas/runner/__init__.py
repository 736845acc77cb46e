"""Runs a function in a child process, with limits on time, memory and output.

Triton is either interpreted or compiled for the life of a process, and a stray store can crash
it, so everything that imports Triton runs here. This is no sandbox: the child has the user's
rights.
"""

from triton_katas.runner.calls import PATIENT, CallFailed, Child, Limits
from triton_katas.runner.child import Ending, emit
from triton_katas.runner.devices import (
    INTERPRETER,
    Environment,
    cores,
    describe,
    gpu,
    gpu_available,
)
from triton_katas.runner.forking import Mode, die_with_parent, preload, stop_servers, warm
from triton_katas.runner.pool import together
