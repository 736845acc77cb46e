"""Runs source text in the interpreter and returns its picture. Call `pretend_cuda` first."""

import ast
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from triton_katas import interpreter
from triton_katas.errors import KatasError
from triton_katas.grader.adapter.replay import sizes_of
from triton_katas.grader.harness import no_debugger
from triton_katas.interpreter import Fault, KernelError, Launch
from triton_katas.plumbing.advice import Advice
from triton_katas.spec import Case, Spec, Tensor, tensors
from triton_katas.submission.file import Submission, bound
from triton_katas.submission.syntax import functions
from triton_katas.trace.drawing import draw
from triton_katas.trace.resizing import replace_constants
from triton_katas.trace.scenes import MOST_ELEMENTS

MOST_LAUNCHES = 6
_SEVERAL_PROGRAMS = 3
_Action = Callable[[Submission], object]


@dataclass(frozen=True)
class Picture:
    """A drawn trace."""

    html: str  # it needs `picture.css` and, to move, `picture.js`, both in `docs/assets/`
    ran: str  # what was run, in plain words
    fault: str  # what stopped the kernel, with its line, or nothing


@dataclass
class _Trace:
    ran: str
    launches: list[Launch] = field(default_factory=list)
    fault: Fault | None = None
    error: str = ""

    def outcome(self) -> object:
        """Return what a change of block sizes must leave as it was."""
        written = [r.written().tobytes() for each in self.launches for r in each.tensors.values()]
        return self.error, (type(self.fault), self.fault.line) if self.fault else written

    def picture(self, spoiler: bool = False, main: str = "") -> Picture:
        html = draw(self.launches, self.fault, spoiler=spoiler, main=main)
        fault = f"line {self.fault.line}: {self.fault}" if self.fault else self.error
        if not html:
            raise KatasError(f"nothing to draw: {fault or 'no kernel loaded or stored anything'}")
        return Picture(html, self.ran, fault)


class _Enough(BaseException):
    """Ends a script that has launched as much as one picture shows."""


class _TooLarge(BaseException):
    """Ends a script before a launch that no picture could show."""


def of_solution(source: str, slug: str, spec: Spec) -> Picture:
    """Draw a solution at its spec's small size, with its source lines folded away."""
    action = partial(_call_launcher, slug, spec.trace)
    trace = _trace(source, "solution.py", spec.trace.name, action, spec.trace_constants)
    picture = trace.picture(spoiler=True, main=f"{slug}_kernel")
    if picture.fault:
        raise KatasError(f"the case `trace` failed at {picture.fault}")
    return picture


def of_source(
    source: str,
    filename: str,
    problem: tuple[str, Spec] | None = None,
    values: Mapping[str, int] | None = None,
) -> Picture:
    """Draw anyone's file. `values` are arguments for its `run()`, and new values for its constants.

    Without those, a solution to a `problem` runs at the size of that page's picture, with blocks
    shrunk to suit, as long as that changes neither what it writes nor whether it faults.
    """
    if values or not problem or not (calls := _calls(Submission(source, filename), *problem)):
        return _as_written(source, filename, values or {}).picture()
    return _most_telling(source, filename, problem[1], calls).picture()


def of_call(
    source: str, filename: str, problem: tuple[str, Spec], call: Case | Mapping[str, int]
) -> Picture:
    """Draw a solution on one case, or its `run()` at these sizes, with blocks shrunk to suit."""
    slug, spec = problem
    named: tuple[str, _Action]
    if isinstance(call, Case):
        named = call.name, partial(_call_launcher, slug, call)
    else:
        named = _spelled_run(call), partial(_call_run, call)
    return _most_telling(source, filename, spec, [named]).picture()


def _most_telling(
    source: str, filename: str, spec: Spec, calls: list[tuple[str, _Action]]
) -> _Trace:
    attempt = partial(_trace, source, filename)
    small, *larger = calls
    own, shrunk = attempt(*small, {}), attempt(*small, spec.trace_constants)
    # A grid that did not grow may be sized from literals, which shrinking would leave behind.
    faithful = _programs(shrunk) > _programs(own) or _programs(own) >= _SEVERAL_PROGRAMS
    if faithful and own.outcome() == shrunk.outcome():
        return shrunk
    traces = itertools.chain([own], (attempt(name, action, {}) for name, action in larger))
    return next(filter(_is_telling, traces), own)


def _is_telling(trace: _Trace) -> bool:
    """Tell whether it went wrong, or shows several programs and an edge that does not fit."""
    if trace.fault or trace.error:
        return True
    masks = [a.mask for each in trace.launches for a in each.accesses if a.mask is not None]
    written = [r.written() for each in trace.launches for r in each.tensors.values() if r.stores]
    return _programs(trace) >= _SEVERAL_PROGRAMS and not all(a.all() for a in masks + written)


