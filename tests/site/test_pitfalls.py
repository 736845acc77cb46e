"""The pitfalls of a problem page come from real runs."""

import pytest

from triton_katas import grader, runner
from triton_katas.errors import KatasError
from triton_katas.evidence import mistake_findings
from triton_katas.site import pitfalls


@pytest.fixture
def one_mistake(problem):
    """`matmul` with only its first mistake, the missing mask along K, and an empty cache."""
    with problem.spec_path.open("a") as spec:
        spec.write("MISTAKES = MISTAKES[:1]\n")
    return problem


def test_a_pitfall_shows_the_diff_the_fooled_run_and_the_finding(one_mistake, monkeypatch):
    html = pitfalls.section(one_mistake)
    removed, _, added = html.partition("<del")[2].partition("<ins")
    assert "mask=offs_m[:, None] &lt; M" in removed
    assert "(offs_k[None, :] &lt; K)" in added.partition("</ins>")[0]
    assert "plain <code>run()</code> returned <code>True</code>" in html
    assert "error[out-of-bounds]" in html and "missing tail mask" in html
    monkeypatch.setattr(runner, "Child", None)  # a second build runs nothing
    assert pitfalls.section(one_mistake) == html


def test_kept_findings_spare_the_grader_until_they_are_damaged(one_mistake, monkeypatch, tmp_path):
    mistake_findings.main()
    html = pitfalls.section(one_mistake)
    monkeypatch.setenv("KATAS_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(grader, "check_source", lambda *_: pytest.fail("judged again"))
    assert pitfalls.section(one_mistake) == html and "CPU interpreter of Triton\n3." in html
    mistake_findings.path(one_mistake).write_text("{")
    with pytest.raises(pytest.fail.Exception, match="judged again"):
        pitfalls.section(one_mistake)


def test_a_mistaken_line_does_not_keep_the_comment_of_the_right_one(one_mistake):
    solution = one_mistake.solution().replace("other=0.0)", "other=0.0)  # masked both ways", 1)
    one_mistake.solution_path.write_text(solution)
    line = solution[: solution.index("masked both ways")].count("\n") + 1
    html = pitfalls.section(one_mistake)
    assert f"matmul.py:{line}: error[out-of-bounds]" in html
    assert "masked both ways" not in html


def test_a_mistake_that_the_grader_names_otherwise_fails_the_build(one_mistake):
    with one_mistake.spec_path.open("a") as spec:
        spec.write("object.__setattr__(MISTAKES[0], 'code', 'race')\n")
    with pytest.raises(KatasError, match="should be rejected as race, but the grader says out-of"):
        pitfalls.section(one_mistake)
