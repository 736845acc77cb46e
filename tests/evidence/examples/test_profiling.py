"""The profiling guide: its scripts share one kernel, and the compiler says what the prose does."""

import ast
import re
import runpy

import pytest

from triton_katas.evidence.examples import endings, scripts

RUNS = {
    name.removeprefix("profiling/"): scripts.read(name)[0]
    for name in scripts.names()
    if name.startswith("profiling/")
}


def definitions(run):
    functions = (x for x in ast.parse(run.code).body if isinstance(x, ast.FunctionDef))
    return {function.name: ast.dump(function) for function in functions}


@pytest.mark.parametrize("name", sorted(set(RUNS) - {"kernel"}))
def test_each_script_has_the_kernel_that_the_page_shows(name):
    shown, own = definitions(RUNS["kernel"]), definitions(RUNS[name])
    assert own["norm_kernel"] == shown["norm_kernel"]
    assert name == "compiled" or own["norm"] == shown["norm"]


def error_of_the_mended_kernel(path):
    import torch

    from triton_katas import interpreter

    interpreter.pretend_cuda()
    with interpreter.watch(keep=False):
        x = torch.randn(2, 512, 4, 8, device="cuda")
        y = runpy.run_path(path)["norm"](x, pixels=16)
    expected = torch.nn.functional.rms_norm(x.movedim(1, -1), [512], eps=1e-6).movedim(-1, 1)
    return (y - expected).abs().max().item()


def test_the_mended_kernel_is_right(in_child):
    assert in_child(error_of_the_mended_kernel, str(RUNS["kernel"].example.path)) < 1e-5


def test_the_compiler_says_what_the_prose_reads_from_it():
    narrow, mended, wide = endings.run_one(RUNS["compiled"], gpu=False).output.strip().split("\n\n")
    assert "threadsPerWarp = [32, 1]" in narrow
    assert "× ld.global.b32" in narrow
    layout = "sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]"
    assert layout in mended
    assert "16 × ld.global.v4.b32" in mended
    assert "64 × ld.global.v4.b32" in wide
    spills = [int(re.search(r"STACK:(\d+)", text)[1]) > 0 for text in (narrow, mended, wide)]
    assert spills == [False, False, True]