def _programs(trace: _Trace) -> int:
    return max((math.prod(launch.grid) for launch in trace.launches), default=0)


def _calls(submission: Submission, slug: str, spec: Spec) -> list[tuple[str, _Action]]:
    """Return named ways to call the file: the page's size, then the problem's from the smallest."""
    if slug in functions(submission.tree):
        cases = [c for c in spec.cases if not (c.gpu_only or c.raises or c.call or c.advisory)]
        return [(c.name, partial(_call_launcher, slug, c)) for c in (spec.trace, *cases[:12])]
    if not spec.bare or "run" not in functions(submission.tree):
        return []
    small = sizes_of(spec.bare, spec.trace.args)
    return [(_spelled_run(sizes), partial(_call_run, sizes)) for sizes in (small, *spec.bare.sizes)]


def _as_written(source: str, filename: str, values: Mapping[str, int]) -> _Trace:
    tree = Submission(source, filename).tree
    run = functions(tree).get("run")
    parameters = {arg.arg for arg in ast.walk(run.args) if isinstance(arg, ast.arg)} if run else ()
    sizes = {name: value for name, value in values.items() if name in parameters}
    constants = {name: value for name, value in values.items() if name not in sizes}
    known = {getattr(node, "id", None) or getattr(node, "arg", None) for node in ast.walk(tree)}
    if unknown := sorted(constants.keys() - known):
        raise KatasError(f"{filename} has no constant or parameter of run() named {unknown[0]}")
    if not sizes:
        script = _trace(source, filename, "the script", None, constants)
        if script.launches or script.error or run is None:
            return script
    return _trace(source, filename, _spelled_run(sizes), partial(_call_run, sizes), constants)


def _spelled_run(sizes: Mapping[str, int]) -> str:
    return f"run({', '.join(f'{name}={value}' for name, value in sizes.items())})"


def _call_run(sizes: Mapping[str, int], submission: Submission) -> None:
    bound(submission.module.run, sizes)()


def _call_launcher(slug: str, case: Case, submission: Submission) -> None:
    launcher, arguments = getattr(submission.module, slug), tensors.make_arguments(case, "cuda")
    outputs = case.call(launcher, **arguments) if case.call else bound(launcher, arguments)()
    if case.grad is not None:
        backward(outputs, case.grad, lambda grad: tensors.make(grad, "cuda"))


def backward(outputs: Any, grad: Tensor | tuple[Tensor, ...], make: Callable[..., Any]) -> None:
    """Run the backward pass from incoming gradients made to this description."""
    several = outputs if isinstance(outputs, tuple | list) else [outputs]
    grads = [make(each) for each in (grad if isinstance(grad, tuple) else [grad])]
    torch.autograd.backward(several[: len(grads)], grads)


def _trace(
    source: str, filename: str, ran: str, action: _Action | None, constants: Mapping[str, int]
) -> _Trace:
    submission = Submission(source, filename)
    changed = replace_constants(submission.tree, constants)
    trace = _Trace(ran)

    def before(launch: Launch) -> None:
        if len(trace.launches) == MOST_LAUNCHES:
            raise _Enough
        for region in launch.tensors.values():
            if math.prod(region.shape) > MOST_ELEMENTS:
                raise _TooLarge(f"`{region.name}`, of shape {region.shape}, is too large to draw")
        changed.update(constants.keys() & launch.constexprs)
        trace.launches.append(launch)

    try:
        with (
            no_debugger(),
            interpreter.watch(trace=True, keep=False, before=before, constants=constants),
        ):
            submission.load(as_script=action is None)
            if action:
                trace.launches.clear()
                action(submission)
    except Fault as fault:
        trace.fault = fault
    except _TooLarge as error:
        limit = f"the limit is {MOST_ELEMENTS:,} elements. {Advice.SMALLER_PICTURE.words()}"
        raise KatasError(f"{error}: {limit}") from None
    except _Enough:
        trace.ran += f", as far as its first {MOST_LAUNCHES} launches"
    except KernelError as error:
        trace.error = f"line {error.line}: {error}"
    except (Exception, SystemExit) as error:
        if not isinstance(error, SystemExit) or error.code:
            frames = submission.frames(error)
            where = f"line {frames[-1].lineno}: " if frames else ""
            trace.error = f"{where}{type(error).__name__}: {error}"
    if settings := [f"{name}={constants[name]}" for name in constants if name in changed]:
        trace.ran += f", with {', '.join(settings)}"
    return trace
