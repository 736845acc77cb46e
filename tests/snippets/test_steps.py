"""The steps of "Going faster" leave each lesson right. `-k SLUG` selects a lesson's."""

import pytest

from triton_katas import catalog, grader, spec

SPECS = {problem.slug: spec.load(problem.spec_path) for problem in catalog.problems()}
each_lesson = pytest.mark.parametrize(
    "problem", [p for p in catalog.problems() if SPECS[p.slug].faster.steps], ids=lambda p: p.slug
)


def runs(sources):
    from triton_katas import interpreter
    from triton_katas.submission.file import Submission

    interpreter.install()
    results = {}
    for number, (name, source) in enumerate(sources.items()):
        file = Submission(source, f"step_{number}.py")
        file.load()
        results[name] = file.module.run()
    return results


@each_lesson
def test_run_is_true_after_each_step(problem, in_child):
    faster = SPECS[problem.slug].faster
    assert len(faster.steps) <= 4
    assert faster.workload in range(len(SPECS[problem.slug].bench.workloads))
    results = in_child(runs, faster.sources(problem.solution()))
    assert list(results.items()) == [(step.name, True) for step in faster.steps]


@each_lesson
def test_the_file_passes_after_the_last_step(problem):
    *_, source = SPECS[problem.slug].faster.sources(problem.solution()).values()
    verdict = grader.check_source(source, problem, grader.Settings(900, gpu=False, cost=False))
    shown = [each.render(source, problem.slug) for each in verdict.findings]
    assert verdict.passed, shown
    # A step may be for a large GPU, and then earns the warning that a small one has no room.
    assert {each.code for each in verdict.findings} <= {"shared-memory"}, shown
