"""Puts the stand-ins in place, so that the grader can be imported with no torch and no compiler."""

import gc
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from triton_katas import interpreter
from triton_katas.browser import bridge, standin, wasm32
from triton_katas.interpreter.device import libtriton


def start() -> tuple[Callable[..., str], str]:
    """Return the function `bridge.call`, and Triton's version."""
    os.environ["TRITON_INTERPRET"] = "1"
    sys.dont_write_bytecode = True
    wasm32.install()
    threading.Thread.start = _no_thread  # type: ignore[method-assign]
    libtriton.install()
    standin.install(json.loads(Path(__file__).with_name("torch_facts.json").read_bytes()))
    import triton

    triton.knobs.runtime.interpret = True  # pinned, whatever a file does to the variable
    interpreter.pretend_cuda()
    from triton_katas.browser import worker  # noqa: F401 (ready before the first call)

    gc.freeze()  # so that collecting after each check looks only at what that check made
    return bridge.call, str(triton.__version__)


def _no_thread(self: threading.Thread) -> None:
    raise interpreter.unavailable("A thread")
