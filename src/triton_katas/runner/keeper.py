"""The fork server's program. For each call it forks a keeper, which forks and watches the child.

The keeper outlives the child just long enough to end whatever the child started. It does the same
when the caller hangs up or dies, so no process is ever left behind.
"""

import contextlib
import ctypes
import gc
import importlib
import itertools
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection

import psutil

from triton_katas.runner import child

_GLUON = "triton.experimental.gluon"  # which a first launch imports
_NUMPY = ("numpy.random", "numpy.ma")  # which NumPy imports when they are first needed
_PRELOAD = (*_NUMPY, "torch", "triton", "triton.runtime.interpreter", _GLUON)
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05
_TURNS_A_CENSUS = 5  # finding the child's own children reads all of /proc
_LONGEST_REQUEST = 2**12  # bytes of module names


def serve(requests: socket.socket, mode: str, modules: Sequence[str]) -> None:
    """Fork a keeper for each request until the caller hangs up."""
    with _preparing(requests):
        _import([*_PRELOAD, *modules])
        if mode == "compiler":
            _key_the_compiler()
    while True:
        names, descriptors, *_ = socket.recv_fds(requests, _LONGEST_REQUEST, 3)
        if not descriptors:
            return
        if absent := [name for name in names.decode().split() if name not in sys.modules]:
            with _preparing(requests):
                _import(absent)
        if os.fork() == 0:
            try:
                requests.close()
                _keep(*descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


@contextlib.contextmanager
def _preparing(requests: socket.socket) -> Iterator[None]:
    """Work for all later children. It takes seconds, and the caller may be killed meanwhile."""
    hangup = select.poll()
    hangup.register(requests, select.POLLHUP)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, lambda *_: hangup.poll(0) and os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, _POLL_SECONDS, _POLL_SECONDS)
    gc.disable()  # what an import makes lives on, so a collection would find next to nothing
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    gc.freeze()  # or every child's first collection copies all of these pages
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _import(modules: Sequence[str]) -> None:
    for name in modules:
        with contextlib.suppress(Exception):  # the call that needs it will say what is wrong
            importlib.import_module(name)


def _key_the_compiler() -> None:
    with contextlib.suppress(Exception):
        from triton_katas.interpreter.compiler import cache_key

        cache_key.work_out()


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
        for turn in itertools.count(1):
            if control.poll(_POLL_SECONDS):
                break
            others = 0 if turn % _TURNS_A_CENSUS else _memory_beside(process)
            if process.memory_info().rss + others > ceiling:
                too_big.set()
                break
        process.kill()


def _memory_beside(child: psutil.Process) -> int:
    """Return the bytes that the child's descendants hold, each with its share of shared pages."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss if process != child else 0
    return total


def _end_descendants() -> None:
    with contextlib.suppress(ChildProcessError):  # raised once there is none
        while True:
            os.waitpid(-1, os.WNOHANG)
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], sys.argv[3:])
