"""The figures of a census."""

import statistics
from collections import Counter
from collections.abc import Sequence

from triton_katas.evidence.mutants.census import Census, Outcome


def rows(census: Census) -> list[tuple[str, str]]:
    """Return each figure after its meaning."""
    fates = Counter(each.fate for each in census.outcomes)
    caught = [each for each in census.outcomes if each.fate == "caught"]
    failed = caught + [each for each in census.outcomes if each.fate == "stopped"]
    numbers = [each for each in caught if each.wrong_numbers]
    samples = [each for each in failed if "__" in each.name]
    seconds = [each.seconds for each in caught] or [0.0]
    return [
        ("Mutants", f"{len(census.outcomes)}, of {len({e.name for e in census.outcomes})} files"),
        ("Caught", str(len(caught))),
        ("Stopped at the time limit", str(fates["stopped"])),
        ("Of both, blamed on their own line", _located(failed)),
        ("The same, among those that give wrong numbers", _located(numbers)),
        ("The same, among mutants of the learner-style samples", _located(samples)),
        ("Passed with a new warning", str(fates["warned"])),
        ("Passed, and right at other sizes too", str(fates["harmless"])),
        ("Passed, and may differ where it was not tried", str(fates["unproven"])),
        ("Passed, though wrong at another size", str(fates["escaped"])),
        ("Could not be judged", str(fates["unjudged"])),
        (
            "A failing check, median and longest",
            f"{statistics.median(seconds):.1f} s, {max(seconds):.1f} s",
        ),
    ]


def _located(outcomes: Sequence[Outcome]) -> str:
    count = sum(each.located for each in outcomes)
    return f"{count} of {len(outcomes)} ({count / max(1, len(outcomes)):.0%})"
