import json
import subprocess
import sys

import pytest

from triton_katas import catalog, records
from triton_katas.cli import main
from triton_katas.runner.forking import environment

FOUNDING = {
    "iota": "Write Index Kernel",
    "gemv": "Matrix-Vector Product",
    "matmul": "Tiled Matrix Multiplication",
    "matmul_bias": "Matmul with Bias Epilogue",
    "matmul_relu": "Matmul with ReLU Epilogue",
}


def test_list_json_has_the_promised_fields_in_course_order(capsys):
    assert main(["list", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert {tuple(row) for row in rows} == {
        ("slug", "title", "track", "difficulty", "gpu_verified", "gpu_status", "kind")
    }
    assert [(r["slug"], r["title"]) for r in rows if r["slug"] in FOUNDING] == [*FOUNDING.items()]


def test_the_kinds_are_listed_apart(drop_in, capsys):
    assert main(["list", "--json"]) == main(["list"]) == 0
    rows, _, text = capsys.readouterr().out.partition("\n]\n")
    assert [row["kind"] for row in json.loads(rows + "]")] == ["lesson", "drop-in"]
    course, drop_ins = text.split("\nDrop-ins")
    assert "fast_toy" not in course
    assert "fast_toy  torch.toy  no GPU record" in drop_ins


def test_listing_imports_nothing_heavy():
    script = (
        "import sys; from triton_katas.cli import main; main(['list']);"
        "print({'torch', 'triton', 'numpy', 'mkdocs'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=environment("gpu"))
    assert output.splitlines()[-1] == b"set()"


def listed(capsys):
    assert main(["list", "--json"]) == main(["list"]) == 0
    rows, _, text = capsys.readouterr().out.partition("\n]\n")
    row = json.loads(rows + "]")[-1]
    return row["gpu_verified"], row["gpu_status"], text.splitlines()[-1].rpartition("  ")[2]


def test_each_status_is_listed_as_what_it_is(store, capsys):
    assert listed(capsys) == (False, "missing", "no GPU record")
    store(current=False)
    assert listed(capsys) == (False, "outdated", "GPU record outdated")
    store(gpu="Second GPU")
    assert listed(capsys) == (True, "passed", "verified on a GPU")
    store(passed=False)
    assert listed(capsys) == (False, "failed", "FAILED on a GPU")


@pytest.mark.parametrize("real", catalog.problems(), ids=lambda problem: problem.slug)
def test_no_record_in_the_repository_says_failed(real):
    assert records.status(records.load(real)) is not records.Status.FAILED
