"""The host's copies and waits are listed alike by real torch and by the browser's stand-in."""

import sys

import pytest

# `x` is a transposed (4, 6) of float32, and `n` one integer. Each line has what it must list.
LINES = {
    "x.contiguous()": [("contiguous", "x", 96, 96)],
    "x.T.contiguous(), x.float(), x.to('cuda'), x.T.reshape(-1), x[1:], x.stride()": [],
    "x[:2].reshape(-1).half()": [("reshape", "x", 48, 48), ("half", "x", 48, 24)],
    "x.to(x.device, torch.float16)": [("to", "x", 96, 48)],
    "torch.cat([x, x])": [("cat", "x", 192, 192)],
    "torch.nn.functional.pad(x, (0, 2))": [("pad", "x", 96, 128)],
    "torch.empty_like(x).copy_(x)": [("copy_", "x", 96, 96)],
    "torch.clone(input=x + 1)": [("clone", None, 96, 96)],
    "n.item(), n.tolist()": [("item", "n"), ("tolist", "n")],
    "int(n), range(n), 1 if n > 0 else 2": [
        ("__int__", "n"),
        ("__index__", "n"),
        ("__bool__", None),
    ],
    "n.cpu().tolist(), n.to('cpu').clone()": [("cpu", "n"), ("to", "n")],
    "torch.ones(2).sum().item(), torch.ones(2).half().to('cuda')": [],
    "to_numpy(x)": [],  # the grader's own doing
}


def torch_facts():
    from triton_katas.browser.torch_facts import describe_torch

    return describe_torch()


def listed(kind, facts=None):
    import dataclasses

    from triton_katas import interpreter

    if kind == "stand-in":
        from triton_katas.browser import standin

        standin.install(facts)
        for name in ("spec.tensors", "grader.host_work"):  # if preloaded, they hold the real torch
            sys.modules.pop(f"triton_katas.{name}", None)
    elif kind == "pretended":
        interpreter.pretend_cuda()
    import torch

    from triton_katas.grader.host_work import host_work
    from triton_katas.spec.tensors import to_numpy
    from triton_katas.submission.file import Submission

    file = Submission("\n".join(LINES), "host.py")
    tensors = {"x": torch.ones(6, 4, device="cuda").T, "n": torch.tensor([3], device="cuda")}
    vars(file.module).update(tensors, torch=torch, to_numpy=to_numpy)
    before = dict(vars(torch.Tensor))
    with host_work(file, tensors) as outer, host_work(file, tensors) as work:
        file.load()
    assert outer == work
    assert dict(vars(torch.Tensor)) == before
    found = {line: [] for line in LINES}
    for number, *rest in map(dataclasses.astuple, [*work.copies, *work.waits]):
        found[list(LINES)[number - 1]].append(tuple(rest))
    return found


@pytest.mark.parametrize("kind", ["pretended", "stand-in"])
def test_copies_and_waits_are_listed_with_their_lines(in_child, kind):
    facts = in_child(torch_facts) if kind == "stand-in" else None
    assert in_child(listed, kind, facts) == LINES


@pytest.mark.gpu
def test_a_gpu_lists_the_same(in_child):
    assert in_child(listed, "real", mode="gpu") == LINES
