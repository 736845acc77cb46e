import ast
import json

import pytest

from triton_katas import records
from triton_katas.errors import KatasError
from triton_katas.fingerprint import fingerprint, of_files

PASSED = records.CaseResult("small", True, error_ratio=0.123456)
FAILED = records.CaseResult("large", False, "wrong values", float("inf"))

# Syntax that Python versions parse differently: f-strings, defaults, empty fields.
AWKWARD = '''
"""A docstring."""
class A(dict):
    def f(self, x=None, /, *rest, key: int = 0x10, **more):
        match x:
            case [1, *_] | {"k": None}: return u"é" "\\N{SNOWMAN}"
        return f"a{x!r:>{key}}" "b" f"{x=}{{}}{rest[0]:.{key}f}", lambda: x[1:, ::2], {**more}
'''


def save(problem, results):
    stamp = {"gpu": "Mock GPU (test)", "torch": "2", "triton": "3", "date": "2000-01-01"}
    return records.save(problem, **stamp, fingerprint=fingerprint(problem), results=results)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_saved_record_reads_back(scratch_problem):
    path = save(scratch_problem, [PASSED])
    assert path == scratch_problem.folder / "records/mock-gpu-test.json"
    assert json.loads(path.read_text())["format_version"] == 1
    [record] = records.load(scratch_problem)
    assert record.results == [records.CaseResult("small", True, "", 0.123)]
    assert records.gpu_verified(scratch_problem)


@pytest.mark.parametrize("results", [None, [], [PASSED, FAILED]])
def test_no_record_no_cases_or_a_failed_case_is_not_verified(scratch_problem, results):
    if results is not None:
        save(scratch_problem, results)
    assert not records.gpu_verified(scratch_problem)


@pytest.mark.parametrize(
    ("name", "old", "new", "current"),
    [
        ("solution.py", "# Without", "# Lacking", True),
        ("solution.py", "Compute one", "Work out one", True),
        ("solution.py", "\n", "\r\n", True),
        ("solution.py", '"ieee")', "\n'ieee',\n)", True),
        ("spec.py", "Dropping the accumulator", "Losing the sum", True),
        ("solution.py", '"ieee")', '"tf32")', False),
        ("solution.py", "other=0.0", "other=0", False),
        ("solution.py", "atol=5e-7", "atol=5e-3", False),
        ("solution.py", "    c_ptrs =", "        c_ptrs =", False),
        ("spec.py", "*matmul.cases(), ", "", False),
    ],
)
def test_only_a_change_of_meaning_outdates_a_record(scratch_problem, name, old, new, current):
    save(scratch_problem, [PASSED])
    edit(scratch_problem.folder / name, old, new)
    assert records.gpu_verified(scratch_problem) is current


def test_shared_cases_and_tolerances_are_fingerprinted(scratch_problem, monkeypatch):
    before = fingerprint(scratch_problem)
    read_bytes = type(scratch_problem.folder).read_bytes
    for shared in ("families/matmul.py", "spec/tolerances.py"):
        monkeypatch.setattr(
            type(scratch_problem.folder),
            "read_bytes",
            lambda path, shared=shared: read_bytes(path) + b"\nx = 1" * path.match(shared),
        )
        assert fingerprint(scratch_problem) != before


def test_the_fingerprint_is_the_same_on_every_python(tmp_path):
    path = tmp_path / "awkward.py"
    for text in (AWKWARD, ast.unparse(ast.parse(AWKWARD))):
        path.write_text(text, encoding="utf-8")
        assert of_files([path]).startswith("96b55f754f38ec566fb4262fe6879aa2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not a valid record"),
        ("[]", "not a valid record"),
        ('{"format_version": 2}', "upgrade"),
    ],
)
def test_an_unreadable_record_is_named(scratch_problem, text, cause):
    save(scratch_problem, [PASSED]).write_text(text)
    with pytest.raises(KatasError, match=f"mock-gpu-test.json.*{cause}"):
        records.load(scratch_problem)
