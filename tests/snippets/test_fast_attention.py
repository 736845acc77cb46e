"""What the spec and the contract cannot show of `fast_attention` without a GPU."""

import math

import pytest

from triton_katas import catalog


def load():
    """Return the drop-in as a module, running in the interpreter."""
    import torch

    from triton_katas import interpreter
    from triton_katas.contract.subject import imported

    interpreter.install()
    torch.manual_seed(0)
    return imported(catalog.find("fast_attention").solution_path, "fast_attention")


def new(*shape, dtype="float32"):
    import torch

    return torch.randn(shape, dtype=getattr(torch, dtype), requires_grad=True)


def assert_like_torch(function, *inputs, **options):
    """Compare both passes, and the pass with no gradient, with torch's formula in float64."""
    import torch
    from torch.nn import attention, functional

    ours = function(*inputs, **options)
    with attention.sdpa_kernel(attention.SDPBackend.MATH):
        wide = [x.double() if x.is_floating_point() else x for x in inputs]
        theirs = functional.scaled_dot_product_attention(*wide, **options).to(ours.dtype)
    with torch.no_grad():
        plain = function(*inputs, **options)
    tracked, grad = [x for x in inputs if x.requires_grad], torch.randn_like(ours)
    got = [plain, ours, *torch.autograd.grad(ours, tracked, grad)]
    expected = [theirs, theirs, *torch.autograd.grad(theirs, tracked, grad)]
    tolerance = 1e-5 if ours.dtype == torch.float32 else 4e-3
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance)


def descriptors_and_shared_work_give_the_same():
    module = load()
    plan = module.plan

    def as_if_large(kernel, *problem):
        return plan(kernel, *problem)._replace(described=True, aligned=True, parts=2)

    module.plan = as_if_large
    q = new(1, 35, 4, 96, dtype="float16").transpose(1, 2)
    k, v = new(1, 1, 96, 70, dtype="float16").mT, new(1, 1, 70, 24, dtype="float16")
    assert_like_torch(module.fast_attention, q, k, v, is_causal=True, enable_gqa=True)


def a_row_of_the_lowest_float_is_an_average():
    import torch

    attend = load().fast_attention
    for S in (5, 37):
        mask = torch.zeros(3, S)
        mask[0], mask[1, ::2] = torch.finfo().min, torch.finfo().min
        assert_like_torch(attend, new(3, 8), new(S, 8), new(S, 8), mask.requires_grad_())


def a_large_bias_for_each_key_does_not_overflow():
    import torch

    bias = 100 + torch.arange(20.0) / 8  # as ALiBi is often written
    inputs = (new(n, 16, dtype="float16") for n in (3, 20, 20))
    assert_like_torch(load().fast_attention, *inputs, bias)


def keys_and_values_are_grouped_and_broadcast_apart():
    attend = load().fast_attention
    assert_like_torch(attend, new(4, 2, 8), new(2, 2, 3, 8), new(1, 3, 5), enable_gqa=True)
    assert_like_torch(attend, new(1, 1, 8), new(2, 3, 8), new(3, 5), new(2, 1, 3), scale=0.0)
    assert_like_torch(attend, new(2, 1, 1, 8), new(1, 1, 3, 8), new(1, 2, 3, 8), new(3))


def each_gradient_comes_alone_even_from_a_wide_head():
    attend, inputs = load().fast_attention, (new(3, 200), new(17, 200), new(17, 1), new(3, 17))
    assert_like_torch(attend, *inputs)
    for wanted in inputs:
        assert_like_torch(attend, *(x if x is wanted else x.detach() for x in inputs))


def a_boolean_mask_may_hide_a_whole_row():
    import torch

    attend, mask = load().fast_attention, torch.rand(2, 1, 1, 3, 40) > 0.5
    mask[..., 1, :] = False
    q, k, v = (new(2, 2, 1, n, 16, dtype="float16") for n in (3, 40, 40))
    assert_like_torch(attend, q, k, v, mask)


def an_infinite_value_stays_infinite():
    attend = load().fast_attention
    for S in (5, 37):
        q, k, v = (new(n, 16, dtype="float16").detach() for n in (4, S, S))
        v[2, 3] = math.inf
        out = attend(q / 4, k, v)
        assert (out[:, 3] == math.inf).all() and out.isfinite().sum() == 4 * 15


