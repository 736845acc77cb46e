from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triton_katas.bench import figures
from triton_katas.bench.statistics import Lead, Sample, rounds_within, running_order, summarise


@given(st.integers(1, 7))
def test_each_contestant_runs_once_a_round_and_takes_every_place_equally_often(count):
    names = list("abcdefg"[:count])
    orders = [running_order(names, number) for number in range(2 * count)]
    assert all(sorted(order) == names for order in orders)
    places = Counter(pair for order in orders for pair in enumerate(order))
    assert len(places) == count**2
    assert set(places.values()) == {2}


def test_a_contestant_does_not_always_follow_the_same_one():
    orders = [running_order("abc", number) for number in range(6)]
    assert {before for order in orders for before, after in pairwise(order) if after == "a"} == {
        "b",
        "c",
    }


@pytest.mark.parametrize(("round_seconds", "rounds"), [(1.0, 9), (0.005, 50), (1e-6, 200)])
def test_rounds_fill_the_time_within_limits(round_seconds, rounds):
    assert rounds_within(0.25, round_seconds) == rounds


def leads(needed_us, samples=10):
    lead, given = Lead(host_us=80), []
    for _ in range(samples):
        given.append(lead.microseconds)
        lead.note(late=given[-1] < needed_us)
    return given


def test_the_lead_grows_until_the_host_is_in_time():
    assert leads(100) == [300] * 10
    assert leads(1000) == [300, 600] + [1200] * 8


def test_no_time_is_wasted_on_a_call_that_no_lead_helps():
    assert leads(float("inf")) == [300, 600, 1200, 2400] + [300] * 6


def test_an_outlier_moves_neither_median_nor_quartiles():
    timing = summarise([Sample(time, False) for time in (12, 10, 5000, 11, 9)], 7.0)
    assert (timing.low_us, timing.median_us, timing.high_us) == (10, 11, 12)
    assert (timing.spread, timing.host_us, timing.samples) == (2 / 11, 7.0, 5)


def test_a_few_late_samples_are_dropped():
    timing = summarise([Sample(10, False)] * 3 + [Sample(90, True)] * 2, 5)
    assert (timing.high_us, timing.samples, timing.waits) == (10, 3, False)


def test_a_call_that_is_nearly_always_late_is_said_to_wait():
    timing = summarise([Sample(10, False)] + [Sample(90, True)] * 8, 5)
    assert (timing.median_us, timing.samples, timing.waits) == (90, 9, True)


@pytest.mark.parametrize(
    ("microseconds", "written"),
    [(0.5, "0.50 µs"), (41.23, "41.2 µs"), (999.7, "1.00 ms"), (1534, "1.53 ms"), (2e9, "2000 s")],
)
def test_durations_have_three_digits(microseconds, written):
    assert figures.duration(microseconds) == written


@pytest.mark.parametrize(("count", "written"), [(0, "0 B"), (512, "512 B"), (2**28, "268 MB")])
def test_sizes(count, written):
    assert figures.size(count) == written


def test_a_small_share_does_not_read_as_nothing():
    assert [figures.percent(share) for share in (0.0008, 0.43)] == ["0.1%", "43%"]


@pytest.mark.parametrize(
    ("ratio", "word"),
    [(0.5, "slower"), (0.974, "slower"), (0.976, "level"), (1.024, "level"), (1.03, "faster")],
)
def test_the_verdict_follows_the_printed_ratio(ratio, word):
    assert figures.verdict(ratio) == word
