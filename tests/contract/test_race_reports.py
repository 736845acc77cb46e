"""Which of racecheck's reports fail the clause `sanitizer`."""

import pytest

from triton_katas.contract.race_reports import DISPATCH, ENDED, SET_UP, tritons_own

SOLUTION = """\
@gluon.jit
def a_kernel():
    work()


@triton.jit
def b_kernel():
    for step in range(4):
        work()
"""


def race(read, write, severity="Error"):
    return (
        f"========= {severity}: Race reported between Read access at k+0x9 in solution.py:{read}\n"
        f"=========     and Write access at k+0xa390 in solution.py:{write} [10 hazards]\n"
    )


def output(*races, ended=ENDED, count=None):
    summary = f"\n========= RACECHECK SUMMARY: {count or len(races)} hazards displayed"
    return "".join(["========= COMPUTE-SANITIZER\n", *races, ended, summary])


def test_reports_on_what_the_compiler_adds_are_counted():
    text = output(race(2, 3), race(9, 8, "Warning"), race(2, 2))
    assert tritons_own(text, SOLUTION) == {DISPATCH: 2, SET_UP: 1}


OTHERS = {
    "beside one of the file's": output(race(2, 3), race(3, 3)),
    "a statement reads that byte": output(race(3, 2)),
    "not a Gluon kernel": output(race(7, 7)),
    "an error at a loop": output(race(9, 8)),
    "a warning inside a loop": output(race(9, 9, "Warning")),
    "a read with no line": output(race(2, 3) + "=========  and Read access at k+0x10\n"),
    "a crash": output(race(2, 3), ended=""),
    "a report not shown": output(race(2, 3), count=2),
    "memcheck": "========= Invalid __global__ read of size 4 bytes\n" + ENDED,
}


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_run_has_no_excuse(name):
    assert not tritons_own(OTHERS[name], SOLUTION)
