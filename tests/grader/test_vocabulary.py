"""Each part of a spec can fail, and the judging core needs no process."""

import sys
from functools import partial

import numpy as np
import pytest

from triton_katas.spec import Case, Expect, Rules, Spec, Tensor

DOUBLE = """
import torch, triton, triton.language as tl

@triton.jit
def double_kernel(x, y, n):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(y + i, 2 * tl.load(x + i, i < n, 0), i < n)

def launch(x):
    y = torch.empty_like(x)
    double_kernel[(triton.cdiv(len(x), 16),)](x, y, len(x))
    return y

class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: launch(x))
    backward = staticmethod(lambda ctx, dy: launch(dy.contiguous()))

def double(x):
    if x.ndim != 1:
        raise ValueError("x has the wrong shape")
    return Double.apply(x)

def run():
    x = torch.randn(40, device="cuda")
    return torch.allclose(double(x), 2 * x)
"""
X = {"x": Tensor((37,), requires_grad=True)}
CASES = {
    "plain": Case("plain", X),
    "grad": Case("grad", X, grad=Tensor((37,), layout="sliced")),
    "raises": Case("raises", {"x": Tensor((2, 2))}, raises="shape"),
    "launches": Case("launches", X, launches=("other_kernel",)),
    "slices": Case("slices", X, slices=lambda x: [(np.s_[-5:], Expect(2 * x[-5:]))]),
    "call": Case("call", X, call=lambda launcher, x: launcher(x) + 1),
    "verify": Case("verify", X, verify=lambda launch, x: None if launch()[0] == x[0] else "no"),
    "advisory": Case("advisory", X, advisory=True, launches=("other_kernel",)),
}


def judge_double(case, edits, **rules):
    from triton_katas import interpreter
    from triton_katas.grader.judge import judge
    from triton_katas.grader.session import Session, Task
    from triton_katas.submission.file import Submission

    interpreter.pretend_cuda()
    source = DOUBLE
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    spec = Spec(
        reference=lambda x: Expect(2 * x),
        gradients=lambda grad, x: {"x": Expect(2 * grad)},
        tolerance="",
        cases=[CASES[case], CASES["plain"]],
        trace=CASES["plain"],
        rules=Rules(grid_rank=1, **rules),
    )
    session = Session(Submission(source, "<double>"), task=Task("double", spec, DOUBLE))
    findings = judge(session)
    assert "triton_katas.grader.check" not in sys.modules
    if rules:
        return [f"{finding.code}: {finding.message}" for finding in findings]
    return [(finding.code, finding.severity) for finding in findings]


@pytest.mark.parametrize(
    ("case", "edits", "code"),
    [
        ("grad", {}, None),
        ("grad", {"launch(dy.contiguous())": "launch(launch(dy.contiguous()))"}, "wrong-gradient"),
        ("grad", {"dy.contiguous()": "dy"}, "out-of-bounds"),
        ("grad", {"Double.apply(x)": "launch(x)"}, "wrong-gradient"),
        ("grad", {"launch(dy.contiguous())": "2 * dy"}, "torch-does-the-work"),
        ("raises", {}, None),
        ("raises", {"wrong shape": "wrong looks"}, "missing-error"),
        ("raises", {"x.ndim != 1": "False"}, "missing-error"),
        ("launches", {}, "constraint"),
        ("slices", {}, None),
        ("slices", {"triton.cdiv(len(x), 16)": "2"}, "unwritten-output"),
        ("call", {}, "wrong-values"),
        ("verify", {}, "wrong-values"),
        ("plain", {"apply(x)": "apply(x)[:-1]"}, "wrong-shape"),
        ("plain", {"apply(x)": "apply(x), x"}, "wrong-shape"),
        ("plain", {"    return y": "    x.data.zero_()\n    return y"}, "input-changed"),
        ("plain", {"2 * tl.load": "tl.load", "apply(x)": "apply(2 * x)"}, "torch-does-the-work"),
    ],
)
def test_a_case_fails_exactly_when_it_should(in_child, case, edits, code):
    assert in_child(judge_double, case, edits) == ([(code, "error")] if code else [])


def test_an_advisory_case_only_warns(in_child):
    assert in_child(judge_double, "advisory", {}) == [("constraint", "warning")]


STORE = "    tl.store(y + i"
DOT = {STORE: f"    tl.dot(*[tl.zeros((16, 16), tl.float16)] * 2)\n{STORE}"}
LOOP = {STORE: f"    for _ in range(1):\n    {STORE}"}
CONFIGS = "[triton.Config({}, num_warps=warps) for warps in %s]"
TUNED = {"@triton.jit": f"@triton.autotune({CONFIGS % '(1, 2)'}, [])\n@triton.jit"}
ONE_CONFIG = {"@triton.jit": f"@triton.autotune({CONFIGS % '(1,)'}, [])\n@triton.jit"}
TIMED = {"    return y": "    triton.testing.do_bench(lambda: None)\n    return y"}


@pytest.mark.parametrize(
    ("rules", "breaks", "says", "keeps"),
    [
        ({"dot": "always"}, {}, "`tl.dot` on every path", DOT),
        ({"uses": ("triton.autotune",)}, {}, "never uses it", TUNED),
        ({"tiled": True}, {}, "a loop over K", LOOP),
        ({"timing": False}, TUNED, "is autotuned", ONE_CONFIG),
        ({"timing": False}, TIMED, "times a call", {}),
    ],
)
def test_a_rule_fails_exactly_when_it_is_broken(in_child, rules, breaks, says, keeps):
    first, *_ = in_child(partial(judge_double, **rules), "plain", breaks)
    assert first.startswith("constraint") and says in first
    assert in_child(partial(judge_double, **rules), "plain", keeps) == []
