"""A fingerprint follows what a run used, and nothing else."""

import ast
import functools
import json
import sys
from pathlib import Path

import pytest

from triton_katas import catalog
from triton_katas.records import fingerprints
from triton_katas.records.reach import PACKAGE, Reach

# Syntax that Python versions parse differently: f-strings, defaults, empty fields.
AWKWARD = '''
"""A docstring."""
class A(dict):
    def f(self, x=None, /, *rest, key: int = 0x10, **more):
        match x:
            case [1, *_] | {"k": None}: return u"é" "\\N{SNOWMAN}"
        return f"a{x!r:>{key}}" "b" f"{x=}{{}}{rest[0]:.{key}f}", lambda: x[1:, ::2], {**more}
'''

EVERY_FINGERPRINT = """
import gc, json
gc.disable()  # the syntax trees all stay, and walking them would take a third of the time
from triton_katas import catalog
from triton_katas.records.fingerprints import of_cases, of_timings
print(json.dumps([{p.slug: of(p) for p in catalog.problems()} for of in (of_cases, of_timings)]))
"""
ALL = {problem.slug for problem in catalog.problems()}
NONE = set()


def users_of(words):
    return {
        problem.slug for problem in catalog.problems() if words in problem.spec_path.read_text()
    }


@functools.cache
def here():
    kinds = (fingerprints.of_cases, fingerprints.of_timings)
    return [{problem.slug: of(problem) for problem in catalog.problems()} for of in kinds]


def outdated(checkout):
    """Return the problems whose cases, and whose timings, differ from this repository's."""
    theirs = json.loads(checkout.python(EVERY_FINGERPRINT))
    return tuple(
        {slug for slug in ours if ours[slug] != found[slug]}
        for ours, found in zip(here(), theirs, strict=True)
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "cases", "timings"),
    [
        ("spec/inputs.py", "rng.normal(mean, scale,", "rng.normal(mean, 3e4 * scale,", ALL, ALL),
        ("spec/demands.py", "gpu_only: bool = False", "gpu_only: bool = True", ALL, None),
        ("spec/demands.py", "strides: bool = False", "strides: bool = True", ALL, NONE),
        ("spec/tensors.py", "[zlib.crc32(seed.encode()),", "[0,", ALL, NONE),
        ("spec/tensors.py", "return dense, 1", "return dense, 0", ALL, ALL),
        ("spec/tolerances.py", "~(ratios <= 1)", "~(ratios <= 2)", ALL, NONE),
        ("spec/tolerances.py", '"float32": (24,', '"float32": (23,', ALL, None),
        ("families/gemv.py", "(5, 37)", "(5, 38)", users_of("gemv.cases("), NONE),
        ("families/rows.py", "self.one((45,)),", "self.one((46,)),", None, NONE),
        ("families/common.py", '"bfloat16": 2', '"bfloat16": 4', NONE, None),
        ("bench/timing.py", "_FLUSH_TIMES_L2 = 4", "_FLUSH_TIMES_L2 = 0", NONE, ALL),
        ("bench/ceilings.py", "torch.ones(()", "torch.zeros(()", NONE, users_of("float8.")),
        ("snippets/iota/spec.py", "(28, 24, 20)", "(28, 24)", NONE, {"iota"}),
        ("snippets/iota/spec.py", "SIZES = (1, 2,", "SIZES = (1, 3,", {"iota"}, NONE),
        ("snippets/iota/solution.py", "offs < n", "offs <= n", {"iota"}, {"iota"}),
    ],
)
def test_an_edit_outdates_what_used_it(checkout, name, old, new, cases, timings):
    """`None` stands for some problems, whichever they are."""
    assert outdated(checkout) == (NONE, NONE)  # which also gives it fingerprints to remember
    checkout.edit(name, old, new)
    for found, expected in zip(outdated(checkout), (cases, timings), strict=True):
        assert found if expected is None else found == expected


def test_moving_tidying_and_adding_what_nobody_uses_outdate_nothing(checkout):
    for edit in [
        ("families/common.py", '"int8": 1,', '"int8": 1, "float64": 8, "float8_e5m2": 1,'),
        ("families/common.py", "def nbytes(", "def unused(): ...\ndef nbytes("),
        ("families/common.py", "_describe", "_spelled"),
        ("families/rows.py", "    def small(", "    def unused(self): ...\n    def small("),
        (
            "spec/tolerances.py",
            '    "float16": (11',
            '    "float8_e5m2": (3, 2.0**-16),\n    "float16": (11',
        ),
        ("spec/tensors.py", "drawn", "numbers"),
        ("spec/tensors.py", "import math\n", "import math as maths\n"),
        ("spec/tensors.py", "math.", "maths."),
        ("spec/tensors.py", "-> list[int]:", "-> object:"),
        ("spec/tensors.py", "has 32-bit addresses", "is too small"),
        (
            "spec/tensors.py",
            "def _dense(",
            "from triton_katas.spec.moved import _dense\ndef _left(",
        ),
        ("grader/cases.py", "It returns without one.", "It does not."),
        ("snippets/iota/spec.py", "Every element must be exact", "Each must be exact"),
        ("snippets/iota/spec.py", "trace=case(21)", "trace=case(22)"),
        ("snippets/iota/spec.py", '"race",', '"crash",'),
    ]:
        checkout.edit(*edit)
    dense = (PACKAGE / "spec/tensors.py").read_text().partition("def _dense(")[2].split("\n\n")[0]
    (checkout.package / "spec/moved.py").write_text(f"import math\ndef _dense({dense}")
    (checkout.package / "grader/causes").rename(checkout.package / "grader/reasons")
    assert outdated(checkout) == (NONE, NONE)


