"""Known mistakes: named edits of a solution."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from triton_katas.errors import KatasError


@dataclass(frozen=True)
class Mistake:
    """A realistic way to get a problem wrong.

    Attributes:
        name: A short title.
        edits: Each piece of the solution to replace, and its replacement.
        code: The code of the finding that the grader must reject it with.
        why: What goes wrong and how to avoid it, in Markdown, for the page.
        says: Words that the finding's message must hold.
    """

    name: str
    edits: Mapping[str, str]
    code: str
    why: str
    says: str = ""

    @property
    def anchor(self) -> str:
        """Its place on the problem's page."""
        return "-".join(["pitfall", *re.findall(r"[a-z0-9]+", self.name.lower())])

    def apply(self, solution: str) -> str:
        """Return the solution with this mistake made.

        Raises:
            KatasError: An edit does not match exactly once.
        """
        return edited(solution, self.edits, f"the mistake {self.name!r}")


def edited(solution: str, edits: Mapping[str, str], owner: str) -> str:
    """Return the solution with each piece replaced. `owner` is blamed if one does not fit."""
    for old, new in edits.items():
        if (count := solution.count(old)) != 1:
            raise KatasError(
                f"{owner} must match the solution once, but {old!r} occurs {count} times"
            )
        solution = solution.replace(old, new)
    return solution
