"""What happens inside the child."""

import contextlib
import importlib
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from triton_katas.errors import KatasError

_messages: Connection | None = None
_sending = threading.Lock()


@dataclass(frozen=True)
class Request:
    """One job, with the state of the caller that the long-lived server does not share."""

    target: str
    arguments: Mapping[str, Any]
    environment: Mapping[str, str]
    cwd: str
    memory: int


def emit(event: Any) -> None:
    """Send `event` to the caller's `on_event`. Outside a child, do nothing."""
    _send("event", event)


def work(request: Request, messages: int, output: int) -> NoReturn:
    """Do the job, report how it ended, and exit."""
    global _messages
    try:
        os.setsid()
        os.set_inheritable(messages, False)
        _messages = Connection(messages)
        _redirect(output)
        os.chdir(request.cwd)
        os.environ.clear()
        os.environ.update(request.environment)
        _send("returned", _resolve(request.target)(**request.arguments))
    except SystemExit as stop:
        _send("exited", f"it called sys.exit({'' if stop.code is None else repr(stop.code)})")
    except KatasError as error:
        _send("refused", str(error))
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        _send("raised", "".join(traceback.format_exception(type(error), error, frames)).rstrip())
    finally:
        os._exit(0)


def _redirect(output: int) -> None:
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    os.close(output)
    stream = os.fdopen(1, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False)
    sys.stdout = sys.stderr = stream


def _resolve(target: str) -> Callable[..., Any]:
    location, _, name = target.rpartition(":")
    if location.endswith(".py") and (
        spec := importlib.util.spec_from_file_location(Path(location).stem, location)
    ):
        assert spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(location)
    function: Callable[..., Any] = getattr(module, name)
    return function


def _send(kind: str, value: Any) -> None:
    if _messages is None:
        return
    with contextlib.suppress(Exception):  # the job may have closed or replaced it
        sys.stdout.flush()
    with _sending:
        _messages.send((kind, value))
