import json
import subprocess
import sys

import pytest

from triton_katas import catalog
from triton_katas.cli import main
from triton_katas.errors import KatasError
from triton_katas.runner.servers import environment
from triton_katas.terminal import printable

FOUNDING = {
    "iota": "Write Index Kernel",
    "gemv": "Matrix-Vector Product",
    "matmul": "Tiled Matrix Multiplication",
    "matmul_bias": "Matmul with Bias Epilogue",
    "matmul_relu": "Matmul with ReLU Epilogue",
}


def edit_page(problem, old, new):
    page = problem.root / "docs/problems/matmul.md"
    assert old in page.read_text()
    page.write_text(page.read_text().replace(old, new, 1))


def test_list_json_has_the_promised_fields_in_course_order(capsys):
    assert main(["list", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert {tuple(row) for row in rows} == {
        ("slug", "title", "track", "difficulty", "gpu_verified")
    }
    assert [(r["slug"], r["title"]) for r in rows if r["slug"] in FOUNDING] == [*FOUNDING.items()]


def test_listing_imports_nothing_heavy():
    script = (
        "import sys; from triton_katas.cli import main; main(['list']);"
        "print({'torch', 'triton', 'numpy', 'mkdocs'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=environment("gpu"))
    assert output.splitlines()[-1] == b"set()"


def test_a_problem_needs_only_earlier_ones_and_has_a_place_of_its_own():
    problems = catalog.problems()
    slugs = [problem.slug for problem in problems]
    for position, problem in enumerate(problems):
        assert set(problem.needs) <= set(slugs[:position]), problem.slug
        assert set(problem.see) <= set(slugs), problem.slug
        assert len(problem.hints()) >= 3, problem.slug
    assert len({(problem.track, problem.order) for problem in problems}) == len(problems)


def test_an_unknown_slug_suggests_the_nearest():
    with pytest.raises(KatasError, match="Did you mean 'matmul_relu'"):
        catalog.find("matmul-rleu")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("track: Matmul", "track: Matmuls", "`track` must be one of"),
        ("order: 10", "order: first", "`order` must be"),
        ("title: Tiled", "name: Tiled", "`title` must be"),
        ("title: Tiled", "title: [Tiled", "not valid YAML"),
        ("---\n", "", "must start with front matter"),
    ],
)
def test_bad_front_matter_is_named(scratch_problem, old, new, cause):
    edit_page(scratch_problem, old, new)
    with pytest.raises(KatasError, match=f"matmul.md.*{cause}"):
        catalog.problems(scratch_problem.root)


@pytest.mark.parametrize(
    "name", ["docs/problems/matmul.md", "snippets/matmul/solution.py", "snippets/matmul/spec.py"]
)
def test_a_missing_file_is_named(scratch_problem, name):
    (scratch_problem.root / name).unlink()
    with pytest.raises(KatasError, match=f"has no {name}"):
        catalog.problems(scratch_problem.root)


def test_a_heading_inside_a_fence_starts_no_section(scratch_problem):
    edit_page(scratch_problem, "## Statement\n", "## Statement\n```\n## comment\n```\n")
    sections = catalog.find("matmul", scratch_problem.root).sections()
    assert list(sections) == list(scratch_problem.sections())
    assert sections["Statement"].startswith("```\n## comment")


def test_control_characters_are_spelled_out():
    assert printable("a\x1b[2Jb\r\n\tc\u202e é") == "a\\x1b[2Jb\n\tc\\u202e é"
