"""What a drop-in's page and the index make of its records, which are made up here."""

import re

import pytest

from triton_katas import catalog
from triton_katas.bench import measurements, text
from triton_katas.errors import KatasError
from triton_katas.families.models import EXTREMES, HELD_OUT, HOST, TUNED
from triton_katas.records import contracts, fingerprints
from triton_katas.site import (
    contract_tables,
    course,
    drop_in_pages,
    frame,
    listing,
    navigation,
    notes,
    speed,
    speed_summary,
)


def words(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


@pytest.fixture
def timed(drop_in, store, result):
    """Ratios of 2 and 8, of 0.5, and of 2, whose mean is 2; and a call for the host's time."""
    call = result("tiny", HOST, ours=1000, eager=1)
    object.__setattr__(call.ours.timing, "host_us", 30.0)
    store(
        result("a", TUNED, ours=10, eager=20),
        result("b", TUNED, ours=10, eager=80),
        result("<c>", HELD_OUT, ours=20, eager=40, Liger=10),
        result("d", EXTREMES, ours=10, eager=20),
        call,
        problem=drop_in,
    )
    return drop_in


def test_each_group_and_the_whole_have_a_mean_and_a_worst(timed):
    shown = words(speed.section(timed))
    assert "mean of 4 workloads, it runs at 2.00× the speed of the fastest peer" in shown
    assert (
        "Tuned on 4.00× 2.00× 0 of 2 Held out 0.50× 0.50× 1 of 1 "
        "Extremes 2.00× 2.00× 0 of 1 All 2.00× 0.50× 1 of 4"
    ) in shown


def test_a_loss_is_worded_as_time_and_a_great_win_does_not_shrink_it(timed):
    html = speed.section(timed)
    assert "on &lt;c&gt; , it takes 2.00× as long as Liger" in words(html)
    assert "0.50× takes 2.00× as long" in words(html)
    assert "× slower" not in words(html)
    assert "left:0.0%;width:50.0%" in html
    assert html.count("k-chart--beyond") == 1


def test_the_small_call_is_shown_as_host_time_and_is_in_no_mean(timed):
    terminal = text.render(measurements.stored(timed)[0])
    for shown in (words(speed.section(timed)), terminal):
        assert "30.0 µs, against 20.0 µs for eager: 1.50× as long" in shown
    assert "Geometric mean: 2.00× of the fastest peer's speed\nWorst: 0.50×, on <c>" in terminal
    index = words(drop_in_pages.index())
    assert "for torch. toy" in index
    assert "Mean 2.00× Held out 0.50× Worst 0.50× Host time 1.50×" in index
    assert "held out 0.50×; worst 0.50× 2.00× faster" in words(speed_summary.drop_ins())
    assert "fast_toy" not in speed_summary.overview() + speed_summary.means()


def test_a_workload_that_was_not_timed_leaves_no_mean(drop_in, store, result):
    results = result("a", ours=10, eager=20), result("b", ours="wrong", eager=5)
    store(*results, result("c", HOST, ours="failed", eager=5), problem=drop_in, current=False)
    shown = words(speed.section(drop_in))
    assert "there is no mean" in shown and "All – – 0 of 2" in shown
    index = words(drop_in_pages.index())
    assert "Timings: outdated" in index and "×" not in index


def keep(problem, triton, passed, current=True, clauses=("static",)):
    contracts.save(
        problem,
        [contracts.ClauseResult(clause, passed, f"<b>under {triton}") for clause in clauses],
        gpu="Test GPU",
        torch="2",
        triton=triton,
        date="2000-01-02",
        fingerprint=fingerprints.of_contract(problem) if current else "earlier",
    )
    first, *_ = contract_tables.section(problem).split("<details")
    return words(contract_tables.badge(problem)), words(first)


def test_the_contract_is_shown_as_it_ran_and_a_failure_is_never_folded(drop_in):
    assert "Not recorded" in contract_tables.section(drop_in)
    with drop_in.spec_path.open("a") as spec:
        spec.write("CONTRACT = None\n")
    badge, shown = keep(drop_in, "3.5", True, current=False)
    assert (badge, "Outdated" in shown) == ("Contract record outdated", True)
    badge, shown = keep(drop_in, "3.6", True)
    assert (badge, "Outdated" in shown) == ("Contract passed", False)
    assert "1 of 1 clause passed on Test GPU, torch 2, Triton 3.6, 2000-01-02" in shown
    badge, shown = keep(drop_in, "3.7", False)
    assert badge == "Contract failed"
    assert "Failed torch.compile(fullgraph=True) , with static shapes &lt;b&gt;under 3.7" in shown


def test_a_clause_that_only_another_run_tried_is_shown_as_not_tried(drop_in):
    keep(drop_in, "3.6", True)
    keep(drop_in, "3.7", True, clauses=("static", "stream"))
    fuller, folded = map(words, contract_tables.section(drop_in).split("<details"))
    assert "Passed A side stream" in fuller and "Not tried" not in fuller
    assert "did not try 1 more" in folded and "Not tried A side stream" in folded


def test_a_drop_in_has_no_exercise_unless_its_page_sets_one(drop_in):
    frame.check(drop_in)
    headings = [section.heading for section in frame.sections(drop_in)]
    assert headings[:2] == ["In your model", "The contract"]
    assert not {"Starter", "Solve it here", "What the compiler made of it"} & set(headings)
    assert list(listing.downloads(drop_in)) == ["solution.py"]
    assert "fast_toy" not in course.index()
    page = drop_in.root / "docs/problems/fast_toy.md"
    page.write_text(page.read_text() + "\n## Statement\n\nMultiply.\n")
    with pytest.raises(KatasError, match="'Background' is missing"):
        frame.check(catalog.find("fast_toy"))


def test_no_form_of_page_has_a_heading_twice():
    for form in frame.ALL:
        headings = [s.heading for under in frame.tabs(frozenset([form])).values() for s in under]
        assert len(headings) == len(set(headings)), form


def test_a_lesson_leads_to_its_drop_in_and_the_navigation_keeps_them_apart(problem, drop_in):
    caveat = re.search(r'id="solution-caveat">(.*?)</p>', notes.solution_section(problem))[1]
    assert "Gradients: None." in caveat and 'href="fast_toy.md"' in caveat
    lessons, drop_ins = navigation.nav(problem.root / "docs", catalog.problems())
    assert "fast_toy" not in str(lessons)
    assert drop_ins["Drop-ins"][1:] == [{"Toy": "problems/fast_toy.md"}]
