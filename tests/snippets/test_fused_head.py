"""What `fast_linear_cross_entropy` promises beyond its cases and the contract."""

import runpy

import pytest

from triton_katas import catalog

from .repairs import repair_if_needed

SOLUTION = str(catalog.find("fast_linear_cross_entropy").solution_path)


def data(M, V, dtype):
    import torch

    torch.manual_seed(0)
    x, weight = torch.randn(M, 16), torch.randn(V, 16) / 2
    return x.to(dtype).requires_grad_(), weight.to(dtype).requires_grad_(), torch.randint(V, (M,))


def errors(dtype, chunk_size, scale):
    """Return our gradients' errors against float64, each over that of torch's."""
    import torch

    from triton_katas import interpreter

    ours = runpy.run_path(SOLUTION)["fast_linear_cross_entropy"]
    x, weight, target = data(384, 200, getattr(torch, dtype))

    def gradients(loss):
        return torch.autograd.grad(loss * scale, (x, weight))

    def theirs(x, weight):
        return torch.nn.functional.cross_entropy((x @ weight.t()).float(), target)

    wide = [t.detach().double().requires_grad_() for t in (x, weight)]
    exact = torch.autograd.grad(theirs(*wide) * scale, wide)
    with interpreter.watch(keep=False):  # which rounds to bfloat16 as a GPU does
        got = gradients(ours(x, weight, target, chunk_size=chunk_size, dtype=torch.float32))
    triples = zip(got, gradients(theirs(x, weight)), exact, strict=True)
    return [((a - want).norm() / (b - want).norm()).item() for a, b, want in triples]


@pytest.mark.parametrize(
    ("dtype", "chunk_size", "scale"),
    [("bfloat16", 96, 0.3), ("bfloat16", 8, 1.0), ("float16", 96, 65536.0)],
    ids=["four bfloat16 sums", "many chunks", "a GradScaler's scale"],
)
def test_chunks_and_a_late_scale_cost_little_accuracy(in_child, dtype, chunk_size, scale):
    assert max(in_child(errors, dtype, chunk_size, scale)) < 2


def backward_twice():
    import torch

    x, weight, target = data(6, 20, torch.float32)
    repair_if_needed()
    loss = runpy.run_path(SOLUTION)["fast_linear_cross_entropy"](x, weight, target)
    first = torch.autograd.grad(loss * 4, (x, weight), retain_graph=True)
    quarters = [grad / 4 for grad in first]
    for grad in first:
        grad.zero_()  # as clipping does, in place
    second = torch.autograd.grad(loss, (x, weight))
    return [
        torch.equal(a, b) and not c.any() for a, b, c in zip(quarters, second, first, strict=True)
    ]


def test_a_second_backward_pass_shares_nothing_with_the_first(in_child):
    assert in_child(backward_twice) == [True, True]
