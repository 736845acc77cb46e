"""What the specs cannot show: that launchers read their arguments as torch does."""

import runpy

import pytest

from triton_katas import catalog, spec
from triton_katas.submission.file import Submission
from triton_katas.submission.syntax import parameters

# The contract asks both of a drop-in.
FIRST_ORDER_ONLY = [p.slug for p in catalog.lessons() if "first order only" in p.facts["gradients"]]
WITH_DIM = [
    problem.slug
    for problem in catalog.lessons()
    if "dim" in parameters(Submission(problem.solution(), "").functions[problem.slug])
]


def solution(slug):
    from triton_katas import interpreter

    interpreter.install()  # Triton 3.6 cannot loop without the repairs
    return runpy.run_path(str(catalog.find(slug).solution_path))


def compare_every_axis(slug, name):
    import torch

    ours, theirs = solution(slug)[slug], getattr(torch, name)
    torch.manual_seed(0)
    for x in (torch.randn(()), torch.randn(2, 1, 3).permute(2, 0, 1), torch.randn(2, 0, 3)):
        for dim in range(-4, 4):
            for extra in ({"keepdim": True}, {"keepdim": False}) if name == "argmax" else ({},):
                try:
                    expected = theirs(input=x, dim=dim, **extra)
                except IndexError:
                    with pytest.raises((IndexError, ValueError)):
                        ours(input=x, dim=dim, **extra)
                else:
                    torch.testing.assert_close(ours(input=x, dim=dim, **extra), expected)


@pytest.mark.parametrize("slug", WITH_DIM)
def test_dim_means_what_it_does_in_torch(in_child, slug):
    in_child(compare_every_axis, slug, slug.rpartition("_")[2])


def dropout_masks():
    import torch

    dropout = solution("dropout")["dropout"]
    x = torch.ones(300)
    torch.manual_seed(3)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(3)
    assert torch.equal(dropout(x), first)
    assert not torch.equal(first, second)

    for seed in (0, 1, 2**31, 2**64 - 1):
        dropout.__globals__["BLOCK"] = 512
        mask = dropout(x, seed=seed) == 0
        dropout.__globals__["BLOCK"] = 128
        assert torch.equal(dropout(x.half(), seed=seed) == 0, mask)


def test_dropout_follows_manual_seed_and_ignores_dtype_and_block(in_child):
    in_child(dropout_masks)


def ask_for_a_second_derivative(slug):
    import torch

    from triton_katas.spec.tensors import make_arguments

    case = next(
        case for case in spec.load(catalog.find(slug).spec_path).spec.cases if case.grad is not None
    )
    arguments = make_arguments(case, "cpu")
    tracked = [value for value in arguments.values() if getattr(value, "requires_grad", False)]
    result = solution(slug)[slug](**arguments)
    loss = (result[0] if isinstance(result, tuple) else result).sum()
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(loss, tracked, create_graph=True)


@pytest.mark.parametrize("slug", FIRST_ORDER_ONLY)
def test_a_second_derivative_is_refused_and_not_dropped(in_child, slug):
    in_child(ask_for_a_second_derivative, slug)


def accumulate_through_rms_norm():
    import torch

    rms_norm = solution("rms_norm")["rms_norm"]
    x, residual = (torch.randn(2, 3, 8, requires_grad=True) for _ in range(2))
    for _ in range(2):
        rms_norm(x, (8,), residual=residual)[1].sum().backward()
    assert torch.equal(x.grad, torch.full_like(x, 2))
    assert torch.equal(residual.grad, x.grad)


def test_rms_norm_gives_its_input_and_residual_a_gradient_each(in_child):
    in_child(accumulate_through_rms_norm)


def step_with_an_optimizers_state():
    import torch

    adamw = solution("adamw")["adamw"]
    expected = torch.randn(5)
    expected.grad = torch.randn(5)
    optimizer = torch.optim.AdamW([expected], lr=torch.tensor(0.1))
    optimizer.step()
    param, state = expected.clone(), {k: v.clone() for k, v in optimizer.state[expected].items()}
    optimizer.step()
    state["step"] += 1
    adamw(param, expected.grad, **state, lr=torch.tensor(0.1))
    torch.testing.assert_close(param, expected)
    with pytest.raises(RuntimeError, match="no_grad"):
        adamw(param, expected.grad.requires_grad_(), **state)


def test_adamw_takes_the_state_of_torch_optim_and_refuses_a_tracked_gradient(in_child):
    in_child(step_with_an_optimizers_state)
