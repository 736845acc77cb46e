"""The clauses that the interpreter can try too. Each returns its error as a multiple of torch's."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.utils.checkpoint

from triton_katas.contract.closeness import Broken
from triton_katas.contract.subject import LENGTH, Subject, floats_in, incoming, results, tensors_in
from triton_katas.spec import Tensor

_REFUSALS = (ValueError, TypeError, RuntimeError)


def memory(tensor: torch.Tensor) -> torch.Tensor:
    """Return the bytes under a tensor, which can be compared and written whatever its strides."""
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def right_results(subject: Subject) -> float:
    lengths = (1, LENGTH) if subject.device == "cpu" else (1, 16, LENGTH, 256)
    return max(replace(subject.tracking(), length=length).check() for length in lengths)


def right_gradients(subject: Subject) -> float | None:
    """Try all gradients twice over, each alone, and those of a plain sum."""
    if subject.usage.inference:
        return _refuses_gradients(subject)
    if not subject.tracked:
        return None

    def of_a_sum(outputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [output.new_ones(()).expand(output.shape) for output in outputs]

    others = [*map(subject.tracking, subject.tracked), replace(subject, grads=of_a_sum)]
    arguments = subject.arguments()
    returned = subject.bound(arguments)()
    twice = [results(returned, arguments) for _ in range(2)]
    return max(*map(subject.judge, twice), *(each.check() for each in others if _torch_can(each)))


def _refuses_gradients(subject: Subject) -> float:
    for name in floats_in(subject.arguments()):
        arguments = subject.arguments()
        floats_in(arguments)[name].requires_grad_()
        try:
            subject.bound(arguments)()
        except _REFUSALS as error:
            if "grad" not in str(error):
                raise
        else:
            raise Broken(f"it accepted a `{name}` that needs a gradient")
    with torch.no_grad():
        return subject.judge(results(subject.bound(arguments)(), ()))


def inputs_kept(subject: Subject) -> float:
    arguments = subject.arguments()
    others = {name: v for name, v in arguments.items() if name not in subject.usage.overwrites}
    before = {name: (t, memory(t).clone()) for name, t in tensors_in(others)}

    def noted(outputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        grads = incoming(outputs)
        before.update({n: (t, memory(t).clone()) for n, t in tensors_in(grads, "the gradient")})
        return grads

    found = results(subject.bound(arguments)(), arguments, noted)
    if changed := [name for name, (t, was) in before.items() if not torch.equal(memory(t), was)]:
        raise Broken(f"it overwrote {changed[0]}")
    return subject.judge(found)


def compiles(subject: Subject, dynamic: bool) -> float:
    """Compile it with other work behind it, for training and for inference."""
    torch.compiler.reset()
    backend = "aot_eager" if subject.device == "cpu" else "inductor"
    compile_ = partial(torch.compile, fullgraph=True, dynamic=dynamic, backend=backend)
    if subject.usage.drive:  # its tensors are its state, so their shapes never change
        return subject.judge(results(compile_(subject.bound(subject.arguments()))(), ()))

    @compile_
    def negated(**arguments: Any) -> Any:
        returned = subject.function(**arguments)
        return [-t for t in returned] if isinstance(returned, tuple | list) else -returned

    def restored(**arguments: Any) -> Any:
        returned = negated(**arguments)
        return [-t for t in returned] if isinstance(returned, list) else -returned

    ratios = []
    for each in [subject, subject.tracking()] if subject.tracked else [subject]:
        ratios.append(each.judge(each.run(restored)))
        if dynamic:
            shorter = replace(each, length=LENGTH // 2 + 2)
            with torch.compiler.set_stance("fail_on_recompile"):
                ours = shorter.run(restored)
            ratios.append(shorter.judge(ours))
    return max(ratios)


def under_autocast(subject: Subject) -> float:
    """Try float32 weights with bfloat16 activations, and all in float32, where torch takes them."""

    def cast(dtype: str, name: str, tensor: Tensor) -> Tensor:
        wanted = "float32" if name in subject.usage.weights else dtype
        return replace(tensor, dtype=wanted) if "float" in tensor.dtype else tensor

    inside = replace(subject, autocast=True)
    mixes = [replace(inside, change=partial(cast, dtype)) for dtype in ("bfloat16", "float32")]
    return max(mixed.check() for mixed in mixes if _torch_can(mixed))


def _torch_can(subject: Subject) -> bool:
    try:
        subject.run(subject.usage.torch)
    except _REFUSALS:
        return False
    return True


def under_checkpoint(subject: Subject) -> float | None:
    if not subject.tracked or subject.usage.inference:
        return None
    again = partial(torch.utils.checkpoint.checkpoint, subject.function, use_reentrant=False)
    return subject.judge(subject.run(again))


def under_inference_mode(subject: Subject) -> float:
    plain = subject.tracking()
    with torch.inference_mode():
        ours = plain.run()
    return plain.judge(ours)


def repeats(subject: Subject) -> float:
    """In this mode torch also fills new tensors with NaN, which shows any that stay unwritten."""
    with _deterministic():
        try:
            first, *later = (subject.run() for _ in range(2 if subject.device == "cpu" else 5))
        except RuntimeError as error:
            if "deterministic" not in str(error):
                raise
            return 0.0
    for name, tensor in tensors_in(first):
        again = (floats_in(run)[name].detach() for run in later)
        if not all(torch.allclose(tensor.detach(), t, 0, 0, equal_nan=True) for t in again):
            raise Broken(f"{name} differs between runs")
    return subject.judge(first)


@contextlib.contextmanager
def _deterministic() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


CHECKS: dict[str, Callable[[Subject], float | None]] = {
    "results": right_results,
    "gradients": right_gradients,
    "inputs": inputs_kept,
    "autocast": under_autocast,
    "checkpoint": under_checkpoint,
    "inference": under_inference_mode,
    "deterministic": repeats,
    "static": partial(compiles, dynamic=False),
    "dynamic": partial(compiles, dynamic=True),
}
