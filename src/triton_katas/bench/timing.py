"""Races callables on the current GPU."""

import functools
import gc
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

from triton_katas.bench.statistics import Timing, rounds_within, running_order, summarise

Call = Callable[[], object]

_FLUSH_TIMES_L2 = 4
_LONGEST_LEAD_US = 5000
_CYCLES_PER_US = 2000  # at least a microsecond on any GPU clocked under 2 GHz


def race(calls: Mapping[str, Call], seconds: float = 0.25) -> dict[str, Timing]:
    """Time each call on the GPU, in interleaved rounds, with the L2 cache flushed before each.

    Args:
        calls: Functions of no arguments that queue work on the current CUDA stream. Check their
            results first: nothing here does.
        seconds: About how long to sample, for all together. Warm-up comes on top.

    Returns:
        The timing of each, under the same name.
    """
    if not calls:
        return {}
    collecting = gc.isenabled()
    gc.disable()  # a collection would be charged to whichever call it interrupted
    try:
        host = {name: _host_cost(call) for name, call in calls.items()}
        started = time.perf_counter()
        _sample(calls, host, rounds=2)  # brings the clocks up, and tells how long a round takes
        rounds = rounds_within(seconds, (time.perf_counter() - started) / 2)
        samples = _sample(calls, host, rounds)
    finally:
        if collecting:
            gc.enable()
    return {name: summarise(samples[name], host[name]) for name in calls}


def _host_cost(call: Call) -> float:
    """Warm the call up, and return the microseconds for which it keeps the host busy."""
    call()
    torch.cuda.synchronize()
    costs: list[float] = []
    while len(costs) < 9 and sum(costs) < 0.01:
        started = time.perf_counter()
        call()
        costs.append(time.perf_counter() - started)
    torch.cuda.synchronize()
    return statistics.median(costs) * 1e6


def _sample(
    calls: Mapping[str, Call], host: Mapping[str, float], rounds: int
) -> dict[str, list[tuple[float, bool]]]:
    ballast = _ballast(torch.cuda.current_device())
    spans = []
    for round_number in range(rounds):
        for name in running_order([*calls], round_number):
            start, end = _event(), _event()
            # The GPU spins while the host queues the call, so it never idles inside the span.
            lead_us = min(_LONGEST_LEAD_US, 2 * host[name] + 40)
            torch.cuda._sleep(int(lead_us * _CYCLES_PER_US))  # type: ignore[no-untyped-call]
            # Flush by reading. Writing would leave dirty lines for the timed call to write back.
            ballast.sum()
            start.record()
            calls[name]()
            end.record()
            spans.append((name, start, end, start.query()))
    torch.cuda.synchronize()
    samples: dict[str, list[tuple[float, bool]]] = {name: [] for name in calls}
    for name, start, end, late in spans:
        samples[name].append((start.elapsed_time(end) * 1000, late))
    return samples


def _event() -> Any:
    return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]


@functools.cache
def _ballast(device: int) -> torch.Tensor:
    size = _FLUSH_TIMES_L2 * torch.cuda.get_device_properties(device).L2_cache_size
    return torch.rand(size // 4, device=f"cuda:{device}")
