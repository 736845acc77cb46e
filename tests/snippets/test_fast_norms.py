"""What the specs and the contract cannot show of `fast_rms_norm` and `fast_layer_norm`."""

import re

import pytest

from triton_katas import catalog

from .repairs import repair_if_needed

pytestmark = pytest.mark.parametrize("slug", ["fast_rms_norm", "fast_layer_norm"])


def load(slug):
    from triton_katas.contract.subject import imported

    repair_if_needed()
    return getattr(imported(catalog.find(slug).solution_path, slug), slug)


def compare_with_torch(slug):
    import torch

    torch.manual_seed(0)
    ours, norm = load(slug), getattr(torch.nn.functional, slug.removeprefix("fast_"))

    def theirs(x, shape, weight, residual):
        return norm(x + residual, shape, weight), x + residual

    def compare(x, residual, used=(0, 1), **tolerance):
        weight, results = torch.randn(x.shape[-1]), []
        for function in (ours, theirs):
            leaves = [t.clone().requires_grad_() for t in (x, residual, weight)]
            outputs = function(leaves[0], weight.shape, leaves[2], residual=leaves[1])
            sum((outputs[i] * outputs[i].detach().sin()).sum() for i in used).backward()
            results.append([*outputs, *(leaf.grad for leaf in leaves)])
            assert not x.numel() or leaves[0].grad.data_ptr() != leaves[1].grad.data_ptr()
        torch.testing.assert_close(*results, equal_nan=True, **tolerance)

    x, residual = torch.randn(2, 3, 20)
    compare(x, residual, used=(0,))
    compare(x, residual, used=(1,))
    compare(x.half(), residual, atol=2e-3, rtol=2e-3)  # a float32 residual stream
    compare(x[:, :0], residual[:, :0])
    x[1, 2] = torch.inf
    compare(x, residual)

    y = ours(x.requires_grad_(), (20,))
    with pytest.raises(RuntimeError, match="second derivative"):
        torch.autograd.grad(y.sum(), x, create_graph=True)


def test_unused_outputs_mixed_dtypes_and_infinities_are_as_in_torch(in_child, slug):
    in_child(compare_with_torch, slug)


def compile_widths(slug):
    import torch

    from triton_katas.interpreter.launching.offline import compiling

    with compiling("sm_90", full=True) as reports:
        function = load(slug)
        for width in (24, 5120):
            like = {"device": "cuda", "dtype": torch.bfloat16, "requires_grad": True}
            x, weight = torch.empty(999, width, **like), torch.empty(width, **like)
            y = function(x, (width,), weight)
            torch.autograd.grad(y, [x, weight], y.detach())
    return [(r.spills, r.code["ptx"]) for r in reports if r.kernel != "shares_kernel"]


def test_a_width_that_is_no_power_of_two_takes_vector_loads_and_does_not_spill(in_child, slug):
    found = in_child(compile_widths, slug, mode="compiler")
    assert [spills for spills, _ in found] == [0] * 4
    assert all(set(re.findall(r"ld\.global\.(v4|b16)", ptx)) == {"v4"} for _, ptx in found)
