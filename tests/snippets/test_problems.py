"""Every problem, judged by the one grader. `-k SLUG` selects a problem's tests."""

import pytest

from triton_katas import catalog, grader, spec
from triton_katas.submission.starter import starter

PROBLEMS = {problem.slug: problem for problem in catalog.problems()}
MISTAKES = {slug: spec.load(problem.spec_path).mistakes for slug, problem in PROBLEMS.items()}
PATIENCE = 900  # seconds: a busy machine must not turn a verdict into a time-out

each_problem = pytest.mark.parametrize(
    "problem",
    [
        pytest.param(problem, id=slug, marks=pytest.mark.long(problem.solution().count("\n")))
        for slug, problem in PROBLEMS.items()
    ],
)


def judged(source, problem, **settings):
    verdict = grader.check_source(source, problem, grader.Settings(PATIENCE, gpu=False, **settings))
    shown = "\n".join(finding.render(source, problem.slug) for finding in verdict.findings)
    return verdict, shown or "no finding"


@each_problem
def test_the_solution_passes_with_no_finding(problem):
    """This also compiles it offline: `run()`, each dtype, and every path that a case names."""
    verdict, shown = judged(problem.solution(), problem, cost=False)  # test_cost.py counts each
    assert not verdict.findings, shown
    assert verdict.output == "True\n"


@pytest.mark.parametrize("problem", catalog.exercises(), ids=lambda problem: problem.slug)
def test_the_starter_fails_and_says_what_to_write(problem):
    source = starter(problem.solution())
    verdict, shown = judged(source, problem)
    assert grader.identify(source) == problem
    assert verdict.status == 1
    assert {finding.code for finding in verdict.findings} == {"not-implemented"}, shown
    assert f"`{problem.kernel}` is still to write" in shown


@each_problem
def test_the_solution_tells_its_problem(problem):
    assert grader.identify(problem.solution()) == problem


@each_problem
def test_there_are_at_least_three_mistakes(problem):
    assert len({mistake.name for mistake in MISTAKES[problem.slug]}) >= 3


@pytest.mark.parametrize(
    ("slug", "mistake"),
    [
        pytest.param(slug, mistake, id=f"{slug}-{number}")
        for slug, mistakes in MISTAKES.items()
        for number, mistake in enumerate(mistakes, 1)
    ],
)
def test_the_mistake_is_rejected_for_its_reason(slug, mistake):
    problem = PROBLEMS[slug]
    source = mistake.apply(problem.solution())
    verdict, shown = judged(source, problem, explain=bool(mistake.says), run_first=False)
    assert [error.code for error in verdict.errors][:1] == [mistake.code], (
        f"{mistake.name}: {shown}"
    )
    assert mistake.says in verdict.errors[0].message, f"{mistake.name}: {shown}"


@pytest.mark.gpu
@each_problem
def test_the_solution_passes_every_case_on_the_gpu(problem):
    _, results = grader.verify(problem)
    assert len(results) > len(spec.load(problem.spec_path).spec.cases)
    assert not [result for result in results if not result.passed]
