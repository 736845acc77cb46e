"""The fork server's program. For each job it forks a keeper, which forks and watches the child.

The keeper outlives the child just long enough to end whatever the child started. It does the same
when the caller hangs up or dies, so no process is ever left behind.
"""

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import threading
from multiprocessing.connection import Connection

import psutil

from triton_katas.runner import child

_PRELOAD = ("numpy.random", "torch", "triton", "triton.language", "triton.runtime.interpreter")
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05


def serve(requests: socket.socket) -> None:
    """Fork a keeper for each request until the caller hangs up."""
    for name in _PRELOAD:
        with contextlib.suppress(Exception):  # the job that needs it will say what is wrong
            importlib.import_module(name)
    gc.freeze()  # or every child's first collection copies all of these pages
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                _keep(*descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def _keep(control_descriptor: int, messages: int, output: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.platform == "linux":  # adopt orphans, so that they too are found and ended
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    control = Connection(control_descriptor)
    request: child.Request = control.recv()
    pid = os.fork()
    if pid == 0:
        control.close()
        child.work(request, messages, output)
    os.close(messages)
    os.close(output)
    too_big = threading.Event()
    threading.Thread(target=_watch, args=(control, pid, request, too_big), daemon=True).start()
    with contextlib.suppress(OSError):
        control.send("started")
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _end_descendants()
    control.send((status, too_big.is_set()))


def _watch(control: Connection, pid: int, request: child.Request, too_big: threading.Event) -> None:
    """Kill the child when the caller says so or hangs up, or when it outgrows its memory."""
    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        # Resident memory, not address space: CUDA reserves far more than it uses.
        ceiling = psutil.Process().memory_info().rss + request.memory
        while not control.poll(_POLL_SECONDS):
            if process.memory_info().rss > ceiling:
                too_big.set()
                break
        process.kill()


def _end_descendants() -> None:
    with contextlib.suppress(ChildProcessError):  # raised once there is none
        while True:
            os.waitpid(-1, os.WNOHANG)
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
