"""What holds for every solution as a file that people copy."""

import ast
import collections
import os
import runpy
import shutil
import sys

import pytest

from triton_katas import catalog, runner
from triton_katas.submission.file import Submission
from triton_katas.submission.starter import starter

every_problem = pytest.mark.parametrize("problem", catalog.problems(), ids=lambda p: p.slug)
SCALAR_MASKS = ("kv_cache_append", "fast_cross_entropy", "fast_adamw")  # the debugging guide's list


def run_alone(path, slug):
    """Run the file with Triton as it was installed, and with our package out of reach."""
    import triton

    faulty = ("3.6.", "3.9.0") if slug in SCALAR_MASKS else "3.6."
    if triton.knobs.runtime.interpret and triton.__version__.startswith(faulty):
        return "unsupported"
    sys.modules["triton_katas"] = None
    os.chdir(path.parent)
    runpy.run_path(path.name, run_name="__main__")
    return "ran"


@every_problem
@pytest.mark.parametrize("mode", ["interpreter", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_copied_alone_it_prints_true(problem, mode, tmp_path):
    path = tmp_path / "solution.py"
    shutil.copy(problem.solution_path, path)
    printed = []
    child = runner.Child(mode, limits=runner.PATIENT, on_output=printed.append)
    if child.call(run_alone, path, problem.slug) == "unsupported":
        pytest.skip("this Triton's own interpreter cannot run the file")
    assert "".join(printed) == "True\n"


@every_problem
def test_it_is_licensed_and_imports_only_torch_triton_and_the_standard_library(problem):
    assert problem.solution().startswith("# SPDX-License-Identifier: MIT")
    imported = set()
    for node in ast.walk(ast.parse(problem.solution())):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    packages = {name.partition(".")[0] for name in imported}
    assert packages - sys.stdlib_module_names == {"torch", "triton"}


def import_and_list_work(path):
    """Import the file where no kernel can launch, and return the torch functions it called."""
    import torch

    calls = []

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            calls.append(str(function))
            return function(*args, **(kwargs or {}))

    with Spy():
        names = runpy.run_path(str(path))
    return calls, set(names)


@every_problem
def test_importing_it_does_no_work(problem, in_child):
    calls, names = in_child(import_and_list_work, problem.solution_path, mode="compiler")
    assert calls == []
    assert {problem.kernel, problem.slug, "run"} <= names


@pytest.mark.parametrize(
    ("name", "options"),
    [("opaque", False), ("launch", False), ("launch", True)],
    ids=["opaque", "launch", "launch with descriptors and options"],
)
def test_what_the_drop_ins_share_is_the_same_text_in_each(name, options):
    texts = collections.defaultdict(list)
    for problem in catalog.drop_ins():
        function = Submission(problem.solution(), "").functions.get(name)
        if function and bool(function.args.kwarg) == options:
            texts[ast.get_source_segment(problem.solution(), function)].append(problem.slug)
    assert len(texts) == 1, list(texts.values())


@pytest.mark.parametrize("problem", catalog.exercises(), ids=lambda p: p.slug)
def test_its_starter_keeps_the_signatures_and_gives_nothing_away(problem):
    def signatures(source):
        functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
        return [(function.name, ast.unparse(function.args)) for function in functions]

    text = starter(problem.solution())
    assert signatures(text) == signatures(problem.solution())
    given = ("launch", "hopper_product")  # the second launches a Gluon kernel, which is given too
    own = ast.Module([n for n in ast.parse(text).body if getattr(n, "name", "") not in given], [])
    calls = {ast.unparse(n.func) for n in ast.walk(own) if isinstance(n, ast.Call)}
    assert not calls & {"tl.load", "tl.store", "tl.program_id", "torch.allclose", "launch"}
    assert not any(call.endswith("]") for call in calls), "a launch is left"


def test_a_gluon_kernel_and_its_launch_stay_in_the_starter():
    given = "@gluon.jit\ndef a_kernel(x):\n    work(x)\n\n\ndef a(x):\n    a_kernel[(1,)](x)\n"
    assert starter(given) == given
    assert starter(given.replace("gluon", "triton")).count("TODO") == 2
