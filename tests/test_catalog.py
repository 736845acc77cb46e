import pytest

from triton_katas import catalog
from triton_katas.errors import KatasError


def edit_page(problem, old, new):
    page = problem.root / "docs/problems/matmul.md"
    assert old in page.read_text()
    page.write_text(page.read_text().replace(old, new, 1))


def test_a_problem_needs_only_earlier_ones_and_has_a_place_of_its_own():
    problems = catalog.problems()
    slugs = [problem.slug for problem in problems]
    for position, problem in enumerate(problems):
        assert set(problem.needs) <= set(slugs[:position]), problem.slug
        assert set(problem.see) <= set(slugs), problem.slug
        assert len(problem.hints()) >= 3 or not problem.is_exercise, problem.slug
    lessons = catalog.lessons()
    assert len({(lesson.track, lesson.order) for lesson in lessons}) == len(lessons)


def test_a_drop_in_stands_after_the_course_and_for_lessons_of_it():
    assert catalog.problems() == catalog.lessons() + catalog.drop_ins()
    slugs = {lesson.slug for lesson in catalog.lessons()}
    for problem in catalog.drop_ins():
        assert set(problem.lessons) <= slugs, problem.slug


def test_an_unknown_slug_suggests_the_nearest():
    with pytest.raises(KatasError, match="Did you mean 'matmul_relu'"):
        catalog.find("matmul-rleu")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("track: Matmul", "track: Matmuls", "`track` must be one of"),
        ("track: Matmul", "track: Matmul\nkind: dropin", "`kind` must be one of"),
        ("track: Matmul", "track: Matmul\nkind: drop-in", "must say what it `replaces`"),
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
