"""Which of racecheck's reports fail the clause `sanitizer`."""

import pytest

from triton_katas.contract.sanitizing import only_dispatch

SOLUTION = "@gluon.jit\ndef a_kernel():\n    pass\n\n\n@triton.jit\ndef b_kernel():\n    pass\n"
ENDED = "Every call has ended.\n"


def race(first, second, line):
    return (
        f"========= Error: Race reported between {first} access at k+0x190 in solution.py:{line}\n"
        f"=========     and {second} access at k+0xa390 in solution.py:3 [10 hazards]\n"
    )


def output(*races, ended=ENDED, count=None):
    summary = f"========= RACECHECK SUMMARY: {count or len(races)} hazards displayed"
    return "".join(["========= COMPUTE-SANITIZER\n", *races, ended, summary])


DISPATCH = race("Read", "Write", 2)


def test_the_compilers_own_read_is_excused():
    assert only_dispatch(output(DISPATCH, DISPATCH), SOLUTION)


@pytest.mark.parametrize(
    "text",
    [
        output(DISPATCH, race("Read", "Write", 3)),
        output(race("Write", "Read", 2)),
        output(race("Write", "Write", 2)),
        output(race("Read", "Write", 7)),
        output(DISPATCH, ended=""),
        output(DISPATCH, count=2),
        output(),
        "========= Invalid __global__ read of size 4 bytes\n" + ENDED,
    ],
    ids=["a line's", "its read", "writes", "Triton's", "crash", "unseen", "none", "memcheck"],
)
def test_nothing_else_is(text):
    assert not only_dispatch(text, SOLUTION)
