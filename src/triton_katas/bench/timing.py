"""Races callables on the current GPU."""

import functools
import gc
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

from triton_katas.bench.statistics import Sample, Timing, rounds_within, running_order, summarise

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
        leads = {name: _warm_up(call) for name, call in calls.items()}
        _ballast(torch.cuda.current_device()).sum()
        torch.cuda.synchronize()
        started = time.perf_counter()
        for name, call in calls.items():  # a trial round tells how many will fit
            _sample(call, leads[name])
        samples: dict[str, list[Sample]] = {name: [] for name in calls}
        for round_number in range(rounds_within(seconds, time.perf_counter() - started)):
            for name in running_order([*calls], round_number):
                samples[name].append(_sample(calls[name], leads[name]))
    finally:
        if collecting:
            gc.enable()
    return {name: summarise(samples[name]) for name in calls}


def _warm_up(call: Call) -> float:
    """Run the call a few times, and return the head start in microseconds that its host needs."""
    costs = []
    for _ in range(3):
        started = time.perf_counter()
        call()
        costs.append((time.perf_counter() - started) * 1e6)
        torch.cuda.synchronize()
    return min(_LONGEST_LEAD_US, 2 * min(costs) + 60)


def _sample(call: Call, lead_us: float) -> Sample:
    start, end = _event(), _event()
    ballast = _ballast(torch.cuda.current_device())
    # The GPU spins while the host queues the call, so that it never idles inside the span.
    torch.cuda._sleep(int(lead_us * _CYCLES_PER_US))  # type: ignore[no-untyped-call]
    # Flush by reading. Writing would leave dirty lines, and the call would pay to write them back.
    ballast.sum()
    start.record()
    started = time.perf_counter()
    call()
    host_us = (time.perf_counter() - started) * 1e6
    end.record()
    late = start.query()
    end.synchronize()
    return Sample(start.elapsed_time(end) * 1000, host_us, late)


def _event() -> Any:
    return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]


@functools.cache
def _ballast(device: int) -> torch.Tensor:
    size = _FLUSH_TIMES_L2 * torch.cuda.get_device_properties(device).L2_cache_size
    return torch.rand(size // 4, device=f"cuda:{device}")
