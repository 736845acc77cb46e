"""How a solution stands over many workloads, and what a call of it costs the host."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from triton_katas.bench.measurements import mean_ratio
from triton_katas.bench.results import Result
from triton_katas.families.models import HELD_OUT, HOST


@dataclass(frozen=True)
class Standing:
    """The ratios of these workloads. One that has none leaves no mean and no worst."""

    results: Sequence[Result]

    @property
    def mean(self) -> float | None:
        return mean_ratio([result.ratio() for result in self.results])

    @property
    def worst(self) -> Result | None:
        return min(self.results, key=lambda each: each.ratio() or 0) if self.mean else None

    @property
    def worst_ratio(self) -> float | None:
        return self.worst.ratio() if self.worst else None


def raced(results: Iterable[Result]) -> list[Result]:
    """Return the workloads that race on the GPU's time, which are all that a mean may count."""
    return [result for result in results if result.group != HOST]


def headlines(results: Sequence[Result]) -> dict[str, float | None]:
    """Return the ratios that sum up a drop-in. One extreme shape can flatter the mean of all."""
    whole = Standing(raced(results))
    held_out = Standing([result for result in results if result.group == HELD_OUT])
    return {"Mean": whole.mean, "Held out": held_out.mean, "Worst": whole.worst_ratio}


def host_call(results: Iterable[Result]) -> Result | None:
    """Return the workload that is there for its host time, if there is one."""
    return next((result for result in results if result.group == HOST), None)


def host_multiple(result: Result | None) -> float | None:
    """Return our host time over eager PyTorch's, so that here more is worse."""
    if result is None or not result.peers:
        return None
    ours, eager = result.ours.timing, result.peers[0].timing
    return ours.host_us / eager.host_us if ours and eager and eager.host_us else None
