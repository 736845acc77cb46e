import ctypes
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from triton_katas import runner
from triton_katas.errors import KatasError
from triton_katas.runner.snippet import run_snippet


def job(function, limits=None, on_event=None, **arguments):
    return runner.run_job(
        f"{__file__}:{function.__name__}",
        arguments,
        mode="interpreter",
        limits=limits or runner.Limits(),
        on_event=on_event,
    )


def chatty(word):
    print(word)
    print("é", file=sys.stderr)
    runner.emit({"step": 1})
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
        case "refuse":
            raise KatasError("a clear message")


def spawn_and_hang():
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
    runner.emit([os.getpid(), daemon.pid])
    time.sleep(600)


def test_value_output_events_and_environment_arrive(monkeypatch):
    runner.warm("interpreter")
    monkeypatch.setenv("SET_LATE", "yes")
    events = []
    outcome = job(chatty, on_event=events.append, word="hello")
    assert outcome == runner.Outcome("returned", ("1", "yes"), "hello\né\n")
    assert events == [{"step": 1}]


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
    ],
)
def test_each_bad_ending_is_named(how, status, detail):
    outcome = job(misbehave, runner.Limits(output=1000, memory=2**28), how=how)
    assert outcome.status == status
    assert detail in outcome.detail
    assert len(outcome.output) <= 1000


def test_an_error_for_the_user_reaches_the_caller():
    with pytest.raises(KatasError, match="a clear message"):
        job(misbehave, how="refuse")


def test_a_hang_times_out():
    outcome = runner.run_job("signal:pause", mode="interpreter", limits=runner.Limits(0.2))
    assert (outcome.status, outcome.detail) == ("timeout", "it was still running after 0.2 s")


def test_ctrl_c_leaves_no_process_behind():
    pids = []

    def interrupt(event):
        pids.extend(event)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        job(spawn_and_hang, on_event=interrupt)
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
