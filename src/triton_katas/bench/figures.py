"""Writes measured figures, alike in the terminal and on the site."""

import math
from collections.abc import Mapping

from triton_katas.bench import standings
from triton_katas.bench.results import COPY, Entry, Result

COLUMNS = ("Time", "Spread", "Speed", "Rate", "Of ceiling", "Host", "Memory")
MISSING = "–"
LEVEL = 0.02
"""Ratios this close to 1 are called level: two runs of one kernel differ by about as much."""


def duration(microseconds: float) -> str:
    """Return a time to three digits, such as `41.2 µs` or `1.53 ms`."""
    return _scaled(microseconds, ("µs", "ms", "s"))


def size(count: float) -> str:
    """Return a number of bytes to three digits, such as `268 MB`."""
    return f"{count:.0f} B" if count < 1000 else _scaled(count, ("B", "kB", "MB", "GB", "TB"))


def ratio(value: float | None) -> str:
    """Return a ratio such as `1.07×`."""
    return MISSING if value is None else f"{value:.2f}×"


def percent(share: float | None) -> str:
    """Return a share such as `43%`, with a decimal where it would otherwise read as nothing."""
    return MISSING if share is None else f"{share:.{int(share < 0.01)}%}"


def verdict(value: float) -> str:
    """Return `faster`, `level` or `slower`, for a peer's time over ours as it is printed."""
    hundredths = round(100 * round(value, 2)) - 100
    return "level" if abs(hundredths) <= 100 * LEVEL else "faster" if hundredths > 0 else "slower"


def meaning(value: float) -> str:
    """Return what a ratio means. "0.50× slower" could be misread, so a loss is given as time."""
    return f"takes {ratio(1 / value)} as long" if verdict(value) == "slower" else verdict(value)


def against(value: float, peer: str) -> str:
    """Return how ours compares with a peer, as the rest of a sentence that starts with "it"."""
    return {
        "faster": f"is {ratio(value)} as fast as {peer}",
        "level": f"is level with {peer}",
        "slower": f"{meaning(value)} as {peer}",
    }[verdict(value)]


def rate(result: Result, entry: Entry) -> str:
    """Return how fast an entry went, in the unit of the ceiling that limits the work."""
    if not entry.timing:
        return MISSING
    work = result.moved if result.bound == COPY else result.flops
    return _rate(work / entry.time_us * 1e6, result.bound)


def ceiling(result: Result) -> str:
    """Return the ceiling that limits a workload, such as `copy, 3.01 TB/s`."""
    name = COPY if result.bound == COPY else f"cuBLAS {result.bound}"
    return f"{name}, {_rate(result.ceilings[result.bound], result.bound)}"


def host(entry: Entry) -> str:
    if not entry.timing:
        return MISSING
    return "waits" if entry.timing.waits else duration(entry.timing.host_us)


def host_cost(result: Result) -> str:
    """Return a sentence on what the call costs the host, beside eager PyTorch's."""
    multiple = standings.host_multiple(result)
    if multiple is None:
        return "It was not compared."
    ours, eager = (
        f"{duration(entry.timing.host_us)}{' (it waits for the GPU)' * entry.timing.waits}"
        for entry in (result.ours, result.peers[0])
        if entry.timing
    )
    return (
        f"A small call without gradients keeps the CPU busy for {ours}, against {eager} for "
        f"{result.peers[0].name}: {ratio(multiple)} as long."
    )


def row(result: Result, entry: Entry) -> list[str]:
    """Return a timed entry's figures, one for each of `COLUMNS`."""
    assert entry.timing is not None
    return [
        duration(entry.time_us),
        f"{entry.timing.spread:.1%}",
        ratio(result.ratio(entry)),
        rate(result, entry),
        percent(result.share(entry)),
        host(entry),
        MISSING if entry.peak_bytes is None else size(entry.peak_bytes),
    ]


def by_peer(ratios: Mapping[str, float]) -> str:
    """Return a ratio for each peer, such as `1.20× of eager; 1.01× of torch.compile`."""
    return "; ".join(f"{ratio(value)} of {name}" for name, value in ratios.items())


def _rate(per_second: float, bound: str) -> str:
    unit = "B" if bound == COPY else "OP" if bound.startswith("int") else "FLOP"
    return _scaled(per_second / 1e9, (f"G{unit}/s", f"T{unit}/s"))


def _scaled(value: float, units: tuple[str, ...]) -> str:
    value = float(f"{value:.3g}")
    power = min(len(units) - 1, int(math.log10(value) // 3)) if value >= 1 else 0
    value /= 1000**power
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {units[power]}"
