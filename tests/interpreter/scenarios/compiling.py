"""Compiling with no GPU."""

import linecache
import os
import tempfile
from pathlib import Path
from unittest import mock

import torch
import triton
import triton.language as tl

from triton_katas.interpreter import TARGETS
from triton_katas.interpreter.launching import offline

PLAIN = 4


@triton.jit
def dot_kernel(x_ptr, n, SIZE: tl.constexpr):
    tile = x_ptr + tl.arange(0, SIZE)[:, None] * n + tl.arange(0, SIZE)[None, :]
    x = tl.load(tile)
    tl.store(tile, tl.dot(x, x))


@triton.jit
def helper(x):
    return x + PLAIN


@triton.jit
def global_kernel(x_ptr):
    tl.store(x_ptr, helper(1))


def compiled(kernel, *args, grid=(1,), targets=("sm_90",), full=False, **options):
    found = []
    for target in targets:
        with offline.compiling(target, full=full) as reports:
            for _ in range(2):  # the repeat must add no report
                kernel[grid](torch.empty(16, dtype=torch.float16, device="cuda"), *args, **options)
        found += reports
    return found


def blamed(report):
    return linecache.getline(__file__, report.refusal.line).strip()


def check_every_target():
    reports = compiled(dot_kernel, 64, 32, targets=[*TARGETS])
    assert [(report.target, report.refusal) for report in reports] == [(t, None) for t in TARGETS]


def check_a_full_compile_agrees_and_says_more():
    targets = ("sm_80", "sm_90", "gfx942")
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.always_compile = True
        quick = compiled(dot_kernel, 64, 64, targets=targets)
    full = compiled(dot_kernel, 64, 64, targets=targets, full=True)
    assert [report.shared for report in quick] == [report.shared for report in full]
    for report, family in zip(full, ("mma.sync", "wgmma", "v_mfma"), strict=True):
        assert report.matrix.startswith(family) and report.registers > 8 and report.spills == 0


def check_an_allocation_is_kept_until_what_decides_it_changes():
    def shared(size=32, dtype=torch.float16, target="sm_90", **options):
        with offline.compiling(target) as reports:
            dot_kernel[(1,)](torch.empty(16, dtype=dtype, device="cuda"), 64, size, **options)
        return reports[0].shared

    with tempfile.TemporaryDirectory() as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        real = shared()
        (entry,) = Path(folder).glob("*/allocation.json")
        entry.write_text("[7, null]")
        assert real > 7 and shared() == 7
        changes = [{"size": 64}, {"dtype": torch.float32}, {"target": "sm_80"}, {"num_warps": 2}]
        assert 7 not in [shared(**change) for change in changes]
        with mock.patch.dict(os.environ, DISABLE_MMA_V3="1"):
            assert shared() != 7
        entry.write_text("[7")
        assert shared() == real


def check_shared_memory_is_judged_by_target():
    big, small = compiled(dot_kernel, 256, 256, targets=("sm_90", "sm_86"), num_warps=8)
    assert (big.refusal, small.refusal.code) == (None, "shared-memory")
    assert small.shared > TARGETS["sm_86"].shared


def check_compile_errors_name_the_line():
    (report,) = compiled(global_kernel)
    assert blamed(report) == "return x + PLAIN"
    assert "Cannot access global variable PLAIN" in report.refusal.message
    (report,) = compiled(dot_kernel, 64, 4)
    assert (report.refusal.code, blamed(report)) == (
        "compile-error",
        "tl.store(tile, tl.dot(x, x))",
    )


def check_the_assemblers_refusal_names_the_line():
    @triton.jit
    def kernel(x_ptr):
        tl.store(x_ptr + 2, 0.0)
        x = tl.load(x_ptr, cache_modifier=".cg", eviction_policy="evict_first")
        tl.store(x_ptr + 1, x)

    assert compiled(kernel)[0].refusal is None
    (report,) = compiled(kernel, full=True)
    assert blamed(report).startswith("x = tl.load")
    assert "'.evict_first' cannot be combined" in report.refusal.message
    assert "\n" not in report.refusal.message


def check_bad_launches():
    for options, words in (({"num_warp": 4}, "num_warp "), ({"num_warps": 3}, "power of 2")):
        (report,) = compiled(dot_kernel, 64, 32, **options)
        assert words in report.refusal.message and blamed(report).startswith("kernel[grid]")
    assert "threads" in compiled(dot_kernel, 64, 32, num_warps=64)[0].refusal.message
    assert compiled(dot_kernel, 64, 32, grid=(1, 65536))[0].refusal.code == "grid-limit"


def check_an_argument_of_one_is_a_constant():
    @triton.jit
    def kernel(x_ptr, n):
        tl.store(x_ptr + n.to(tl.int64), 0)

    assert compiled(kernel, 2)[0].refusal is None
    assert "'to'" in compiled(kernel, 1)[0].refusal.message


def check_every_config_is_compiled():
    tuned = triton.autotune([triton.Config({"SIZE": size}) for size in (16, 32)], [])(dot_kernel)
    found = [(report.constants["SIZE"], report.tuning.index) for report in compiled(tuned, 64)]
    assert found == [("16", 0), ("32", 1)]
