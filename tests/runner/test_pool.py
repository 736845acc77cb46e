"""Calls made side by side."""

import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from triton_katas import runner

HANGS = """
import signal
from triton_katas import runner

signal.signal(signal.SIGINT, signal.default_int_handler)
code = "import os, signal; print(os.getpid()); signal.pause()"
child = runner.Child("compiler", limits=runner.Limits(3600), on_output=print)
list(runner.together("hung", {0: lambda: child.call(exec, code)}))
"""


def test_each_result_comes_with_its_key():
    jobs = {number: partial(pow, number, 2) for number in range(5)}
    assert dict(runner.together("squared", jobs)) == {0: 0, 1: 1, 2: 4, 3: 9, 4: 16}


def test_a_failure_reaches_the_caller():
    with pytest.raises(ValueError, match="five"):
        list(runner.together("read", {0: partial(int, "five")}))


def test_ctrl_c_ends_a_call_that_is_under_way():
    command = [sys.executable, "-u", "-c", HANGS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as caller:
        try:
            child = psutil.Process(int(caller.stdout.readline()))
            caller.send_signal(signal.SIGINT)
            assert caller.wait(60) == -signal.SIGINT
            child.wait(60)
        finally:
            caller.kill()
