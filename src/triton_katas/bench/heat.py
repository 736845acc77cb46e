"""One workload: checks every contestant's output, then races those that were right."""

import functools
import gc
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import triton

from triton_katas.bench import accuracy, data
from triton_katas.bench.contestants import Contestant
from triton_katas.bench.results import Entry
from triton_katas.bench.timing import Call, race
from triton_katas.errors import KatasError
from triton_katas.grader.harness import gpu_ran_out
from triton_katas.spec import Bench, Tensor, Workload

_GRADIENT_SEEDS = 1000
_TRIES_FOR_MEMORY = 5


@dataclass(frozen=True)
class Heat:
    """One workload, with the seed of its data."""

    bench: Bench
    workload: Workload
    contestants: Sequence[Contestant]
    mutates: tuple[str, ...]  # the arguments that are updated in place, and so are its outputs
    seed: int
    device: str = "cuda"

    def prepare(self) -> None:
        """Compile and load all that `run` needs, holding little memory, as others do the same.

        Errors are ignored here. `run` meets them again, and reports them.
        """
        for contestant in self.contestants:
            for _ in range(_TRIES_FOR_MEMORY):
                if contestant.missing or self._had_room(contestant):
                    break
                release_memory()
                time.sleep(1)
        self.check()
        release_memory()

    def _had_room(self, contestant: Contestant) -> bool:
        try:
            call = self._bind(contestant)[0]
            release_memory()  # all but the arguments, before the seconds that compiling takes
            call()
            self._synchronize()
        except Exception as error:
            self._survive(contestant, error)
            return not gpu_ran_out(error)
        return True

    def check(self) -> list[Entry]:
        """Run each contestant once. Those that are fit to be timed have the status `timed`."""
        try:
            expected = None if self.bench.verify else self._expected()
        except Exception as error:
            detail = f"its output could not be checked, as the reference raised {_words(error)}"
            return [Entry(each.name, each.role, "failed", detail) for each in self.contestants]
        entries = [self._try(contestant, expected) for contestant in self.contestants]
        eager = next((entry.error for entry in entries if entry.role == "peer"), None)
        dtypes = [*self._input_dtypes(), *(output.dtype for output in expected or ())]
        allowed = accuracy.allowed_error(dtypes, eager or 0.0)
        return [_judged(entry, allowed) for entry in entries]

    def run(self) -> list[Entry]:
        """Check the contestants, then time those that passed."""
        entries = self.check()
        fit = [place for place, entry in enumerate(entries) if entry.status == "timed"]
        calls = {str(place): self._bind(self.contestants[place])[0] for place in fit}
        for place, timing in zip(fit, race(calls).values(), strict=True):
            peak = _peak_bytes(calls[str(place)])
            entries[place] = replace(entries[place], timing=timing, peak_bytes=peak)
        return entries

    def _arguments(self) -> dict[str, Any]:
        real = data.arguments(self.workload.args, self.seed, self.device)
        return dict(self.workload.setup(**real)) if self.workload.setup else real

    def _bind(self, contestant: Contestant, wide: bool = False) -> tuple[Call, Mapping[str, Any]]:
        """Return the call to time, and its arguments: its own copies, as some overwrite them."""
        convert: Callable[[Any], Any] = accuracy.widen if wide else lambda value: value
        arguments = {name: convert(value) for name, value in self._arguments().items()}
        own = contestant.setup(**arguments) if contestant.setup else arguments
        torch.set_float32_matmul_precision("highest")  # a learner's file may have turned TF32 on
        forward = functools.partial(contestant.call, **own)
        if (grad := self.workload.grad) is None:
            return forward, {**arguments, **own}
        leaves = [value for value in arguments.values() if getattr(value, "requires_grad", False)]
        incoming = [
            convert(data.make(tensor, self.seed + _GRADIENT_SEEDS + position, self.device))
            for position, tensor in enumerate(grad if isinstance(grad, tuple) else (grad,))
        ]
        if self.workload.both_passes:
            return lambda: torch.autograd.grad(_tensors(forward()), leaves, incoming), arguments
        outputs = _tensors(forward())
        return lambda: torch.autograd.grad(outputs, leaves, incoming, retain_graph=True), arguments

    def _outputs(self, contestant: Contestant, wide: bool = False) -> list[torch.Tensor]:
        call, arguments = self._bind(contestant, wide)
        returned = call()
        updated = [tensor for name in self.mutates for tensor in _tensors(arguments[name])]
        return [output.detach() for output in updated or _tensors(returned)]

    def _expected(self) -> list[torch.Tensor]:
        if self.bench.reference:
            return self._outputs(Contestant("reference", "peer", self.bench.reference), wide=True)
        eager = self.bench.peers_of(self.workload)[0]
        return self._outputs(Contestant(eager.name, "peer", eager.call, eager.setup), wide=True)

    def _try(self, contestant: Contestant, expected: list[torch.Tensor] | None) -> Entry:
        entry = functools.partial(Entry, contestant.name, contestant.role)
        if contestant.missing:
            return entry("absent", f"it needs the module {contestant.missing}")
        try:
            outputs = self._outputs(contestant)
            fault, error = self._compare(outputs, expected)
            for output in outputs:  # the next contestant may be given this memory
                output.fill_(torch.nan if output.is_floating_point() else 85)
            self._synchronize()
        except Exception as raised:
            self._survive(contestant, raised)
            return entry("failed", _words(raised))
        return entry("wrong", fault) if fault else entry("timed", error=error)

    def _compare(
        self, outputs: list[torch.Tensor], expected: list[torch.Tensor] | None
    ) -> tuple[str | None, float | None]:
        """Return what is plainly wrong with the outputs, or else their relative error."""
        if expected is None:
            assert self.bench.verify is not None
            if any(output.isnan().any() for output in outputs):
                return "its output holds NaN", None
            return self.bench.verify(outputs, **self._arguments()), None
        if fault := accuracy.mismatch(outputs, expected):
            return fault, None
        error = max(map(accuracy.relative_error, outputs, expected))
        if error == float("inf"):
            return "its output holds NaN, a wrong infinity or a wrong integer", None
        return None, float(f"{error:.3g}")

    def _survive(self, contestant: Contestant, error: Exception) -> None:
        """Stop if the error was a stray access, after which no kernel runs in this process."""
        try:
            self._synchronize()
        except RuntimeError:
            raise KatasError(
                f"{contestant.name} crashed the GPU on {self.workload.name}, with {_words(error)}. "
                "`katas check` finds the line of a stray load or store."
            ) from None

    def _input_dtypes(self) -> list[torch.dtype]:
        lists = (each if isinstance(each, list) else [each] for each in self.workload.args.values())
        tensors = [value for values in lists for value in values if isinstance(value, Tensor)]
        return [getattr(torch, tensor.dtype) for tensor in tensors]

    def _synchronize(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()


def release_memory() -> None:
    """Hand the GPU memory that no tensor uses back to the driver, for other processes."""
    gc.collect(1)
    torch.cuda.empty_cache()


def _judged(entry: Entry, allowed: float) -> Entry:
    if entry.error is None or entry.error <= allowed:
        return entry
    detail = f"its relative error is {entry.error:.2g}, and {allowed:.2g} is allowed"
    return replace(entry, status="wrong", detail=detail)


def _tensors(returned: object) -> list[torch.Tensor]:
    values = returned if isinstance(returned, tuple | list) else [returned]
    return [value for value in values if isinstance(value, torch.Tensor)]


def _peak_bytes(call: Call) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def _words(error: Exception) -> str:
    """Return an error in a line. Triton's compile errors put the cause last, under the source."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    cause = lines[-1] if isinstance(error, triton.CompilationError) else lines[0]
    return f"{type(error).__name__}: {cause[:200]}".removesuffix(": ")
