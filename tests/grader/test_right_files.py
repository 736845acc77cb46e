"""Right files that are laid out in a way of their own, and the assembler's last word."""

import json
from pathlib import Path

import pytest

from triton_katas import catalog, grader, runner
from triton_katas.cli.saves import Saves
from triton_katas.submission.identity import identify

SAMPLES = Path(__file__).with_name("samples")
ADVISORY = "The problem does not ask for this"
QUICK = grader.Settings(600, "sm_90", gpu=False, explain=False, run_first=False)
HINTS = 'cache_modifier=".cg", eviction_policy="evict_first"'
VECTOR_ADD = catalog.find("vector_add")


def sample(name):
    return (SAMPLES / f"{name}.py").read_text()


def unexpected(verdict):
    return [finding for finding in verdict.findings if ADVISORY not in finding.message]


@pytest.mark.gpu_if_any
@pytest.mark.parametrize(
    "name",
    [
        "right/adamw__restore_value",
        "right/softmax__custom_op",
        "right/vector_add__assert_with_message",
        "right/vector_add__autotune_novalidate",
        "tricky/vector_add__own_name",
    ],
)
def test_a_sample_passes_with_no_false_warning(name):
    problem = catalog.find(Path(name).name.partition("__")[0])
    verdict = grader.check_source(sample(name), problem, grader.Settings(600, run_first=False))
    assert unexpected(verdict) == []


@pytest.mark.parametrize("slug", ["gemv", "layer_norm"])
def test_kernels_may_have_names_of_their_own(slug):
    problem = catalog.find(slug)
    source = problem.solution().replace("_kernel", "_mine")
    if slug == "gemv":
        source = sample("right/gemv__plain").replace("_kernel", "_mine")
    assert unexpected(grader.check_source(source, problem, QUICK)) == []


def test_the_rules_hold_for_a_kernel_with_its_own_name():
    source = sample("tricky/vector_add__own_name").replace('m["BS"]),)', 'm["BS"]), 1)')
    source = source.replace("(triton.cdiv", "(1, triton.cdiv").replace("id(0)", "id(1)")
    (error,) = grader.check_source(source, VECTOR_ADD, QUICK).errors
    assert (error.code, "1-D grid" in error.message) == ("constraint", True)


@pytest.mark.parametrize(
    "ending", ["", "def run():\n    pass", 'def run():\n    raise NotImplementedError("TODO: run")']
)
def test_right_kernels_and_an_unwritten_run_are_both_told(ending):
    source = VECTOR_ADD.solution().partition("def run(")[0] + ending
    (error,) = grader.check_source(source, settings=QUICK).findings
    assert error.code == ("not-implemented" if ending else "missing-definition")
    assert "run" in error.message
    assert "The kernels are right" in error.message


@pytest.fixture
def split(tmp_path):
    """Return a function that puts the solution's top, up to a marker, in a module of its own."""

    def write(marker, imports, use="vector_add_kernel["):
        top, _, rest = VECTOR_ADD.solution().partition(marker)
        (tmp_path / "my_kernels.py").write_text(top)
        head = top.partition("@triton.jit")[0]
        rest = rest.replace("vector_add_kernel[", use)
        (tmp_path / "main.py").write_text(f"{head}{imports}\n{marker}{rest}")
        return tmp_path / "main.py"

    return write


@pytest.mark.parametrize(
    "layout",
    [
        ("def vector_add(", "from my_kernels import vector_add_kernel"),
        ("def vector_add(", "import my_kernels", "my_kernels.vector_add_kernel["),
        ("def run(", "from my_kernels import vector_add"),
    ],
)
def test_a_kernel_in_an_imported_module_is_found(split, layout):
    path = split(*layout)
    problem = identify(path.read_text(), str(path))
    assert problem == VECTOR_ADD
    assert grader.check_file(path, problem, QUICK).findings == []


@pytest.mark.parametrize(
    ("old", "new", "on_line", "marked"),
    [
        ("x + y", "x - y", "tl.store", None),
        ("x_ptr + offs, ", f"x_ptr + offs, {HINTS}, ", "evict_first", "vector_add_kernel["),
    ],
)
def test_a_line_of_that_module_is_not_taken_for_one_of_the_file(split, old, new, on_line, marked):
    path = split("def vector_add(", "from my_kernels import vector_add_kernel")
    module = path.with_name("my_kernels.py")
    module.write_text(text := module.read_text().replace(old, new))
    (error,) = grader.check_file(path, settings=QUICK).errors
    line = text.partition(on_line)[0].count("\n") + 1
    assert f"line {line} of {module}" in error.message, error
    assert error.line == (marked and path.read_text().partition(marked)[0].count("\n") + 1)


def test_saving_an_imported_module_is_saving_the_file(split):
    path = split("def run(", "from my_kernels import vector_add")
    saves, module, deeper = Saves([path]), *map(path.with_name, ["my_kernels.py", "deeper.py"])
    deeper.write_text("x = 1")
    module.write_text("import deeper")
    assert saves.wait() == [path]
    deeper.write_text("x = 12")
    assert saves.wait() == [path]


@pytest.mark.parametrize("name", ["mine.ipynb", "mine.py"])
def test_a_notebook_is_refused_as_one(tmp_path, name):
    cell = {"cell_type": "code", "source": VECTOR_ADD.solution().splitlines(keepends=True)}
    (tmp_path / name).write_text(json.dumps({"cells": [cell], "nbformat": 4}))
    verdict = grader.check_file(tmp_path / name)
    assert (verdict.status, "notebook" in verdict.findings[0].message) == (2, True)


def with_a_default_device(device):
    source = sample("right/gemv__plain").replace(', device="cuda"', "")
    assert "device" not in source
    return source.replace("@triton.jit", f"torch.set_default_device({device!r})\n@triton.jit")


@pytest.mark.gpu
def test_a_default_device_works_on_a_gpu():
    verdict = grader.check_source(with_a_default_device("cuda"))
    assert (verdict.findings, verdict.ran_on) == ([], runner.gpu().ran_on)


def test_a_default_device_reaches_the_tensors_that_the_grader_spoils():
    source = (
        "import torch\ndef run():\n    with torch.device('meta'):\n"
        "        assert torch.empty(3).is_meta, 'on the default device'\n"
        "    raise ValueError('as it should be')\n"
    )
    source = sample("right/gemv__plain").partition("def run(")[0] + source
    verdict = grader.check_source(source.replace("run()", "run(M=1, K=1)"), settings=QUICK)
    assert "as it should be" in verdict.errors[0].message


def test_what_the_assembler_refuses_fails_on_its_line():
    source = sample("wrong/vector_add__assembler_refuses")
    (error,) = grader.check_source(source, settings=QUICK).errors
    assert error.code == "compile-error"
    assert source.splitlines()[error.line - 1].endswith("# fault")


def test_it_does_so_in_a_large_tile_and_names_the_real_one():
    source = sample("right/matmul__autotuned").replace('"TM": 32', '"TM": 64')
    source = source.replace("total, mask=", f"total, {HINTS}, mask=")
    error = grader.check_source(source, settings=QUICK).errors[0]
    assert (error.code, "TM=64, TN=64" in error.message) == ("compile-error", True)
