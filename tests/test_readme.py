"""The README repeats a few figures. They must be those of the records."""

import re

from triton_katas import catalog, records
from triton_katas.bench import standings
from triton_katas.bench.results import Report
from triton_katas.families.models import HELD_OUT, TUNED

ROWS = [
    ("fast_matmul", lambda result: result.group in (TUNED, HELD_OUT)),
    ("fast_attention", lambda result: result.name.endswith("forward")),
    ("fast_attention", lambda result: result.name.endswith("both passes")),
    ("fast_rms_norm", lambda result: True),
    ("fast_cross_entropy", lambda result: True),
]


def recorded(slug, counts):
    record = next(each for each in records.load(catalog.find(slug)) if "H100" in each.gpu)
    results = [*filter(counts, standings.raced(Report.from_json(record.bench).results))]
    standing = standings.Standing(results)
    return slug, str(len(results)), f"{standing.mean:.2f}", f"{standing.worst_ratio:.2f}"


def test_the_headline_ratios_are_the_recorded_ones():
    readme = (catalog.root() / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (\d+) \| ([\d.]+) \| ([\d.]+) \|$", readme, re.MULTILINE)
    assert rows == [recorded(*row) for row in ROWS]