def a_model_can_merge_the_heads_with_no_copy():
    import torch

    q, k, v = new(2, 5, 3, 2, 16).permute(2, 0, 3, 1, 4)  # as from one fused projection
    out = load().fast_attention(q, k, v)
    for x in (out, *torch.autograd.grad(out.sum(), (q, k, v))):
        assert x.transpose(1, 2).is_contiguous()


def one_tensor_can_be_all_three_when_compiled():
    import torch

    attend, x = load().fast_attention, new(1, 1, 5, 16)
    compiled = torch.compile(attend, fullgraph=True, backend="aot_eager")
    assert_like_torch(compiled, x, x, x)
    compiled = torch.compile(attend, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_like_torch(compiled, new(2, 5, 16), new(3, 2, 2, 7, 16), new(7, 8), new(2, 2, 5, 7))


def a_second_derivative_is_refused():
    import torch

    x = new(3, 8)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(load().fast_attention(x, x, x).sum(), x, create_graph=True)


@pytest.mark.parametrize(
    "check",
    [
        descriptors_and_shared_work_give_the_same,
        a_row_of_the_lowest_float_is_an_average,
        a_large_bias_for_each_key_does_not_overflow,
        keys_and_values_are_grouped_and_broadcast_apart,
        each_gradient_comes_alone_even_from_a_wide_head,
        a_boolean_mask_may_hide_a_whole_row,
        an_infinite_value_stays_infinite,
        a_model_can_merge_the_heads_with_no_copy,
        one_tensor_can_be_all_three_when_compiled,
        a_second_derivative_is_refused,
    ],
)
def test_fast_attention(check, in_child):
    in_child(check)


def compile_every_build():
    import torch

    from triton_katas.contract.subject import imported
    from triton_katas.interpreter.launching.offline import compiling

    with compiling("sm_90") as reports:
        module = imported(catalog.find("fast_attention").solution_path, "fast_attention")
        table, count = module.HOPPER if module.GLUON else {}, 0
        for makes, widths in table.items():
            for width, builds in zip((64, 128, 256), widths, strict=True):
                x = torch.empty(1, 1, 512, width, dtype=torch.bfloat16, device="cuda")
                outs = dict.fromkeys(["dk", "dv"] if makes == "dk" and width < 256 else [makes], x)
                held, rows = [x] * (1 + (makes in ("dq", "dk"))), torch.empty(3, 512, device="cuda")
                for build in builds:
                    module.HOPPER, count = {makes: [[build]] * 3}, count + 1
                    module.schedule.cache_clear()
                    sizes = (1, 1, 512, 512, 1, width, width)
                    module.hopper_launch(outs, held, [x, x], rows, sizes, True, 0.1)
    return count, reports


@pytest.mark.long(60)
def test_every_build_of_the_gluon_kernel_fits(in_child):
    count, reports = in_child(compile_every_build, mode="compiler")
    if not count:
        pytest.skip("no Gluon path in this Triton")
    assert [report.kernel for report in reports] == ["hopper_kernel"] * count
    assert not [report for report in reports if report.refusal]


def large_calls_agree(D):
    """The contract's usages are too small for the Gluon kernel, so these repeat its clauses."""
    import torch

    from triton_katas.contract.subject import imported

    attend = imported(catalog.find("fast_attention").solution_path, "fast_attention").fast_attention
    like = {"device": "cuda", "dtype": torch.bfloat16}
    *inputs, grad = (torch.randn(3, 1111, H, D, **like).transpose(1, 2) for H in (12, 4, 4, 12))

    def both_passes(function, wanted=(0, 1, 2)):
        args = [x.detach().requires_grad_(i in wanted) for i, x in enumerate(inputs)]
        out = function(*args, is_causal=True, enable_gqa=True)
        return [out.detach(), *torch.autograd.grad(out, [args[i] for i in wanted], grad)]

    expected = both_passes(attend)
    for i in range(3):
        torch.testing.assert_close(both_passes(attend, [i])[1], expected[1 + i])
    runs = [both_passes(attend), both_passes(torch.compile(attend, fullgraph=True, dynamic=True))]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        runs.append(both_passes(attend))
    for _ in range(2):
        for result in runs[-1]:
            result.zero_()
        graph.replay()
    return [all(map(torch.equal, run, expected)) for run in runs]


@pytest.mark.gpu
@pytest.mark.parametrize("D", [64, 128])
def test_large_calls_repeat_to_the_bit_compiled_and_replayed(in_child, D):
    assert in_child(large_calls_agree, D, mode="gpu") == [True] * 3
