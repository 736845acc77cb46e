"""What the specs cannot show: that launchers read their arguments as torch does."""

import runpy

import pytest

from triton_katas import catalog


def solution(slug):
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


@pytest.mark.parametrize(
    ("slug", "name"),
    [
        ("argmax", "argmax"),
        ("softmax", "softmax"),
        ("online_softmax", "softmax"),
        ("cumsum", "cumsum"),
    ],
)
def test_dim_means_what_it_does_in_torch(in_child, slug, name):
    in_child(compare_every_axis, slug, name)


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
