"""A drill's way through `katas practice`, `start`, `check`, `hint` and `solution`."""

import json
from pathlib import Path

import pytest

from triton_katas import catalog
from triton_katas.submission import drills

IOTA = catalog.find("iota")
FLOOR, UNMASKED = drills.of(IOTA)
(WAITING,) = drills.of(catalog.find("histogram"))


def checked(katas, text, *options):
    status, out, _ = katas("check", "--json", "--timeout", "600", *options, text=text)
    return status, json.loads(out)


def test_practice_lists_what_start_takes(katas):
    listed = json.loads(katas("practice", "--json")[1])
    assert {row["kind"] for row in listed} == {"bug", "cheaper"}
    assert {"name": "iota_bug_2", "slug": "iota", "number": 2}.items() <= listed[1].items()
    assert f"  iota --bug 2  {UNMASKED.title}\n" in katas("practice", "iota")[1]
    assert katas("practice", "fast_glu")[:2] == (0, "fast_glu has no drills.\n")


def test_start_writes_a_file_of_its_own_and_never_overwrites(katas):
    Path("iota.py").write_text("my lesson")
    status, out, _ = katas("start", "iota", "--bug", "2")
    assert status == 0 and UNMASKED.report in " ".join(out.split())
    assert Path("iota_bug_2.py").read_text() == UNMASKED.source()
    Path("iota_bug_2.py").write_text("my hunt")
    assert katas("start", "iota", "--bug", "2")[0] == 2
    assert katas("start", "histogram", "--cheaper", "1")[0] == 0
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "iota.py": "my lesson",
        "iota_bug_2.py": "my hunt",
        "histogram_cheaper_1.py": WAITING.source(),
    }


@pytest.mark.parametrize("command", ["start", "hint", "solution"])
@pytest.mark.parametrize("choice", ["--bug=0", "--bug=-1", "--bug=3", "--cheaper=1"])
def test_a_drill_that_is_not_there_is_refused_with_those_that_are(katas, command, choice):
    status, _, error = katas(command, "iota", choice)
    assert status == 2 and "has --bug 1, --bug 2." in error
    assert not any(Path().iterdir())


def test_hint_and_solution_give_the_drills_own(katas):
    assert FLOOR.hint in katas("hint", "iota", "--bug", "1")[1]
    assert "no hint 2" in katas("hint", "iota", "2", "--bug", "1")[2]
    answer = katas("solution", "iota", "--bug", "1")[1]
    assert FLOOR.why in answer
    assert "\n-    grid = (n // BLOCK,)\n+    grid = (triton.cdiv(n, BLOCK),)\n" in answer


def test_the_line_and_the_cause_are_withheld_until_asked_for(katas):
    source = UNMASKED.source()
    status, out, _ = katas("check", text=source)
    assert status == 1 and "Smallest failing case: n=1." in out and "--explain" in out
    assert "my file.py: error[out-of-bounds]" in out and "Failed: iota_bug_2" in out
    assert "mask" not in out and "tl.store" not in out and "out_ptr" not in out
    status, verdict = checked(katas, source)
    (finding,) = verdict["findings"]
    assert (verdict["drill"], verdict["withheld"], finding["line"]) == ("iota_bug_2", True, None)
    assert "pitfall" not in finding["see"]
    unmarked = source.replace("# Drill:", "#")
    for status, verdict in (checked(katas, source, "--explain"), checked(katas, unmarked)):
        (finding,) = verdict["findings"]
        assert (status, verdict["withheld"]) == (1, False) and "mask" in finding["message"]
        assert "tl.store" in source.split("\n")[finding["line"] - 1]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [("def run(", "def run((", "syntax-error"), ("n < 0", "m < 0", "crash")],
)
def test_a_slip_of_ones_own_keeps_its_line(katas, old, new, code):
    source = FLOOR.source().replace(old, new)
    (finding,) = checked(katas, source)[1]["findings"]
    assert finding["code"] == code and new in source.split("\n")[finding["line"] - 1]


def test_a_mark_that_names_no_drill_cannot_be_judged(katas):
    status, verdict = checked(katas, FLOOR.source().replace("iota_bug_1", "iota_bug_9"))
    assert status == 2 and "no drill iota_bug_9" in verdict["findings"][0]["message"]
    assert drills.marked_in(FLOOR.source(), catalog.find("gemv")) is None


def test_a_mended_bug_passes_and_leads_to_the_next(katas):
    status, out, _ = katas("check", text=FLOOR.fixed())
    assert status == 0 and "Passed: iota_bug_1" in out
    assert FLOOR.why in " ".join(out.split()) and "katas start iota --bug 2" in out


def test_a_right_file_fails_until_it_meets_par(katas):
    status, verdict = checked(katas, WAITING.source())
    assert [(f["code"], f["line"]) for f in verdict["findings"]] == [("over-par", None)]
    assert (status, verdict["cost"]["yours"]["host_waits"]) == (1, 1)
    assert verdict["cost"]["par"] == {"host_waits": 0, "launches": 1}
    status, out, _ = katas("check", "--timeout", "600", text=WAITING.fixed())
    assert status == 0 and "Yours Par Solution" in " ".join(out.split())
