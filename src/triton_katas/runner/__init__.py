"""Runs a function in a child process, with limits on time, memory and output.

Triton is either interpreted or compiled for the life of a process, and a stray store can crash
it, so everything that imports Triton runs here. This is no sandbox: the child has the user's
rights.
"""

from triton_katas.runner.child import emit
from triton_katas.runner.devices import cores, gpu_available
from triton_katas.runner.jobs import Limits, Outcome, run_job
from triton_katas.runner.servers import Mode, warm

__all__ = ["Limits", "Mode", "Outcome", "cores", "emit", "gpu_available", "run_job", "warm"]
