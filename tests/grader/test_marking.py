"""Par and withholding, on made-up counts and findings."""

from dataclasses import replace

from triton_katas.errors import Code
from triton_katas.grader.cost.ledger import Call, Cost, Figures
from triton_katas.grader.cost.meter import Site, Tally, Traffic
from triton_katas.grader.findings import Finding
from triton_katas.grader.marking import marked
from triton_katas.grader.verdict import Verdict
from triton_katas.submission.drills import Drill
from triton_katas.submission.file import Submission

FILE = Submission("a = 1\n", "<file>")
PAR = {"bytes_read": 1.5, "read_sector_use": 0.5, "spill_bytes": 1}
CHEAPER = Drill("toy", "cheaper", 1, "Title", "Report.", "Hint.", "Why.", "#\na = 1\n", {}, PAR)


def figures(moved, sectors, spills):
    sites = {Site("<file>", 1, False, "x"): Traffic(moved, sectors)}
    return Figures([Tally("kernel", "<file>", "<file>", 1, sites)], spills=spills)


def judged(moved, sectors, spills=0, dtype=None):
    cost = Cost(Call("n=1", 0, dtype), "sm_90", figures(moved, sectors, spills), figures(64, 64, 0))
    return marked(Verdict("toy", None, cost=cost), CHEAPER, FILE, False)


def test_par_itself_passes_and_each_count_can_miss_it():
    assert judged(96, 192).passed
    assert judged(97, 97).cost.over_par() == ["bytes_read"]
    assert judged(96, 224).cost.over_par() == ["read_sector_use"]
    assert "Spilled bytes a thread: 4, and par is 0." in judged(64, 64, 4).errors[0].message


def test_a_par_that_was_not_counted_is_listed_as_not_checked():
    assert judged(64, 64).unchecked == ()
    verdict = judged(64, 64, None)
    assert verdict.passed and "Spilled bytes" in verdict.unchecked[0]


def test_a_cost_that_is_missing_or_of_a_bare_kernel_wins_nothing():
    assert marked(Verdict("toy", None), CHEAPER, FILE, False).status == 2
    assert judged(64, 64, dtype="float32").status == 2


def test_a_warning_is_withheld_with_the_error_and_shown_after_a_pass():
    bug = replace(CHEAPER, kind="bug")
    warning = Finding(Code.MASKED_UNDEFINED, "this load has no `other=`.", 1, "warning")
    error = Finding(Code.RACE, "two programs store to `out_ptr`.", 1, page="problems/toy/#pitfall")
    (shown,) = marked(Verdict("toy", None, [error, warning]), bug, FILE, False).findings
    assert (shown.code, shown.line, shown.page) == ("race", None, None)
    assert "out_ptr" not in shown.message
    assert marked(Verdict("toy", None, [warning]), bug, FILE, False).findings == [warning]
