"""A quick sample of what `nox -s mutants` measures."""

import itertools
from dataclasses import replace

import pytest

from triton_katas import catalog
from triton_katas.evidence.mutants import census, shares
from triton_katas.evidence.mutants.slips import Slip, slips

FILES = census.right_files()
SAMPLE = ("transpose", "row_sum", "gemv__plain")


@pytest.mark.parametrize("name", FILES)
def test_a_slip_changes_only_the_lines_that_it_names(name):
    right = FILES[name].split("\n")
    made = list(itertools.islice(slips(FILES[name], "a seed"), 4))
    assert len({slip.source for slip in made}) == 4
    for slip in made:
        pairs = enumerate(zip(right, slip.source.split("\n"), strict=True), 1)
        changed = {number for number, (old, new) in pairs if old != new}
        assert changed and changed <= set(slip.lines)


def test_the_seed_alone_decides_the_slips():
    first, again, other = (next(slips(FILES["matmul"], seed)) for seed in "aab")
    assert first == again != other


@pytest.mark.long(300)
def test_no_mutant_escapes_and_most_get_their_line(tmp_path, monkeypatch):
    monkeypatch.setattr(census, "_SETTINGS", replace(census._SETTINGS, search=30))
    taken = census.take({name: FILES[name] for name in SAMPLE}, seed=0, each=4, seconds=200)
    caught = [each for each in taken.outcomes if each.fate == "caught"]
    assert {each.fate for each in taken.outcomes} <= {"caught", "warned", "harmless", "unproven"}
    assert len(caught) >= 8
    assert sum(each.located for each in caught) >= 0.8 * len(caught), caught
    monkeypatch.setattr(census, "path", lambda: tmp_path / "mutants.json")
    census.save(taken, census.path())
    assert census.stored() == taken
    assert dict(shares.rows(taken))["Caught"] == str(len(caught))


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [("triton.cdiv(n, 256)", "4", True), ("idx < n", "n > idx", False)],
)
def test_other_sizes_tell_an_escape_from_a_harmless_change(in_child, old, new, differs):
    right = FILES["iota__trailing_print"]
    assert old in right
    assert in_child(census._differs, right, right.replace(old, new)) is differs


def outcome(name, old, new, seconds=200):
    assert old in FILES[name]
    right = census._Original(name, catalog.find(name.partition("__")[0]), FILES[name], set(), 0)
    return census._outcome(right, Slip("", (1,), old, new, FILES[name].replace(old, new)), seconds)


def test_an_endless_mutant_is_stopped_and_counts_as_a_miss():
    endless = outcome(
        "iota__trailing_print", "    tl.store(", "    while n: pass\n    tl.store(", 1
    )
    assert (endless.fate, endless.located) == ("stopped", False)
    rows = dict(shares.rows(replace(census.stored(), outcomes=[endless])))
    assert rows["Of both, blamed on their own line"] == "0 of 1 (0%)"


def test_a_dropped_widening_is_never_called_harmless():
    assert outcome("vector_add", ".to(tl.int64)", "").fate == "warned"
    right = FILES["iota__trailing_print"]
    assert census._survivor(right, Slip("", (1,), ".to(tl.int64)", "", right), 200) == "unproven"
