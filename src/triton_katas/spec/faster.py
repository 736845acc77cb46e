"""The tuning that a lesson leaves out, as edits of its solution to be timed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from triton_katas.spec.bench import Bench, Workload
from triton_katas.spec.mistakes import edited


@dataclass(frozen=True)
class Step:
    """An edit that leaves the solution right and is meant to make it faster.

    Attributes:
        name: What tables call it.
        edits: Each piece to replace, in the file as the steps before left it, and its replacement.
        why: What it saves, in Markdown, for the page.
    """

    name: str
    edits: Mapping[str, str]
    why: str


@dataclass(frozen=True)
class Faster:
    """The steps from a lesson towards a tuned kernel. Each is made on top of those before it.

    Attributes:
        workload: The place in `Bench.workloads` of the one on which they are timed.
    """

    steps: Sequence[Step] = ()
    workload: int = 0

    def sources(self, solution: str) -> dict[str, str]:
        """Return the file as it stands after each step, by the step's name.

        Raises:
            KatasError: An edit does not match exactly once.
        """
        found = {}
        for step in self.steps:
            solution = found[step.name] = edited(solution, step.edits, f"the step {step.name!r}")
        return found

    def is_timed_on(self, bench: Bench, workload: Workload) -> bool:
        """Return whether the steps race on this one of the benchmark's workloads."""
        return workload is bench.workloads[self.workload]
