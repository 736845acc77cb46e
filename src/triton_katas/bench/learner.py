"""Enters a learner's file in the race, through its launcher or by replaying its launch."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

from triton_katas.bench.contestants import Contestant
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.grader.source import calls
from triton_katas.grader.submission import Submission, describe
from triton_katas.spec import Bare, Spec

_OUTPUT = "the output"
_TELLTALE_SIZES = (128, 256, 384)  # all different, so that shapes tell the tensors apart


def contestant(problem: Problem, spec: Spec, file: Submission, name: str) -> Contestant:
    """Return the contestant for a file that has been loaded.

    Raises:
        KatasError: It has no launcher, and its launch cannot be replayed.
    """
    wanted = [*spec.trace.args]
    launcher = getattr(file.module, problem.slug, None)
    if callable(launcher) and _takes(launcher, wanted):
        return Contestant(name, "yours", launcher, _renamed(launcher))
    advice = f"To race it, give it the launcher {problem.slug}({', '.join(wanted)})"
    if spec.bare is None:
        raise KatasError(f"{name} has no launcher. {advice}.")
    try:
        replay = _Replay(file, problem.kernel, spec.bare)
    except Exception as error:
        cause = str(error) if isinstance(error, KatasError) else describe(error)
        raise KatasError(f"cannot replay the launch in {name}: {cause}. {advice}.") from None
    return Contestant(f"{name}, kernel only", "yours", lambda launch: launch(), replay.setup)


def _takes(function: Callable[..., Any], arguments: list[str]) -> bool:
    for args, kwargs in ((arguments, {}), ([], dict.fromkeys(arguments))):
        with contextlib.suppress(TypeError):
            inspect.signature(function).bind(*args, **kwargs)
            return True
    return False


def _renamed(launcher: Callable[..., Any]) -> Callable[..., Mapping[str, Any]]:
    """Return a setup that passes the arguments in order, if the learner gave them other names."""
    parameters = inspect.signature(launcher).parameters
    any_name = any(each.kind == each.VAR_KEYWORD for each in parameters.values())

    def setup(**arguments: Any) -> Mapping[str, Any]:
        if any_name or set(arguments) <= set(parameters):
            return arguments
        return dict(zip(parameters, arguments.values(), strict=False))

    return setup


@dataclass
class _Launched(BaseException):
    """Stops `run()` at its launch. It is no `Exception`, which `run()` might catch."""

    grid: Any
    values: dict[Any, Any]  # by position or keyword


class _Trap:
    """Stands in for the kernel."""

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*args: Any, **kwargs: Any) -> None:
            raise _Launched(grid, {**dict(enumerate(args)), **kwargs})

        return launch


class _Replay:
    """Launches a kernel as its file's `run()` would at a workload's sizes, on our tensors."""

    def __init__(self, file: Submission, kernel: str, bare: Bare) -> None:
        self.module, self.kernel, self.bare = file.module, kernel, bare
        self.allocate = torch.zeros if any(calls(file.tree, "atomic_add")) else torch.empty
        sizes = dict(zip(bare.sizes[0], _TELLTALE_SIZES, strict=False))
        values = self._catch(sizes).values
        shapes = {key: tuple(v.shape) for key, v in values.items() if isinstance(v, torch.Tensor)}
        self.places = {}
        for role, axes in {**bare.inputs, _OUTPUT: bare.output}.items():
            shape = tuple(sizes[axis] for axis in axes)
            found = [key for key in shapes if shapes[key] == shape]
            if len(found) != 1:
                raise KatasError(f"{len(found)} of its tensors have the shape of {role}")
            self.places[role] = found[0]

    def setup(self, **arguments: Any) -> Mapping[str, Any]:
        sizes = {name: arguments[name] for name in self.bare.sizes[0] if name in arguments}
        inputs = {name: arguments[name] for name in self.bare.inputs}
        for name, axes in self.bare.inputs.items():
            sizes.update(zip(axes, inputs[name].shape, strict=True))
        launched = self._catch(sizes)
        grid, values = launched.grid, launched.values
        if not all(values[place].is_contiguous() for place in self.places.values()):
            raise KatasError("run() passes strided views, so its launch cannot be replayed")
        theirs = values.pop(self.places[_OUTPUT])
        like = next(iter(inputs.values()), theirs)
        shape, options = theirs.shape, {"dtype": like.dtype, "device": like.device}
        values.update({self.places[name]: tensor for name, tensor in inputs.items()})
        kernel = getattr(self.module, self.kernel)

        def launch() -> torch.Tensor:
            output = self.allocate(shape, **options)
            given = values | {self.places[_OUTPUT]: output}
            args = [given.pop(place) for place in range(sum(type(key) is int for key in given))]
            kernel[grid](*args, **given)
            return output

        return {"launch": launch}

    def _catch(self, sizes: Mapping[str, int]) -> _Launched:
        try:
            with mock.patch.object(self.module, self.kernel, _Trap()):
                self.module.run(**sizes)
        except _Launched as launched:
            return launched.with_traceback(None)  # whose frames would keep run()'s tensors alive
        raise KatasError(f"run() did not launch {self.kernel}")
