"""The rules about how a right answer was reached, checked on one call in the interpreter."""

import ast
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from triton_katas.errors import Code
from triton_katas.grader.findings import Finding
from triton_katas.grader.host_work import HostWork
from triton_katas.grader.provenance import Provenance
from triton_katas.grader.session import Session
from triton_katas.grader.values import overlaps
from triton_katas.interpreter import Launch, Notice, Region
from triton_katas.interpreter.core.regions import is_descriptor
from triton_katas.spec import Rules
from triton_katas.submission.syntax import calls, kernels

_COUNTED = 1000  # elements: in fewer, a peek at each row's first one would count as a pass

Breach = tuple[str, int | None]
"""A message and its line."""


@dataclass
class Call:
    """What one call of a launcher was given and what it did.

    Attributes:
        inputs: Its tensor arguments by name.
        grad: The incoming gradient, if there is a backward pass.
        arguments: All of its arguments, as the reference takes them.
        results: The outputs.
        gradients: What the backward pass gave, by argument name.
    """

    inputs: Mapping[str, torch.Tensor]
    grad: Any = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    forward: Sequence[Launch] = ()
    backward: Sequence[Launch] = ()
    results: Sequence[torch.Tensor] = ()
    gradients: Mapping[str, torch.Tensor | None] = field(default_factory=dict)
    host: list[HostWork] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def launches(self) -> list[Launch]:
        return [*self.forward, *self.backward]


def counts_reads(rules: Rules, inputs: Mapping[str, torch.Tensor]) -> bool:
    """Return whether a call's reads are counted, which takes a trace."""
    first = next(iter(inputs.values()), None) if rules.passes else None
    return first is not None and first.numel() >= _COUNTED and first.is_contiguous()


def note(session: Session, rules: Rules, call: Call, case: str) -> None:
    """Add an error to the session for each rule that the call breaks.

    The judging goes on, since a wrong value in a later case matters more.
    """
    checks = (
        *(_copies, _waits, _timing, _passes, _loads, _atomics, _dots, _tiles, _axes),
        *(_descriptors, _backward, _large_tensors),
    )
    for check in checks:
        for message, line in check(session, rules, call):
            if all((seen.code, seen.line) != (Code.CONSTRAINT, line) for seen in session.warnings):
                text = f"{message}\nIt happened in the case {case}."
                session.warnings.append(Finding(Code.CONSTRAINT, text, line))


