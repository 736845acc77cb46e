"""What the grader cannot see of the tuned products: other GPUs, the rule and `fast_linear`."""

import importlib
import random
import runpy
import sys
from importlib.metadata import version
from unittest import mock

import pytest

from triton_katas import catalog, spec

from .repairs import repair_if_needed

pytestmark = pytest.mark.long(200)

needs_gluon = pytest.mark.skipif(
    not version("triton").startswith(("3.6.", "3.7.")), reason="no Gluon path in this Triton"
)
POINTER_KERNELS = {"fast_matmul_kernel", "sum_splits_kernel"}
TMA_KERNELS = {"descriptor_kernel", "persistent_kernel", "planes_kernel", "repack_kernel"}
# (M, N, K): large; 20 tiles over a whole wave; unaligned; small; skinny; deep
SHAPES = [
    (4096, 4096, 4096),
    (2432, 2048, 4096),
    (4096, 4099, 768),
    (1024, 1024, 1024),
    (16, 4096, 4096),
    (128, 128, 65536),
    (19, 35, 41),
]


def solution(slug):
    repair_if_needed()
    return runpy.run_path(str(catalog.find(slug).solution_path))


def compile_products(slug, target, shapes, dtypes, full=False, gluon=True):
    """Return what the launcher compiles, when it believes that it is on this target."""
    import torch

    from triton_katas.interpreter.launching.offline import compiling

    with compiling(target, full=full) as reports:
        launcher = solution(slug)[slug]
        if not gluon:
            launcher.__globals__["GLUON"] = False
        for dtype in dtypes:
            like = {"dtype": getattr(torch, dtype), "device": "cuda"}
            for M, N, K in shapes:
                launcher(torch.empty(M, K, **like), torch.empty(K, N, **like))
    return reports


def test_on_an_h100_every_triton_kernel_compiles_and_no_large_tile_spills(in_child):
    reports = in_child(
        compile_products, "fast_matmul", "sm_90", SHAPES, ["bfloat16"], True, False, mode="compiler"
    )
    reports += in_child(
        compile_products, "fast_matmul", "sm_90", SHAPES[:1], ["float32"], True, mode="compiler"
    )
    assert {report.kernel for report in reports} == POINTER_KERNELS | TMA_KERNELS
    assert not [report for report in reports if report.refusal]
    assert not [report for report in reports if report.kernel in TMA_KERNELS and report.spills]


@pytest.mark.parametrize("target", ["sm_75", "sm_86", "sm_120", "gfx942"])
def test_other_gpus_get_the_plain_kernel_within_64_kb(in_child, target):
    shapes, dtypes = [SHAPES[0], *SHAPES[4:6]], ["float16", "float32"]
    reports = in_child(compile_products, "fast_matmul", target, shapes, dtypes, mode="compiler")
    assert {report.kernel for report in reports} == POINTER_KERNELS
    assert not [report for report in reports if report.refusal or report.shared > 64 * 1024]


@pytest.mark.parametrize(
    ("slug", "target"),
    [
        ("fast_matmul", "sm_100"),
        ("matmul_persistent", "sm_100"),
        ("matmul_persistent", "sm_86"),
        ("matmul_persistent", "gfx942"),
    ],
)
def test_the_tile_fits_the_gpu_that_it_is_chosen_for(in_child, slug, target):
    dtypes = ["float16", "float32"]
    shapes = SHAPES if slug == "fast_matmul" else SHAPES[:1]
    reports = in_child(compile_products, slug, target, shapes, dtypes, mode="compiler")
    assert len(reports) >= 2
    assert not [report for report in reports if report.refusal]


