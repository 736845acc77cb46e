"""Each clause passes a right file, and fails one that breaks it."""

import time

import pytest

from triton_katas import catalog, runner
from triton_katas.cli import main
from triton_katas.contract import enforcement, sanitizing
from triton_katas.contract.tallies import Tally, verdict
from triton_katas.records import Status, contracts, fingerprints

PAGE = """---
title: Square
track: Training
order: 1
difficulty: easy
kind: drop-in
replaces: torch.square
---
"""
SPEC = """
from triton_katas.spec import *

def torchs(input):
    return input.square()

def args(n):
    return {"input": Tensor((n, 5), requires_grad=True)}

SPEC, MISTAKES = Spec(None, "", [], None), []
BENCH = Bench([Workload("large", {"input": Tensor((4096, 4096), layout="transposed")}, 1)], [])
CONTRACT = Contract([Usage("rows", "square", torchs, args)], [Samples("square", "square")])
"""
SOLUTION = """
import torch, triton, triton.language as tl

@triton.jit
def square_kernel(a_ptr, b_ptr, y_ptr, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a, b = tl.load(a_ptr + offs, offs < n), tl.load(b_ptr + offs, offs < n)
    tl.store(y_ptr + offs, a.to(tl.float32) * b.to(tl.float32), offs < n)

@torch.library.custom_op("toy::product", mutates_args=())
def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    y, n = a.new_empty(a.shape), a.numel()
    square_kernel[(triton.cdiv(n, 512),)](a.contiguous(), b.contiguous(), y, n, 512)
    return y

product.register_fake(lambda a, b: a.new_empty(a.shape))

class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return product(x, x)

    @staticmethod
    def backward(ctx, dy):
        return 2 * product(dy, ctx.saved_tensors[0])

def square(input):
    pass
    return Square.apply(input)
"""
APPLY, BACK = "return Square.apply(input)", "return 2 * product(dy, ctx.saved_tensors[0])"
LAUNCH = "    square_kernel[("
FAULTS = [
    ("results", "b.to(tl.float32)", "b.to(tl.float16)", "times torch's"),
    ("results", APPLY, f"{APPLY}.double()", "has the dtype torch.float64"),
    ("gradients", APPLY, f"{APPLY}.detach()", "where torch gives the output, the gradient"),
    ("gradients", "2 * product", "product", "the gradient of input"),
    ("inputs", BACK, "return dy.mul_(2 * ctx.saved_tensors[0])", "overwrote the gradient"),
    ("autocast", "pass", "input = input.float()", "has the dtype torch.float32"),
    ("checkpoint", BACK, f"ctx.saved_tensors; {BACK}", "already unpacked"),
    ("inference", "pass", "input._version", "version counter"),
    ("deterministic", APPLY, f"{APPLY} + 1e-9 * torch.rand_like(input)", "differs between runs"),
    ("static", "pass", "print(end='')", "Unsupported"),
    ("dynamic", "pass", "list(range(len(input)))", "recompile"),
    ("samples", "pass", "input = input.clamp(max=5)", "times torch's"),
    ("samples", "pass", "if not input.ndim: raise ValueError('no scalars')", "Refused: no scalars"),
    ("compile", "n, 512)\n    return", "n, 512, num_warps=32)\n    return", "gfx942"),
]
GPU_FAULTS = [
    ("waits", "pass", "input.sum().item()", "synchronizing"),
    ("graph", "pass", "input.sum().item()", "captur"),
    ("stream", LAUNCH, f"    with torch.cuda.stream(torch.cuda.Stream()): {LAUNCH}", "the output"),
    ("lengths", "n, BLOCK", "n: tl.constexpr, BLOCK", "43 of 43 lengths"),
    ("sanitizer", "a_ptr + offs, offs < n", "a_ptr + offs", "Invalid __global__ read"),
]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv(catalog.ROOT_VARIABLE, str(tmp_path))
    files = {"docs/problems/square.md": PAGE, "snippets/square/spec.py": SPEC}
    for name, text in (files | {"snippets/square/solution.py": SOLUTION}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return catalog.find("square")


def test_a_right_file_keeps_every_clause_and_the_interpreter_stores_nothing(toy, capsys):
    assert main(["contract"]) == 0
    printed = capsys.readouterr().out
    assert printed.count(" kept ") == len(contracts.CLAUSES) - len(enforcement.NEED_A_GPU)
    assert "square: CPU interpreter" in printed
    assert "Not tried: graph" in printed
    assert contracts.status(toy) is Status.MISSING


@pytest.mark.parametrize(
    ("clause", "old", "new", "cause"),
    [*FAULTS, *(pytest.param(*fault, marks=pytest.mark.gpu) for fault in GPU_FAULTS)],
)
def test_a_fault_breaks_its_clause(toy, clause, old, new, cause):
    assert SOLUTION.count(old) == 1
    toy.solution_path.write_text(SOLUTION.replace(old, new))
    [(_, [result])] = enforcement.enforce([toy], [clause], gpu=runner.gpu_available())
    assert not result.passed
    assert cause in result.detail


def test_a_file_with_atomics_is_sanitized_with_nothing_beside_it(monkeypatch):
    events = []

    def tally(problem, tool):
        events.append((problem.slug, tool))
        time.sleep(0.05)
        events.append((problem.slug, tool))
        return [Tally("sanitizer", 1)]

    monkeypatch.setattr(sanitizing, "tally", tally)
    problems = [catalog.find(slug) for slug in ("fast_attention", "fast_glu")]
    ended = [problem.slug for problem, _ in enforcement.enforce(problems, ["sanitizer"], gpu=True)]
    assert ended == ["fast_glu", "fast_attention"]
    assert events[4:] == [("fast_attention", tool) for tool in sanitizing.TOOLS for _ in range(2)]


def test_a_clause_that_needs_a_gpu_says_so(toy, capsys):
    assert main(["contract", "--only", "graph"]) == 2
    assert "needs a GPU" in capsys.readouterr().err


def test_a_clause_that_applied_to_nothing_is_not_called_kept():
    assert verdict([Tally("checkpoint")]) is None


def test_a_record_vouches_only_for_the_file_that_ran_and_no_pass_hides_a_failure(toy):
    def save(triton, passed):
        run = {"torch": "2", "date": "2000-01-02", "fingerprint": fingerprints.of_contract(toy)}
        results = [contracts.ClauseResult("graph", passed, "")]
        contracts.save(toy, results, gpu="Test GPU", triton=triton, **run)

    save("3.6.0", True)
    assert contracts.status(toy) is Status.PASSED
    save("3.7.1", False)
    assert contracts.status(toy) is Status.FAILED
    toy.solution_path.write_text(SOLUTION.replace("512", "256"))
    assert contracts.status(toy) is Status.OUTDATED
