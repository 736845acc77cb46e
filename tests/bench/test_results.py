import json

import pytest

from triton_katas import catalog, spec
from triton_katas.bench import figures, measurements
from triton_katas.bench.results import Report
from triton_katas.errors import KatasError


def test_the_headline_is_against_the_fastest_peer_that_was_timed(result):
    raced = result(ours=20, eager=60, compiled=15, cheat="wrong", liger="absent")
    assert (raced.fastest_peer.name, raced.ratio()) == ("compiled", 0.75)
    assert raced.ratio(peer=raced.peers[0]) == 3


@pytest.mark.parametrize("times", [{"ours": "wrong", "eager": 5}, {"ours": 5, "eager": "failed"}])
def test_there_is_no_ratio_without_both_times(result, times):
    assert result(**times).ratio() is None


@pytest.mark.parametrize(
    ("flops", "share", "ceiling", "rate"),
    [
        (0, 0.25, "copy, 1.00 TB/s", "250 GB/s"),
        (10**8, 0.25, "copy, 1.00 TB/s", "250 GB/s"),
        (3 * 10**9, 0.75, "cuBLAS bfloat16, 100 TFLOP/s", "75.0 TFLOP/s"),
    ],
)
def test_the_ceiling_is_the_one_that_takes_longer(result, flops, share, ceiling, rate):
    raced = result(flops=flops, ours=40)
    assert raced.share() == pytest.approx(share)
    assert (figures.ceiling(raced), figures.rate(raced, raced.ours)) == (ceiling, rate)


def test_means_are_geometric_and_never_skip_a_workload(result):
    assert measurements.mean_ratio([0.5, 8]) == pytest.approx(2)
    assert measurements.mean_ratio([8, None]) is None
    results = [result(ours=10, eager=10, other=5), result(ours=10, eager=40, other="failed")]
    assert measurements.means_by_peer(results) == {"eager": pytest.approx(2)}


def test_a_report_survives_json(result):
    report = Report([result(ours=20, eager="failed")], {"liger_kernel": "1.0"})
    assert Report.from_json(json.loads(json.dumps(report.to_json()))) == report


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda bench: bench.update(format=2), "format 2"),
        (lambda bench: bench.update(results=[]), "damaged"),
        (lambda bench: bench["results"][0].pop("moved"), "damaged"),
        (lambda bench: bench["results"][0].update(ceilings={}), "damaged"),
        (lambda bench: bench["results"][0]["entries"].pop(0), "damaged"),
        (lambda bench: bench["results"][0]["entries"][0]["timing"].update(median_us=0), "damaged"),
        (lambda bench: bench["results"][0]["entries"][0].update(timing=None), "damaged"),
    ],
)
def test_unreadable_timings_name_their_file(problem, store, result, damage, says):
    path = store(result(ours=20, eager=10))
    record = json.loads(path.read_text())
    damage(record["bench"])
    path.write_text(json.dumps(record))
    with pytest.raises(KatasError, match=rf"test-gpu\.json.*{says}"):
        measurements.stored(problem)


@pytest.mark.parametrize("real", catalog.problems(), ids=lambda problem: problem.slug)
def test_every_benchmark_can_be_raced(real):
    bench = spec.load(real.spec_path).bench
    names = [(workload.group, workload.name) for workload in bench.workloads]
    assert 0 < len(names) == len(set(names))
    for workload in bench.workloads:
        peers = [peer.name for peer in bench.peers_of(workload)]
        assert 0 < len(peers) == len(set(peers) - {real.slug})
        assert workload.moved > 0
