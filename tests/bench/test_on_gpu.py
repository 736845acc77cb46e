"""What needs a GPU. No test here asserts how long anything took."""

import json

import pytest

from triton_katas import catalog, cli

pytestmark = [pytest.mark.gpu, pytest.mark.long(600)]


def raced():
    import torch

    from triton_katas.bench.timing import race

    x = torch.rand(2**20, device="cuda")
    return race({"queues": lambda: x + 1, "waits": lambda: x.sum().item()}, seconds=0.02)


def test_a_race_gives_quartiles_and_notices_a_call_that_waits(in_child):
    timings = in_child(raced, mode="gpu")
    assert all(0 < t.low_us <= t.median_us <= t.high_us for t in timings.values())
    assert timings["waits"].waits


@pytest.mark.parametrize(("edit", "status", "code"), [("", "timed", 0), (" + 1", "wrong", 1)])
def test_a_file_is_raced_only_if_it_is_right(tmp_path, capsys, edit, status, code):
    solution = catalog.find("gemv").solution()
    file = tmp_path / "my gemv.py"
    file.write_text(f"{solution}\n_gemv = gemv\ngemv = lambda a, x: _gemv(a, x) * (1{edit})\n")
    assert cli.main(["bench", str(file), "--json"]) == code
    printed = json.loads(capsys.readouterr().out)
    assert not printed["stored"]
    for result in printed["results"]:
        statuses = {entry["name"]: entry["status"] for entry in result["entries"]}
        assert statuses == dict.fromkeys(["gemv", "eager", "torch.compile"], "timed") | {
            file.name: status
        }
