"""The sizes of public models, from their configs, for the drop-ins' benchmarks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from triton_katas.families import training
from triton_katas.spec import Tensor, Workload

TUNED, HELD_OUT, EXTREMES, HOST = "Tuned on", "Held out", "Extremes", "Host time"


@dataclass(frozen=True)
class Model:
    """A model, and a batch that one GPU might train it on. Nothing is tuned on one `HELD_OUT`."""

    name: str
    hidden: int
    mlp: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    batch: int
    length: int
    group: str

    @property
    def tokens(self) -> int:
        return self.batch * self.length


MODELS = (
    Model("Llama 3.1 8B", 4096, 14336, 32, 8, 128, 128256, 2, 4096, TUNED),
    Model("GPT-2", 768, 3072, 12, 12, 64, 50257, 16, 1024, TUNED),
    Model("Llama 3.2 1B", 2048, 8192, 32, 8, 64, 128256, 4, 2048, TUNED),
    Model("Qwen3 32B", 5120, 25600, 64, 8, 128, 151936, 1, 4096, TUNED),
    Model("Qwen2.5 0.5B", 896, 4864, 14, 2, 64, 151936, 3, 1500, HELD_OUT),
    Model("Gemma 2 2B", 2304, 9216, 8, 4, 256, 256000, 1, 2048, HELD_OUT),
    Model("Phi-3 mini", 3072, 8192, 32, 32, 96, 32064, 5, 1111, HELD_OUT),
    Model("Llama 3.1 70B", 8192, 28672, 64, 8, 128, 128256, 1, 3000, HELD_OUT),
)


def passes(
    name: str,
    group: str,
    args: Mapping[str, Any],
    grad: Tensor | tuple[Tensor, ...],
    moved: tuple[int, int],
    **options: Any,
) -> list[Workload]:
    """Return a timed forward pass, and both passes. `moved` is each pass's own bytes."""
    forward = Workload(f"{name}, forward", args, moved[0], group=group, **options)
    both = replace(forward, name=f"{name}, both passes", args=training.tracked(args), grad=grad)
    return [forward, replace(both, moved=sum(moved), both_passes=True)]


def host_time(args: Mapping[str, Any], moved: int, **options: Any) -> Workload:
    """Return a call with no gradient, so small that the host's time is all that it costs."""
    return Workload("A small call", args, moved, group=HOST, **options)
