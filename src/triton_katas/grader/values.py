"""Checks one output, and reads from the launches who wrote it and what they read."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import torch

from triton_katas.errors import Code
from triton_katas.grader.findings import Rejected
from triton_katas.grader.mismatches import Mismatch, example, where
from triton_katas.grader.session import Session
from triton_katas.interpreter import Launch, Region
from triton_katas.spec import Array, Expect
from triton_katas.spec.tensors import dtype_name, to_numpy
from triton_katas.spec.tolerances import Comparison, compare
from triton_katas.submission.syntax import kernels


def check_values(
    session: Session,
    launches: Sequence[Launch],
    name: str,
    tensor: torch.Tensor,
    expect: Expect,
    code: Code = Code.WRONG_VALUES,
    needed: Mapping[str, torch.Tensor] | None = None,
) -> float:
    """Compare `tensor`, which findings call `name`. Return its error as a share of that allowed.

    `needed` has the inputs of which a right kernel reads every element.
    """
    result = compare(to_numpy(tensor), expect, dtype_name(tensor))
    if result.passed:
        return result.ratio
    line = session.submission.line_of(session.task.kernel)
    writer = partial(_writer, launches, tensor)
    if session.interpreted and any(_overlapping(launches, tensor)):
        lines = store_lines(launches, tensor)
        if (missed := result.wrong & (lines == 0)).any() and code == Code.WRONG_VALUES:
            part, last = where(missed, only="", every="any"), launches[-1]
            message = f"no program writes {part} of {name}.\nThe grid was {last.grid}."
            line = session.launch_line(last)
            raise Mismatch(Code.UNWRITTEN_OUTPUT, message, line, name, result, writer)
        line = int(lines[result.wrong].max()) or line
    part = f" in {where(result.wrong)}" if result.wrong.size > 1 else ""
    message = f"{name} is wrong{part}: {example(result, 'out' if ' ' in name else name)}."
    unread = _unread(session, launches, needed or {}) if session.interpreted else ()
    raise Mismatch(
        code, "\n".join([message, *_remarks(result), *unread]), line, name, result, writer
    )


def check_unchanged(
    session: Session, launches: Sequence[Launch], name: str, tensor: torch.Tensor, before: Array
) -> None:
    """Check that `tensor` still holds what it did `before`."""
    now = to_numpy(tensor)
    if now.shape != before.shape:
        raise Rejected(Code.INPUT_CHANGED, f"{name} was reshaped in place.")
    if (changed := (now != before) & ~(np.isnan(now) & np.isnan(before))).any():
        line = int(store_lines(launches, tensor).max()) if session.interpreted else 0
        message = f"{name} belongs to the caller, and was overwritten in {where(changed)}."
        raise Rejected(Code.INPUT_CHANGED, message, line or None)


def store_lines(launches: Sequence[Launch], tensor: torch.Tensor) -> Array:
    """Return for each element the line that last wrote it, or 0."""
    return _by_element(launches, tensor, "line")


def _writer(
    launches: Sequence[Launch], tensor: torch.Tensor, index: tuple[int, ...]
) -> tuple[Launch, int] | None:
    """Return the launch that last wrote this element, and its program's number."""
    for launch in reversed(launches):
        if number := int(_by_element([launch], tensor, "writer")[index]):
            return launch, abs(number)
    return None


def overlaps(a: Region, b: Region) -> bool:
    """Return whether the two tensors' spans of memory meet."""
    return max(a.address, b.address) < min(r.address + r.span * r.itemsize for r in (a, b))


def tensors_of(launches: Sequence[Launch]) -> list[Region]:
    """Return the launches' tensors, each once, and then the tensors that those are views of."""
    passed = [region for launch in launches for region in launch.tensors.values()]
    bases = [
        Region(region.name, base)
        for region in passed
        if (base := getattr(region.tensor, "_base", None)) is not None
    ]
    unique: dict[object, Region] = {}
    for region in passed + bases:
        unique.setdefault((region.address, region.shape, region.strides), region)
    return list(unique.values())


def _unread(
    session: Session, launches: Sequence[Launch], inputs: Mapping[str, torch.Tensor]
) -> Iterator[str]:
    """Say which parts of the inputs no launch loaded, and whether they lie past a lone block."""
    blocks = {}
    for tensor in inputs.values():
        region = next(_overlapping(launches, tensor), None)
        if region is None or (read := _by_element(launches, tensor, "reader") != 0).all():
            continue
        part = f"{where(~read, only='')} of " if read.any() else ""
        yield f"The kernel never reads {part}`{region.name}`."  # the file's name for it, not ours
        for constant in launches[0].constexprs:
            size = launches[0].arguments[constant]
            if (
                type(size) is int
                and size > 1
                and (read == (np.arange(read.shape[-1]) < size)).all()
            ):
                blocks[constant] = f"{constant} is fixed at {size}"
    bodies = kernels(session.submission.tree) if len(blocks) == 1 else []
    if bodies and not any(isinstance(n, ast.For | ast.While) for k in bodies for n in ast.walk(k)):
        yield f"Likely cause: {blocks.popitem()[1]} and nothing loops, so rows are cut short."


def _overlapping(launches: Sequence[Launch], tensor: torch.Tensor) -> Iterator[Region]:
    own = Region("", tensor)
    regions = (region for launch in launches for region in launch.tensors.values())
    return (region for region in regions if overlaps(region, own))


def _by_element(launches: Sequence[Launch], tensor: torch.Tensor, record: str) -> Array:
    own = Region("", tensor)
    addresses = own.address + own.offsets() * own.itemsize
    found = np.zeros(own.shape, np.int64)
    for region in _overlapping(launches, tensor):
        offsets = (addresses - region.address) // region.itemsize
        inside = region.owns(offsets)
        noted = getattr(region.history, record)[region.cells(offsets[inside])]
        found[inside] = np.where(noted != 0, noted, found[inside])
    return found


def _remarks(result: Comparison) -> Iterator[str]:
    got, want = result.got[result.wrong], result.want[result.wrong]
    if got.size > 1 and np.isnan(got).all():
        yield "Every wrong element is NaN."
    elif got.size > 1 and (want == 0).all() and (got < 0).all():
        yield "Every wrong element is negative where it should be 0."
    elif np.isfinite(got).all() and np.isfinite(want).all():
        scale = np.abs(result.want[np.isfinite(result.want)]).max()
        if np.abs(got - want).max() < 0.01 * scale:
            yield "All errors are below 1% of the largest value, but more than rounding explains."
