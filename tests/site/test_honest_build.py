"""Every way in which a build could lie fails under plain `mkdocs build`."""

import re

import pytest

from triton_katas import runner

SOLUTION = "snippets/iota/solution.py"
IMPATIENT = """
import functools
from triton_katas.runner import Limits
from triton_katas.evidence import snippet_runs
snippet_runs.run_snippet = functools.partial(snippet_runs.run_snippet, limits=Limits(seconds=2))
"""


def assert_fails(result, *words):
    assert result.returncode != 0
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize(
    ("first_line_of_run", "cause"),
    [
        ("return False", "returned False"),
        ("raise ValueError('no luck')", "no luck"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("import time; time.sleep(600)", "2 s"),
        ("print(True); raise SystemExit(0)", "exited early"),
    ],
    ids=["False", "raises", "crashes", "hangs", "exits"],
)
def test_a_snippet_that_does_not_return_true(project, first_line_of_run, cause):
    path = project.root / SOLUTION
    path.write_text(
        re.sub(r"(?m)^(def run\(.*\n)", rf"\1    {first_line_of_run}\n", path.read_text())
    )
    if "sleep" in first_line_of_run:
        project.append("overrides/hooks.py", IMPATIENT)
    assert_fails(project.build("--quiet"), "iota", cause)


def test_a_snippet_that_prints_true_without_running(project):
    project.end_with("print(True)")
    assert_fails(project.build(), "iota", "never called run()")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('  - markdown-exec:\n      ansi: "off"\n      languages: [python]\n', ""),
        ("hooks:", "exclude_docs: problems/iota.md\nhooks:"),
    ],
    ids=["no markdown-exec", "page excluded"],
)
def test_a_snippet_that_its_page_never_runs(project, old, new):
    (project.root / "docs/problems/index.md").write_text("# Problems\n")
    project.edit("mkdocs.yml", old, new)
    assert_fails(project.build(), "iota", "never run")


@pytest.mark.parametrize(
    ("fence", "code", "cause"),
    [
        ('python exec="on"', "1 / 0", "ZeroDivisionError"),
        ('python exec="on"', "raise SystemExit(0)", "SystemExit"),
        ('python exec="on', "print(1)", "malformed option"),
        ('python exce="on"', "x = 1\n\nprint(x)", "malformed option"),
    ],
)
def test_an_executed_block_that_fails_on_any_page(project, fence, code, cause):
    project.append("docs/index.md", f"\n```{fence}\n{code}\n```\n")
    assert_fails(project.build("--quiet", KATAS_ONLY="index"), "docs/index.md", cause)


def test_require_gpu_does_not_fall_back(project):
    assert_fails(project.build(KATAS_REQUIRE_GPU="1", TRITON_INTERPRET="1"), "no GPU")


def test_require_gpu_leaves_no_page_out(project):
    assert_fails(project.build(KATAS_REQUIRE_GPU="1", KATAS_ONLY="iota"), "unset KATAS_ONLY")


@pytest.mark.long(300)
@pytest.mark.gpu_if_any
def test_every_build_runs_the_snippet_and_says_where(project):
    project.end_with("print('<b>token', __import__('uuid').uuid4().hex); print(run())")
    tokens = set()
    for options in ((), ("--dirty",)):
        result = project.build(*options)
        assert result.returncode == 0, result.stderr
        tokens.add(re.search(r"<samp>&lt;b&gt;token (\w+)\nTrue</samp>", project.page())[1])
    assert len(tokens) == 2
    page = project.page()
    said = ">Ran on " in page, ">Interpreter, no GPU<" in page
    assert said == (runner.gpu_available(), not runner.gpu_available())
    assert re.search(r"torch 2\.\d+.*, Triton 3\.\d.*<dd>\d{4}-\d\d-\d\d</dd>", page)
    assert "No GPU record" in page
    assert '<a href="iota/">Write' in (project.root / "site/problems/index.html").read_text()
    downloaded = project.root / "site/problems/iota/solution.py"
    assert downloaded.read_bytes() == (project.root / SOLUTION).read_bytes()


@pytest.mark.long(300)
@pytest.mark.gpu
def test_require_gpu_shows_the_gpu(project):
    result = project.build(KATAS_REQUIRE_GPU="1")
    assert result.returncode == 0, result.stderr
    assert "<samp>True</samp>" in project.page()
    assert "CPU interpreter" not in project.page()