@pytest.mark.parametrize(
    "code",
    [
        "def f(): return [X for X in range(3)], X\nROOT = f",
        "ROOT = [X for X in range(X)]",
        "ROOT = lambda X=X: X",
        "def f():\n    def g(X): ...\n    return X\nROOT = f",
        "ROOT = []\nROOT.append(X)",
        "ROOT = []\nfor _ in range(2):\n    ROOT += [X]",
        "if True:\n    ROOT = X",
        "ROOT, OTHER = X, 0",
        "T = {'a': 0, 'b': X}\nROOT = T['b']",
        "T = {'a': 0, 'b': X}\nROOT = T['a'], list(T.values())",
        "T = {'a1': 0, 'b1': X}\nROOT = T[f'b{1}']",
        "class C:\n    def a(self): return self.b()\n    def b(self): return X\nROOT = C().a",
        "class C(dict):\n    def get(self): return X\nROOT = C",
        "class C:\n    def __len__(self): return X\nROOT = C",
    ],
)
def test_a_use_is_found_however_it_is_spelled(tmp_path, code):
    digests = set()
    for value in (1, 2):
        (path := tmp_path / "spec.py").write_text(f"X = {value}\n{code}")
        digests.add(Reach().add(path, "ROOT").digest())
    assert len(digests) == 2


@pytest.mark.parametrize(
    "code",
    [
        "import triton_katas.families.gemv\nROOT = triton_katas.families.gemv.SHAPES",
        "from triton_katas.families import gemv as g\nROOT = getattr(g, 'SHA' + 'PES')",
        "from triton_katas.families.gemv import *\nROOT = SHAPES",
        "def ROOT():\n    from triton_katas.families.gemv import SHAPES\n    return SHAPES",
    ],
)
def test_an_import_is_followed_however_it_is_spelled(tmp_path, code):
    (path := tmp_path / "spec.py").write_text(code)
    reached = Reach().add(path, "ROOT").reached
    assert any(ast.unparse(node).startswith("SHAPES =") for _, node in reached)


def functions_that_ran(problem):
    """Build every case's tensors and reference, and return each function of ours that ran."""
    from triton_katas import interpreter
    from triton_katas.grader import cases, jobs
    from triton_katas.submission.file import Submission

    interpreter.pretend_cuda()
    session = jobs.open_session(Submission(problem.solution(), "<file>"), problem, "sm_90")
    session.submission.load()
    small = [case for case in session.task.spec.cases if not case.gpu_only]
    kinds = {
        (c.grad is None, c.raises, c.verify, c.call, c.slices, *c.layouts): c for c in small[::-1]
    }
    ran = set()
    sys.setprofile(lambda frame, event, _: event == "call" and ran.add(frame.f_code))
    for case in kinds.values():
        cases.run_case(session, case)
    sys.setprofile(None)
    return {(Path(code.co_filename), code.co_firstlineno, code.co_name) for code in ran}


@pytest.mark.parametrize("track", catalog.TRACKS)
def test_all_of_a_spec_that_a_real_run_calls_is_in_the_fingerprint(in_child, track):
    problem = next(each for each in catalog.problems() if each.track == track)
    reach = fingerprints.case_reach(problem)
    reach.digest()
    folders = (PACKAGE / "spec", PACKAGE / "families", problem.folder)
    ran = [each for each in in_child(functions_that_ran, problem) if each[0].parent in folders]
    missed = {
        name
        for file, line, name in ran
        if not any(
            path == file and node.lineno - 1 <= line <= node.end_lineno
            for path, node in reach.reached
        )
    }
    assert len(ran) > 8
    assert missed == set()


def test_the_fingerprint_is_the_same_on_every_python(tmp_path):
    path = tmp_path / "awkward.py"
    for text in (AWKWARD, ast.unparse(ast.parse(AWKWARD))):
        path.write_text(text, encoding="utf-8")
        assert fingerprints.of_files([path]).startswith("96b55f754f38ec566fb4262fe6879aa2")
        assert Reach().add(path).digest().startswith("f116bba8c65256b0a02331ec902402e5")
