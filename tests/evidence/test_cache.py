from concurrent.futures import ThreadPoolExecutor

import pytest

from triton_katas import catalog
from triton_katas.evidence import cache
from triton_katas.records import memo

CALLS = []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(memo.FOLDER_VARIABLE, str(tmp_path / "cache"))
    CALLS.clear()
    return tmp_path / "cache"


def echo(*values):
    CALLS.append(values)
    return values


def inverse(number):
    return 1 / number


def test_a_result_is_kept_by_its_arguments():
    assert [cache.cached(echo, "a", 1) for _ in range(2)] == [["a", 1]] * 2
    assert cache.cached(echo, "a1") == ["a1"]
    assert (cache.cached(echo, 4), cache.cached(inverse, 4), len(CALLS)) == ([4], 0.25, 3)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b"\xff" + b])
def test_a_damaged_entry_is_computed_again(folder, damage):
    cache.cached(echo, 1234)
    (entry,) = folder.glob("echo/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cache.cached(echo, 1234) for _ in range(2)] == [[1234]] * 2
    assert len(CALLS) == 2


def test_a_failure_is_not_kept(folder):
    with pytest.raises(ZeroDivisionError):
        cache.cached(inverse, 0)
    assert not folder.exists()


def test_writers_may_race(folder):
    value = list(range(20_000))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: cache.cached(echo, value), range(16)))
    assert results == [[value]] * 16
    assert len(list(folder.glob("echo/*"))) == 1


def test_a_folder_that_cannot_be_written_does_not_fail(folder):
    folder.write_text("a file in the way")
    assert cache.cached(echo, 1) == [1]


def test_an_installed_package_uses_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.delenv(memo.FOLDER_VARIABLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(catalog, "root", lambda: memo.PACKAGE / "_content")
    assert memo.folder() == tmp_path / "triton-katas"


def edit_while_running(problem):
    problem.solution_path.write_text(problem.solution() + "# edited\n")


def test_a_result_whose_input_changed_meanwhile_is_not_kept(folder, scratch_problem):
    cache.cached(edit_while_running, scratch_problem)
    assert not folder.exists()


# Prints whether the grader had to run for a pitfall, and whether the kept findings are outdated.
PITFALL = """
from triton_katas import catalog, grader, runner, spec
from triton_katas.evidence import mistake_findings
problem, ran = catalog.find("gemv"), []
mistake = spec.load(problem.spec_path).mistakes[0]
found = grader.Verdict("gemv", "", [grader.Finding(mistake.code, mistake.says)])
grader.check_source = lambda *_: ran.append(True) or found
runner.Child.call = lambda *_: type("Where", (), {"triton": "3"})
outdated = mistake_findings.stored(problem) is None
mistake_findings.refresh(problem)
print(bool(ran), outdated)
"""


def test_a_pitfall_follows_all_the_code_behind_it_and_no_other(checkout):
    with (checkout.root / "snippets/gemv/spec.py").open("a") as spec:
        spec.write("MISTAKES = MISTAKES[:1]\n")
    assert [checkout.python(PITFALL) for _ in range(2)] == ["True True\n", "False False\n"]
    for name, old, new, again in [
        ("grader/further_reading.py", "#races", "#race", True),
        ("interpreter/operations/memory.py", "loads from", "reads from", True),
        ("spec/inputs.py", "rng.normal(mean, scale,", "rng.normal(mean, 3e4 * scale,", True),
        ("families/gemv.py", "(5, 37)", "(5, 38)", True),
        ("snippets/gemv/solution.py", "import torch\n", "\nimport torch\n", True),
        ("families/attention.py", "def output(", "def _unused(): ...\ndef output(", False),
        ("site/pitfalls.py", "Fooled", "Misled", False),
    ]:
        checkout.edit(name, old, new)
        assert checkout.python(PITFALL) == f"{again} {again}\n", name
