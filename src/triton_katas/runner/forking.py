"""One fork server a mode. Each imports torch and Triton once, which takes seconds.

`multiprocessing`'s fork server does not fit: there is one a process, so one mode, and its children
import the caller's `__main__` again.
"""

import atexit
import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from triton_katas.errors import KatasError

Mode = Literal["interpreter", "gpu", "compiler"]
"""Triton's interpreter; a real GPU; or Triton's compiler with every GPU hidden."""

_NO_GPU = {
    "CUDA_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "",
    # The arrays are small and several children run at once: thread pools only get in the way.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_SETTINGS: dict[Mode, dict[str, str]] = {
    "interpreter": {"TRITON_INTERPRET": "1", **_NO_GPU},
    "compiler": {"TRITON_INTERPRET": "0", **_NO_GPU},
    "gpu": {"TRITON_INTERPRET": "0"},
}

_PR_SET_PDEATHSIG = 1
_lock = threading.Lock()
_servers: dict[Mode, tuple[subprocess.Popen[bytes], socket.socket]] = {}
_preloaded: dict[Mode, dict[str, None]] = {mode: {} for mode in _SETTINGS}


def environment(mode: Mode) -> dict[str, str]:
    """Return the environment of a child in this mode."""
    package_parent = str(Path(__file__).resolve().parents[2])
    search = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if package_parent not in search and Path(package_parent).name != "site-packages":
        search.append(package_parent)  # a checkout that is not installed
    absolute = os.pathsep.join(str(Path(entry).resolve()) for entry in search)
    return {**os.environ, **_SETTINGS[mode], "PYTHONPATH": absolute}


def preload(mode: Mode, *modules: str) -> None:
    """Have this mode's server import these modules, once for all its later children.

    Importing one must change nothing outside it, and leave the GPU alone.
    """
    with _lock:
        _preloaded[mode] |= dict.fromkeys(modules)


def warm(mode: Mode) -> None:
    """Start this mode's imports in the background, ahead of its first call."""
    with _lock:
        _connection(mode)


def fork(mode: Mode, descriptors: Sequence[int]) -> None:
    """Ask this mode's server for a child that holds these file descriptors."""
    with _lock:
        modules = " ".join(_preloaded[mode]) + "\n"  # a message cannot be empty
        socket.send_fds(_connection(mode), [modules.encode()], descriptors)


def _connection(mode: Mode) -> socket.socket:
    if not hasattr(os, "fork"):
        raise KatasError("running kernels needs Linux; on Windows, use WSL")
    if mode not in _servers or _servers[mode][0].poll() is not None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P: a learner's own torch.py or random.py in this folder must not be imported.
            command = [sys.executable, "-P", "-m", "triton_katas.runner.keeper"]
            process = subprocess.Popen(
                [*command, str(theirs.fileno()), mode, *_preloaded[mode]],
                env=environment(mode),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the caller, which then cleans up
            )
        _servers[mode] = process, ours
    return _servers[mode][1]


@atexit.register
def stop_servers() -> None:
    """End the servers. Each starts again when it is next needed."""
    while _servers:
        process, connection = _servers.popitem()[1]
        connection.close()
        process.kill()
        process.wait()


def die_with_parent() -> None:
    """Have Linux kill this process when its parent ends, in whatever way. It is a `preexec_fn`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
