"""The clauses that only a GPU can try. Each returns the figure that the record gives for it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from unittest import mock

import torch
import triton

from triton_katas.contract.anywhere import memory
from triton_katas.contract.closeness import Broken, Results
from triton_katas.contract.subject import LENGTH, Subject, floats_in, incoming, results, tensors_in
from triton_katas.contract.tallies import LENGTHS

FIRST_CALL_SECONDS = 60
_MOST_STALLS = 6
_DELAY_CYCLES = 10**8


def first_call(subject: Subject) -> float:
    """Return its seconds, both passes included. The caller has emptied Triton's cache."""
    ready = _Ready(subject, warm=False)
    began = time.monotonic()
    ready.run()
    torch.cuda.synchronize()
    if (seconds := time.monotonic() - began) > FIRST_CALL_SECONDS:
        raise Broken(f"it took {seconds:.0f} s")
    return seconds


def in_a_graph(subject: Subject) -> float:
    """Capture it while the inputs hold zeros, and replay it on the real ones."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    with torch.cuda.stream(stream):
        ready = _Ready(subject)
        restore = ready.blank()
    with torch.cuda.graph(graph, stream=stream):
        ours = ready.run()
    restore()
    graph.replay()
    return subject.judge(ours)


def on_a_side_stream(subject: Subject) -> float:
    """The inputs arrive late on that stream, so a kernel on any other reads zeros."""
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        ready = _Ready(subject)
        restore = ready.blank()
        torch.cuda._sleep(_DELAY_CYCLES)  # type: ignore[no-untyped-call]
        restore()
        ours = ready.run()
    torch.cuda.synchronize()
    return subject.judge(ours)


def never_waits(subject: Subject) -> float:
    subject.run()
    longer = replace(subject, length=LENGTH + 1)
    ready = _Ready(longer, warm=False)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with mock.patch.object(torch.cuda, "synchronize", side_effect=Broken("it synchronizes")):
            ours = ready.run()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return longer.judge(ours)


def stalls(subject: Subject) -> float:
    """Return how many of `LENGTHS` made Triton compile, or time a kernel."""
    count, compiled = 0, mock.Mock(return_value=None)
    triton.knobs.runtime.jit_post_compile_hook = compiled
    try:
        for length in LENGTHS:
            ready = _Ready(replace(subject, length=length), warm=False)
            compiled.reset_mock()
            with mock.patch.object(torch.cuda, "synchronize", wraps=torch.cuda.synchronize) as wait:
                ready.run()
            count += compiled.called or wait.called
    finally:
        triton.knobs.runtime.jit_post_compile_hook = None
    if count > _MOST_STALLS:
        raise Broken(f"{count} of {len(LENGTHS)} lengths compiled or tuned")
    return count


class _Ready:
    """Both passes, with all their inputs on the GPU beforehand, so that they copy nothing."""

    def __init__(self, subject: Subject, warm: bool = True) -> None:
        if warm:
            subject.run()
        shaped = subject.bound(subject.arguments(), subject.usage.torch)()
        self._grads = incoming([t for _, t in tensors_in(shaped) if t.requires_grad])
        self._arguments = subject.arguments()
        self._call = subject.bound(self._arguments)
        torch.cuda.synchronize()

    def run(self) -> Results:
        def grads(outputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            return self._grads

        return results(self._call(), self._arguments, grads)

    def blank(self) -> Callable[[], object]:
        """Fill the floating-point inputs with zeros, and return what puts their values back."""
        places = [*map(memory, floats_in([self._arguments, self._grads]).values())]
        values = [place.clone() for place in places]
        for place in places:
            place.zero_()
        torch.cuda.synchronize()
        return lambda: [place.copy_(value) for place, value in zip(places, values, strict=True)]


CHECKS: dict[str, Callable[[Subject], float | None]] = {
    "first": first_call,
    "stream": on_a_side_stream,
    "waits": never_waits,
    "lengths": stalls,
    "graph": in_a_graph,  # last, since a capture that fails can leave the process unusable
}