def assembler_log():
    """Compile a linear layer's products afresh, and return what ptxas said."""
    import torch
    import triton

    from triton_katas.interpreter.launching.offline import compiling

    triton.knobs.nvidia.dump_ptxas_log = triton.knobs.compilation.always_compile = True
    with compiling("sm_90", full=True), mock.patch("builtins.print") as printed:
        launcher = solution("fast_matmul")["fast_matmul"]
        for size, gluon in ((2048, False), (4096, False), (4096, True)):
            launcher.__globals__["GLUON"] = gluon
            a = torch.empty(size, size, dtype=torch.bfloat16, device="cuda")
            launcher(a, a.T)
    return str(printed.call_args_list)


@needs_gluon
def test_the_assembler_lets_one_dot_overlap_the_next(in_child):
    log = in_child(assembler_log, mode="compiler")
    assert "descriptor_kernel" in log
    assert "persistent_kernel" in log
    assert "hopper_kernel" in log
    assert "serialized" not in log


def test_hundreds_of_batch_sizes_share_a_few_kernels(in_child):
    shapes = [(M, 4096, 1024) for M in [*range(1, 130), *range(130, 9000, 97)]]
    reports = in_child(
        compile_products, "fast_matmul", "sm_90", shapes, ["bfloat16"], mode="compiler"
    )
    assert 1 < len(reports) <= 16


def compile_every_hopper_tile():
    import torch

    from triton_katas.interpreter.launching.offline import compiling

    with compiling("sm_90") as reports:
        launcher = solution("fast_matmul")["fast_matmul"]
        names = launcher.__globals__
        a = torch.empty(1024, 1024, dtype=torch.bfloat16, device="cuda")
        for tile in (tiles := names["HOPPER_TILES"]):
            names["HOPPER_TILES"] = (tile,)
            names["hopper_plan"].cache_clear()
            launcher(a, a.T)
    return len(tiles), reports


@needs_gluon
def test_every_tile_of_the_gluon_kernel_fits(in_child):
    count, reports = in_child(compile_every_hopper_tile, mode="compiler")
    assert [report.kernel for report in reports] == ["hopper_kernel"] * count
    assert not [report for report in reports if report.refusal]


def some_shares():
    shares, rng = solution("fast_matmul")["shares"], random.Random(0)
    sizes = [
        (rng.randint(1, 600), rng.randint(4, 300), rng.choice([7, 114, 132])) for _ in range(999)
    ]
    return [
        (tiles, sms, *share)
        for tiles, steps, sms in sizes
        for share in shares(tiles, steps, 16, rng.uniform(0, 9), sms)
    ]


def test_every_share_gives_each_program_a_job_and_each_step_a_program(in_child):
    """The kernel starts a program's first four loads without looking, and would hang otherwise."""
    found, with_tails = in_child(some_shares), 0
    for tiles, sms, programs, steps, whole, rest, parts, span, _ in found:
        helpers, tail = programs - rest * parts, steps - parts * span
        assert whole + rest == tiles
        assert 0 <= helpers <= programs <= sms
        assert not rest or whole % programs == 0
        assert span >= 4
        assert tail <= 0 or (tail >= 4 and helpers)
        assert programs <= whole or helpers <= (rest if tail > 0 else 0)
        with_tails += tail > 0
    assert 100 < with_tails < len(found) / 2


def splits_by_depth():
    names = solution("fast_matmul")
    sizes = [1, 17, 4096, 2**31 + 5]
    return [
        (K, names["plan"](names[tiles], M, N, K, 132)[1])
        for tiles in ("SINGLE_TILES", "HALF_TILES")
        for M in sizes
        for N in sizes
        for K in [0, *sizes, 2**36]
    ]


def test_every_plan_keeps_its_loop_in_32_bits_and_its_grid_in_bounds(in_child):
    assert all(splits * 2**30 >= K and splits <= 256 for K, splits in in_child(splits_by_depth))


# The shapes of the input, the weight and the bias.
LAYERS = [
    ((5,), (3, 5), (3,)),
    ((5,), (5,), ()),
    ((2, 3, 5), (5,), None),
    ((2, 1, 3, 5), (4, 5), ()),
    ((3, 5), (4, 5), (3, 1)),
    ((2, 0, 5), (4, 5), (4,)),
    ((2, 3, 0), (4, 0), (4,)),
]


