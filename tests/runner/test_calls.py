import ctypes
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from triton_katas import runner
from triton_katas.errors import KatasError
from triton_katas.runner.snippet import run_snippet


def child(**options):
    return runner.Child("interpreter", "it failed", **options)


def chatty(word):
    print(word)
    print("é", file=sys.stderr)
    runner.emit("a step")
    return os.environ["TRITON_INTERPRET"], os.environ.get("SET_LATE")


def misbehave(how):
    match how:
        case "raise":
            raise ValueError("no good")
        case "sys.exit":
            sys.exit(0)
        case "os._exit":
            os._exit(3)
        case "segfault":
            ctypes.string_at(0)
        case "input":
            input()
        case "flood":
            while True:
                print("x" * 100)
        case "memory":
            hoard = []
            while True:
                hoard.append(b"x" * 2**24)
        case "hungry children":
            code = "import time; hoard = b'x' * 2**27; time.sleep(600)"
            for hungry in [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]:
                hungry.wait()
        case "alarm":
            signal.raise_signal(signal.SIGALRM)
        case "refuse":
            raise KatasError("a clear message")


def spawn_and_hang():
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
    runner.emit(f"{os.getpid()} {daemon.pid}")
    time.sleep(600)


def test_value_output_events_and_environment_arrive(monkeypatch):
    runner.warm("interpreter")
    monkeypatch.setenv("SET_LATE", "yes")
    events, printed = [], []
    value = child(on_event=events.append, on_output=printed.append).call(chatty, word="hello")
    assert (value, "".join(printed), events) == (("1", "yes"), "hello\né\n", ["a step"])


@pytest.mark.parametrize(
    ("how", "status", "detail"),
    [
        ("raise", "raised", "ValueError: no good"),
        ("sys.exit", "exited", "sys.exit(0)"),
        ("os._exit", "exited", "status 3"),
        ("segfault", "crashed", "Segmentation fault"),
        ("input", "raised", "EOFError"),
        ("flood", "flood", "more than 1,000 bytes"),
        ("memory", "memory", "more than 0.25 GiB"),
        ("hungry children", "memory", "more than 0.25 GiB"),
        ("alarm", "timeout", "a step hung"),
    ],
)
def test_each_bad_ending_is_named(how, status, detail):
    printed, limits = [], runner.Limits(output=1000, memory=2**28)
    with pytest.raises(runner.CallFailed, match=f"(?s)^it failed: .*{re.escape(detail)}") as failed:
        child(limits=limits, on_output=printed.append).call(misbehave, how)
    assert failed.value.ending is runner.Ending[status.upper()]
    assert len("".join(printed)) <= 1000


def test_an_error_for_the_user_reaches_the_caller():
    with pytest.raises(KatasError, match="a clear message"):
        child().call(misbehave, "refuse")


def test_a_hang_times_out():
    with pytest.raises(runner.CallFailed, match=r"it was still running after 0\.2 s"):
        child(limits=runner.Limits(0.2)).call(signal.pause)


def test_ctrl_c_leaves_no_process_behind():
    pids = []

    def interrupt(event):
        pids.extend(map(int, event.split()))
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        child(on_event=interrupt).call(spawn_and_hang)
    signal.signal(signal.SIGINT, previous)
    assert len(pids) == 2
    assert not any(psutil.pid_exists(pid) for pid in pids)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def run(): return False\nprint(run())", "returned False"),
        ("def run(): return 'True'\nprint(run())", "returned 'True'"),
        ("def run(): return False\nrun()\nprint(True)", "returned False"),
        ("def run(): return True\nprint(True)", "never called run"),
        ("def run(): return True\nprint(not run())", "not the last line"),
        ("def run(): return 1 / 0\nprint(run())", "ZeroDivisionError"),
        ("print(True)\nraise SystemExit", "exited early"),
    ],
)
def test_a_snippet_must_earn_its_true(tmp_path, source, cause):
    path = tmp_path / "solution.py"
    path.write_text(source)
    with pytest.raises(KatasError, match=f"(?s){tmp_path.name}/solution.py failed.*{cause}"):
        run_snippet(path, gpu=False)


def imported_before(name):
    return name in sys.modules


def test_a_server_that_is_running_imports_what_it_is_asked_to_preload():
    child = runner.Child("interpreter")
    assert not child.call(imported_before, "wave")
    runner.preload("interpreter", "no_such_module", "wave")
    assert child.call(imported_before, "wave")


def times_triton_was_hashed():
    from triton.runtime.cache import triton_key

    return triton_key.cache_info().currsize


def test_triton_is_hashed_once_for_all_compiles():
    assert runner.Child("compiler").call(times_triton_was_hashed) == 1
