"""A spec's steps, from the race through the record to the page."""

import re
from dataclasses import replace

import pytest

from triton_katas import spec
from triton_katas.bench import measurements, text
from triton_katas.bench.results import Report
from triton_katas.errors import KatasError
from triton_katas.evidence import recording
from triton_katas.records.fingerprints import of_cases, of_timings
from triton_katas.site import going_faster, speed

STEPS = """
from triton_katas.spec import Faster, Step

FASTER = Faster(
    [
        Step("Deeper", {'"num_stages": 3': '"num_stages": 5'}, "It waits less."),
        Step("Wrong", {'"num_stages": 5': '"num_stages": 2', "b, acc, in": "b, in"}, "It forgets."),
    ],
    workload=1,
)
"""


def words(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


@pytest.fixture
def lesson(problem):
    problem.spec_path.write_text(problem.spec_path.read_text() + STEPS)
    return problem


@pytest.fixture
def raced(result):
    def make(**steps):
        entries = [replace(entry, role="step") for entry in result(**steps).entries]
        return replace(result(ours=40, eager=20), steps=entries)

    return make


def test_a_lesson_with_no_steps_has_no_section_and_stores_none(problem, result):
    assert going_faster.section(problem) == ""
    assert "steps" not in Report([result(ours=1)]).to_json()["results"][0]


def test_each_edit_is_shown_against_the_step_before_even_with_no_record(lesson):
    first, second = going_faster.section(lesson).split("**2. Wrong.** It forgets.")
    assert "No GPU has a record of these steps" in first
    assert re.findall(r"([-+]) SINGLE.*(\d)}", first) == [("-", "3"), ("+", "5")]
    assert re.findall(r"([-+]) SINGLE.*(\d)}", second) == [("-", "5"), ("+", "2")]


def test_gains_and_losses_come_from_the_record(lesson, store, raced):
    store(raced(Deeper=10, Wrong=20))
    shown = words(going_faster.section(lesson))
    assert "1. Deeper 10.0 µs 4.00× as fast 4.00× as fast" in shown
    assert "2. Wrong 20.0 µs takes 2.00× as long 2.00× as fast" in shown
    assert "utdated" not in shown
    assert "Deeper (step)" in text.render(measurements.stored(lesson)[0])


def test_a_step_is_never_the_fastest_peer(lesson, store, raced, result):
    store(result(ours=40, eager=20))
    without = speed.section(lesson)
    store(raced(Deeper=10))
    assert speed.section(lesson) == without
    assert measurements.stored(lesson)[0].report.results[0].ratio() == 0.5


def test_a_step_that_failed_is_said_and_is_timed_again(lesson, store, raced):
    store(raced(Deeper=10, Wrong=20))
    assert not recording.is_outdated(lesson, "Test GPU")
    store(raced(Deeper="wrong", Wrong=20))
    assert recording.is_outdated(lesson, "Test GPU")
    html = going_faster.section(lesson)
    assert "not timed: it gave a wrong result: &lt;b&gt;why" in html
    assert "2. Wrong 20.0 µs – 2.00× as fast" in words(html)


@pytest.mark.parametrize(
    ("old", "new", "outdates"),
    [
        ('"num_stages": 2', '"num_stages": 1', True),
        ("Deeper", "Later", True),
        ("workload=1", "workload=0", True),
        ("It waits less.", "It waits far less.", False),
    ],
)
def test_editing_a_step_outdates_the_timings_alone(lesson, store, raced, old, new, outdates):
    store(raced(Deeper=10, Wrong=20))
    cases, timings = of_cases(lesson), of_timings(lesson)
    source = lesson.spec_path.read_text()
    lesson.spec_path.write_text(source.replace(STEPS, STEPS.replace(old, new)))
    assert (of_cases(lesson), of_timings(lesson) != timings) == (cases, outdates)
    assert ("Outdated" in going_faster.section(lesson)) == outdates


def test_an_edit_that_does_not_fit_names_its_step():
    with pytest.raises(KatasError, match="the step 'Late'"):
        spec.Faster([spec.Step("Late", {"b": "c"}, "")]).sources("a")


def checked(problem):
    from triton_katas import interpreter
    from triton_katas.bench import racing
    from triton_katas.grader.session import Task

    interpreter.install()
    loaded = spec.load(problem.spec_path)
    args = {"a": spec.Tensor((5, 70)), "b": spec.Tensor((70, 3))}
    workloads = [spec.Workload(name, args, 1) for name in "xy"]
    loaded = replace(loaded, bench=spec.Bench(workloads, loaded.bench.peers[:1]))
    steps = racing._steps(loaded, Task(problem.slug, loaded.spec, problem.solution()))
    heats = [replace(heat, device="cpu") for heat in racing._heats(loaded, [0, 1], [], steps)]
    return [[(e.name, e.status) for e in heat.check() if e.role == "step"] for heat in heats]


def test_steps_race_on_one_workload_and_are_checked_first(lesson, in_child):
    assert in_child(checked, lesson) == [[], [("Deeper", "timed"), ("Wrong", "wrong")]]