def _copies(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    given = {**call.inputs, "grad": call.grad}
    for name in rules.uncopied if not session.bare else ():
        tensor = given.get(name)
        if tensor is None or tensor.is_contiguous() or tensor.ndim > rules.uncopied_axes:
            continue
        view = Region(name, tensor)
        launches = call.backward if name == "grad" else call.forward
        if not launches or any(overlaps(view, region) for _, region in _regions(launches)):
            continue
        what = "the incoming gradient" if name == "grad" else f"`{name}`"
        copy = next((c for work in call.host for c in work.copies if c.tensor == name), None)
        how = f"`{copy.call}` copies {what}" if copy else f"the kernel gets a copy of {what}"
        message = (
            f"{how}, and the problem asks that it be read where it lies.\n"
            f"Pass the view itself, with its strides, which here are {view.strides}."
        )
        yield message, copy.line if copy else session.launch_line(launches[0])


def _waits(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    for wait in (wait for work in call.host for wait in work.waits if not rules.host_waits):
        of = f" of `{wait.tensor}`" if wait.tensor else ""
        message = (
            f"`{wait.call.strip('_')}`{of} makes the host wait for the GPU, which the problem "
            "forbids.\nSize the grid from shapes alone, and let the kernel load the values."
        )
        yield message, wait.line


def _timing(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    if rules.timing:
        return
    rule = "and the problem allows no timing at run time.\nChoose the config by a rule."
    for launch in call.launches:
        if launch.tuning and launch.tuning.count > 1:
            yield f"`{launch.kernel}` is autotuned, {rule}", session.launch_line(launch)
    for notice in call.notices:
        if notice.code == Code.NOT_TIMED:
            yield f"this line times a call, {rule}", session.own(notice.file, notice.line)


def _passes(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    if not (rules.passes and counts_reads(rules, call.inputs)):
        return
    name, tensor = next(iter(call.inputs.items()))
    reads = Counter[int | None]()
    for access in (access for launch in call.forward for access in launch.accesses):
        if access.kind == "load":
            live = access.offsets if access.mask is None else access.offsets[access.mask]
            reads[session.own(access.file, access.line)] += len(np.unique(live))
    totals = np.cumsum([0, *reads.values()])[1:] / tensor.numel()
    if (over := totals > rules.passes + 0.5).any():
        message = (
            f"the kernel reads {totals[-1]:.2g} elements for each one of `{name}`, and the problem "
            f"allows {rules.passes}.\nThis load takes it past that."
        )
        yield message, list(reads)[int(over.argmax())]


def _loads(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    for launch, region in _regions(call.forward if not rules.loads else ()):
        if region.loads and not region.stores:
            message = f"the kernel loads from `{region.name}`, and the problem allows no load."
            yield message, _tl_line(session, "load") or session.launch_line(launch)


def _atomics(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    use = rules.atomics(**call.arguments) if callable(rules.atomics) else rules.atomics
    here = " in this call" if callable(rules.atomics) else ""
    updated = [(launch, region) for launch, region in _regions(call.launches) if region.atomics]
    if use == "banned" and updated:
        launch, region = updated[0]
        message = (
            f"the kernel updates `{region.name}` with an atomic, and the problem allows none{here}."
            "\nAtomics add in another order on each run. Store partial sums, and add those in a "
            "further launch."
        )
        line = session.own(launch.file, int(region.history.line.max()))
        yield message, line or session.launch_line(launch)
    shared = [launch for launch in call.forward if math.prod(launch.grid) > 1]
    if use == "required" and shared and not updated:
        message = f"the problem asks that programs join their results with an atomic{here}."
        yield f"{message}\nNone ran.", session.launch_line(shared[0])


def _dots(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    dots = [(launch, dot) for launch in call.launches for dot in launch.dots]
    if rules.dot == "always" and call.forward and not any(each.dots for each in call.forward):
        message = "the problem asks for `tl.dot` on every path, and none ran on this one."
        yield message, session.launch_line(call.forward[0])
    for launch, dot in dots if not rules.tf32 else ():
        if (dot.dtype, dot.precision) == ("fp32", "tf32"):
            message = (
                f"on {session.target} this `tl.dot` rounds float32 to TF32, about three digits, "
                'and the problem says never TF32.\nPass input_precision="ieee".'
            )
            yield message, session.own(launch.file, dot.line) or session.launch_line(launch)


def _tiles(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    for launch, region in _regions(call.forward if rules.tiled else ()):
        if launch.dots and region.stores:
            tile = sum(dot.shape[0] * dot.shape[1] for dot in launch.dots)
            writers = region.history.writer
            if (most := np.bincount(writers[writers > 0]).max(initial=0)) > tile:
                message = (
                    f"the problem asks for one program a tile, and one program stores {most} "
                    f"elements, where its `tl.dot` makes {tile}."
                )
                yield message, session.launch_line(launch)


def _axes(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    main = [launch for launch in call.forward if launch.kernel == session.task.kernel]
    for axis, wanted in enumerate(rules.axes(**call.arguments) if rules.axes and main else ()):
        if wanted is not None and (ran := sum(launch.grid[axis] for launch in main)) != wanted:
            message = f"the problem asks for {wanted} programs on grid axis {axis}, not {ran}."
            yield message, session.launch_line(main[0])


def _descriptors(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    if not rules.descriptors:
        return
    # A kernel that makes its own descriptors is given pointers, and only its text tells them apart.
    makes_them = any(calls(session.submission.tree, "make_tensor_descriptor"))
    for launch, region in _regions(call.forward):
        if is_descriptor(launch.arguments.get(region.name)) or region.name not in launch.arguments:
            continue
        if len(region.shape) == 2 and (region.loads or region.stores):
            line = _tl_line(session, "load" if region.loads else "store")
            if line or not makes_them:
                message = "the problem asks for descriptors, and this access goes through pointers."
                yield message, line or session.launch_line(launch)
                return


def _backward(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    most = rules.backward_launches
    if most is not None and len(call.backward) > most:
        names = ", ".join(launch.kernel for launch in call.backward)
        message = f"the backward pass makes {len(call.backward)} launches, and may make {most}: "
        yield f"{message}{names}.", session.launch_line(call.backward[most])
    for name, gradient in call.gradients.items() if rules.stored_gradients else ():
        if gradient is not None and call.backward and not call.provenance.stores(gradient):
            message = f"{name}.grad is right, but torch finishes it, where a kernel must."
            line = session.submission.last_line_of("backward")
            yield message, line or session.launch_line(call.backward[-1])
            return


def _large_tensors(session: Session, rules: Rules, call: Call) -> Iterator[Breach]:
    size = rules.too_large(**call.arguments) if rules.too_large and call.backward else None
    if size is None:
        return
    large: list[tuple[Launch, Region]] = []
    for launch, region in _regions(call.launches):
        filled = min(region.stores + region.atomics, math.prod(region.shape))
        if filled >= size and not any(overlaps(region, other) for _, other in large):
            large.append((launch, region))
    results = [tensor for tensor in (*call.results, *call.gradients.values()) if tensor is not None]
    if len(large) > sum(tensor.numel() >= size for tensor in results):
        launch, region = large[0]
        message = (
            f"the kernel fills `{region.name}`, of shape {region.shape}, and the problem allows no "
            f"workspace of {size:,} elements here.\nCompute those values again where they are used."
        )
        yield message, session.own(launch.file, int(region.history.line.max()))


def _regions(launches: Sequence[Launch]) -> Iterator[tuple[Launch, Region]]:
    return ((launch, region) for launch in launches for region in launch.tensors.values())


def _tl_line(session: Session, name: str) -> int | None:
    """Return the first line on which a kernel calls `tl.<name>`."""
    found = (call for kernel in kernels(session.submission.tree) for call in calls(kernel, name))
    lines = [call.lineno for call in found if ast.unparse(call.func) == f"tl.{name}"]
    return min(lines, default=None)