def compare_layers():
    import torch

    torch.manual_seed(0)
    fast_linear = solution("fast_matmul")["fast_linear"]
    for shapes in LAYERS:
        args = [torch.randn(shape, requires_grad=True) for shape in shapes if shape is not None]
        ours, theirs = fast_linear(*args), torch.nn.functional.linear(*args)
        torch.testing.assert_close(ours, theirs)
        grad = torch.randn_like(theirs)
        torch.testing.assert_close(*(torch.autograd.grad(y, args, grad) for y in (ours, theirs)))
    x, weight = torch.randn(3, 5), torch.randn(4, 5, requires_grad=True)
    for wrong in ((5,), (2, 3, 4)):
        with pytest.raises(ValueError, match="shape of bias"):
            fast_linear(x, weight, torch.randn(wrong))
    laid_out = torch.autograd.grad(fast_linear(x, weight).sum(), weight)[0].stride()
    kept = fast_linear(x.requires_grad_(), weight.detach()).grad_fn.saved_tensors
    return laid_out, [tensor is not None for tensor in kept]


def test_fast_linear_matches_torch_and_wastes_no_memory_on_a_weight(in_child):
    laid_out, kept = in_child(compare_layers)
    assert laid_out == (5, 1), "autograd would copy the weight's gradient"
    assert kept == [False, True, False], "a frozen weight's layer needs no input kept"


def second_derivatives(slug, shape):
    import torch

    torch.manual_seed(0)
    args = [torch.randn(each, requires_grad=True) for each in ((3, 5), shape)]

    def penalty_gradients(multiply):
        first = torch.autograd.grad(multiply(*args).sin().sum(), args, create_graph=True)
        second = torch.autograd.grad(sum(grad.square().sum() for grad in first), args)
        return torch.cat([grad.flatten() for grad in second]).tolist()

    return penalty_gradients(solution(slug)[slug]), penalty_gradients(torch.matmul)


@pytest.mark.parametrize(("slug", "shape"), [("fast_matmul", (5, 4)), ("fast_gemv", (5,))])
def test_a_gradient_can_be_differentiated_again(in_child, slug, shape):
    ours, theirs = in_child(second_derivatives, slug, shape)
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-4)


def compiled_square():
    import torch

    repair_if_needed()
    sys.path.insert(0, str(catalog.find("fast_matmul").folder))  # Dynamo imports it by name
    fast_matmul = importlib.import_module("solution").fast_matmul
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    square = torch.compile(lambda x: fast_matmul(x, x), fullgraph=True, backend="aot_eager")
    return torch.autograd.grad(square(x).sum(), x)[0].tolist()


def test_a_matrix_times_itself_compiles(in_child):
    assert in_child(compiled_square) == [[7, 11], [9, 13]]


def worst_error_without_tma():
    """Return the largest share of the allowed error, on the spec's large products."""
    import numpy as np

    from triton_katas.spec.tensors import make_arguments, to_host

    launcher = solution("fast_matmul")["fast_matmul"]
    launcher.__globals__["architecture"] = lambda device: 80
    judged = spec.load(catalog.find("fast_matmul").spec_path).spec
    shares = []
    for case in judged.cases:
        if case.launches_on and case.grad is None:
            args = make_arguments(case, "cuda")
            expect, got = judged.reference(**to_host(args)), to_host(launcher(**args))
            finite = np.isfinite(expect.value)
            np.testing.assert_array_equal(got[~finite], expect.value[~finite])
            error = np.abs(got[finite] - expect.value[finite])
            shares.append((error / expect.bound(case.args["a"].dtype)[finite]).max())
    return float(np.max(shares))


@pytest.mark.gpu
def test_the_fallback_is_right_on_large_products(in_child):
    assert in_child(worst_error_without_tma, mode="gpu") <= 1
