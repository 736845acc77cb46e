"""The front end with no compiler behind it says what the real compiler says."""

import textwrap

import pytest

from triton_katas import interpreter
from triton_katas.submission.file import Submission

FILE = """
import math
import torch
import triton
import triton.language as tl
from triton.language import load
from triton.language.extra import libdevice
from triton.language.extra.libdevice import tanh

PLAIN, CONSTANT = 4, tl.constexpr(4)

@triton.jit
def add(a, b):
    return a + b

@triton.jit
def plus_plain(a):
    return a + PLAIN

@triton.jit
def kernel(x_ptr, n, pair, nothing, F: tl.constexpr, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs)
{body}

x = torch.zeros(64, device="cuda")
kernel[(1,)](x, 7, (x, 2), None, add, 8, {options})
"""
LOOP = "for i in range(n):\n    "
REFUSED = {
    "a plain global": "x += PLAIN",
    "one in a helper": "x = plus_plain(x)",
    "one in a branch that never runs": "if n < 0:\n    x += PLAIN",
    "break": f"{LOOP}break",
    "continue": f"{LOOP}continue",
    "return in a loop": f"{LOOP}if i > 2:\n        return",
    "a loop-carried type": f"total = 0\n{LOOP}total += x",
    "a name from a loop": f"{LOOP}y = x\nx = y",
    "branches of two types": "if n > 2:\n    x = offs",
    "a dict": "y = {1: x}",
    "a builtin that kernels lack": "x = abs(x)",
    "a shallow dot": "y = (x[:, None] + x[None, :]).to(tl.float16)\ny = tl.dot(y, y)",
    "a wordless check": "y = tl.zeros((16, 16), tl.float16)\ny = tl.dot(y, y, y[:, :, None])",
    "a size in a plain variable": "size = 8\ny = tl.arange(0, size)",
    "print with no prefix": "print(x)",
    "libdevice on integers": "x = libdevice.tanh(offs)",
}
ACCEPTED = """
x = x * CONSTANT + load(pair[0] + pair[1]) + tanh(x) + libdevice.erf(x) + math.pi
x += x.sum() + tl.cumsum(x, 0) + tl.reduce(x, 0, add) + F(x, 1) + min(n, 3)
x, _ = tl.split(tl.join(x, x))
if nothing is not None:
    x += PLAIN
for i in tl.static_range(2):
    x += i
for i in tl.range(n, 0, -1):
    x = x + 1 if i > 2 else x
while n > 0:
    n -= 1
if n > 5:
    return
tl.store(x_ptr + tl.multiple_of(offs, 8), x)
"""
FILES = {
    **{name: (body, "") for name, body in REFUSED.items()},
    "a misspelt option": ("", "num_warp=4"),
    "three warps": ("", "num_warps=3"),
    "accepted": (ACCEPTED, "num_stages=2"),
}


def refusals(real):
    from triton_katas.interpreter.launching import offline, screening

    interpreter.pretend_cuda()
    found = {}
    for name, (body, options) in FILES.items():
        source = FILE.format(body=textwrap.indent(body, "    "), options=options)
        with offline.compiling("sm_90") if real else screening.screening(run=False) as reports:
            Submission(source, f"<{name}>").load()
        (report,) = reports
        found[name] = report.refusal
    return found


def runs_afterwards():
    from triton_katas.interpreter.launching import screening

    interpreter.pretend_cuda()
    body = "    tl.store(x_ptr + offs, x + x.sum() + PLAIN)"
    file = Submission(FILE.format(body=body, options=""), "<file>")
    with screening.screening(run=True) as reports:
        file.load()
    file.module.kernel[(1,)](file.module.x, 7, (), None, None, 8)
    return [bool(report.refusal) for report in reports], file.module.x[0].item()


def specialisations():
    import torch
    from triton._C.libtriton import native_specialize_impl
    from triton.backends.compiler import BaseBackend
    from triton.tools.tensor_descriptor import TensorDescriptor

    from triton_katas.interpreter.device import libtriton

    x = torch.zeros(16, 16, dtype=torch.bfloat16)
    values = [x, True, 0.5, 0, 1, -(2**31), 2**31, 2**63, None, (x, 1, (2.0,))]
    values.append(TensorDescriptor.from_tensor(x, [8, 16]))
    calls = [(BaseBackend, v, flag, not flag, True) for v in values for flag in (False, True)]
    return [[f(*call)[0] for call in calls] for f in (libtriton.specialize, native_specialize_impl)]


@pytest.fixture(scope="module")
def verdicts(in_child):
    return in_child(refusals, False, mode="interpreter"), in_child(refusals, True, mode="compiler")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.xdist_group("front end")
def test_it_refuses_what_the_compiler_does_in_its_words_and_on_its_line(verdicts, name):
    ours, real = (each[name] for each in verdicts)
    assert ours == real and (real is None) == (name == "accepted")


def test_a_refused_kernel_is_still_interpreted_then_and_later(in_child):
    assert in_child(runs_afterwards, mode="interpreter") == ([True], 40)


def test_arguments_get_the_types_that_the_binary_gives_them(in_child):
    ours, real = in_child(specialisations, mode="compiler")
    assert ours == real
