"""Stands between `kernel[grid](...)` and whatever runs it: the interpreter, a GPU or a compiler."""

import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from triton_katas.errors import Code
from triton_katas.interpreter.core.callers import user_line
from triton_katas.interpreter.core.faults import Fault, KernelError, StaticAssertion
from triton_katas.interpreter.core.launches import Launch, Tuning
from triton_katas.interpreter.core.regions import regions_of
from triton_katas.interpreter.core.signatures import constexpr_names, definition
from triton_katas.interpreter.core.watching import UNWATCHED, state
from triton_katas.interpreter.device import driver
from triton_katas.interpreter.operations import execution, language

_jit_run, _autotuner_run, _autotuner_bench = JITFunction.run, Autotuner.run, Autotuner._bench
_heuristics_run = Heuristics.run

_Origin = tuple[Any, tuple[Any, ...], dict[str, Any]]  # the outermost wrapper, and its arguments


@dataclass
class _Route:
    """Where launches go, and what the autotuner is doing."""

    execute: Callable[[Any, Launch], Any]
    every_config: bool = False
    origin: _Origin | None = None
    tuner: tuple[Any, list[Any]] | None = None
    timing: bool = False
    replay: tuple[Launch, dict[str, Any]] | None = None  # the original, and what is changed


def _on_gpu(kernel: Any, launch: Launch) -> Any:
    binary = _jit_run(kernel, grid=launch.grid, warmup=False, **launch.arguments, **launch.options)
    return driver.Watched(kernel, launch.options, binary)


_route = _Route(_on_gpu)


@cache
def install() -> None:
    JITFunction.run = _run
    Heuristics.run = _guess
    Autotuner.run = _tune
    Autotuner._bench = _time_config
    if triton.knobs.runtime.interpret:
        driver.install()
        language.install()
        InterpretedFunction.run = _run
        _route.execute = execution.execute


@contextmanager
def routed(**changes: Any) -> Iterator[None]:
    """Change fields of the route for the launches in this block."""
    global _route
    outer, _route = _route, replace(_route, **changes)
    try:
        yield
    finally:
        _route = outer


def _is_plain() -> bool:
    """Tell whether a launch goes to a GPU unwatched, when the host's time may be measured."""
    return state.watch is UNWATCHED and _route.execute is _on_gpu


def _run(kernel: Any, /, *args: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
    if _is_plain() or (warmup and _route.execute is _on_gpu):
        return _jit_run(kernel, *args, grid=grid, warmup=warmup, **keywords)
    if warmup:
        return driver.NoBinary()
    for hook in kernel.pre_run_hooks if _route.execute is not _on_gpu else ():
        hook(*args, **keywords)
    launch, watch = _describe(kernel, args, grid, keywords), state.watch
    if _route.timing:
        return _execute(kernel, launch)
    if watch.keep:
        watch.launches.append(launch)
    if watch.before:
        watch.before(launch)
    result = _execute(kernel, launch)
    if watch.after:
        watch.after(launch)
    return result


def _describe(kernel: Any, args: tuple[Any, ...], grid: Any, keywords: dict[str, Any]) -> Launch:
    function = kernel.fn
    signature = inspect.signature(function)
    named = {name: value for name, value in keywords.items() if name in signature.parameters}
    try:
        bound = signature.bind(*args, **named)
    except TypeError as error:
        raise TypeError(f"{function.__name__}{tuple(signature.parameters)}: {error}") from None
    bound.apply_defaults()
    original, changes = _route.replay or (None, {})
    arguments = bound.arguments | changes
    constexprs = constexpr_names(function)
    arguments |= {name: v for name, v in state.watch.constants.items() if name in constexprs}
    origin = _route.origin or (kernel, args, keywords | {"grid": grid, "warmup": False})
    call_file, call_line = (original.call_file, original.call_line) if original else user_line()
    return Launch(
        kernel=function.__name__,
        file=function.__code__.co_filename,
        line=definition(function).lineno,
        call_file=call_file,
        call_line=call_line,
        grid=_sizes(grid(dict(arguments)) if callable(grid) else grid),
        arguments=arguments,
        constexprs=constexprs,
        options={name: value for name, value in keywords.items() if name not in named},
        tuning=_tuning(),
        _again=partial(_replay, origin),
        tensors=regions_of(arguments),
    )


def _sizes(grid: Any) -> tuple[int, ...]:
    try:
        sizes = tuple(operator.index(size) for size in grid)
    except TypeError:
        raise TypeError(f"the grid must be a tuple of ints, such as (4,), not {grid!r}") from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        raise ValueError(f"the grid must have one to three sizes, none negative, not {sizes}")
    return sizes


def _execute(kernel: Any, launch: Launch) -> Any:
    for name, region in launch.tensors.items():
        if region.span and state.on_host(region.tensor):
            message = f"`{name}` is a CPU tensor, which a kernel on a GPU cannot be given."
            state.watch.notice(Code.CPU_TENSOR, launch.call_file, launch.call_line, message)
    try:
        binary = None if state.watch.dry else _route.execute(kernel, launch)
    except Fault as fault:
        state.watch.fault = state.watch.fault or fault
        raise
    return driver.NoBinary(kernel, launch.options) if binary is None else binary


def _replay(origin: _Origin, launch: Launch, changes: dict[str, Any]) -> None:
    if unknown := changes.keys() - launch.arguments.keys():
        raise TypeError(f"{launch.kernel} has no parameter {', '.join(sorted(unknown))}")
    outermost, args, keywords = origin
    given = dict(zip(outermost.arg_names, args, strict=False)) | keywords
    given |= {name: value for name, value in changes.items() if name in given}
    with routed(origin=None, tuner=None, replay=(launch, changes)):
        outermost.run(**given)


@contextmanager
def _entered(wrapper: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Iterator[None]:
    with routed(origin=_route.origin or (wrapper, args, dict(keywords))):
        yield


def _guess(heuristics: Any, /, *args: Any, **keywords: Any) -> Any:
    if _is_plain():
        return _heuristics_run(heuristics, *args, **keywords)
    with _entered(heuristics, args, keywords):
        return _heuristics_run(heuristics, *args, **keywords)


def _tuning() -> Tuning | None:
    if _route.tuner is None:
        return None
    tuner, configs = _route.tuner
    chosen = getattr(tuner, "best_config", None)
    return Tuning(
        index=next((i for i, config in enumerate(configs) if config is chosen), 0),
        count=len(configs),
        protected=(*tuner.reset_to_zero, *tuner.restore_value),
        hooked=tuner.user_defined_pre_hook or any(config.pre_hook for config in configs),
    )


def _time_config(tuner: Any, /, *args: Any, **keywords: Any) -> Any:
    with routed(timing=True):
        return _autotuner_bench(tuner, *args, **keywords)


def _tune(tuner: Any, /, *args: Any, **keywords: Any) -> Any:
    if _is_plain():
        return _autotuner_run(tuner, *args, **keywords)
    with _entered(tuner, args, keywords):
        chosen = state.watch.config
        if chosen is None and _route.execute is _on_gpu and not state.watch.dry:
            with routed(tuner=(tuner, tuner.configs)):
                return _autotuner_run(tuner, *args, **keywords)
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = [*(tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs)]
        with routed(tuner=(tuner, configs)):
            if _route.every_config or state.watch.every_config:
                return [_run_config(tuner, config, args, keywords) for config in configs][-1]
            chosen = (chosen or 0) % len(configs)
            return _run_first_valid(tuner, configs[chosen:] + configs[:chosen], args, keywords)


def _run_first_valid(
    tuner: Any, configs: list[Any], args: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    if state.watch.tuning_runs and len(tuner.configs) > 1 and _is_new_key(tuner, keywords):
        _time(tuner, configs, args, keywords)
    for config in configs[:-1]:
        listed = len(state.watch.launches)
        with _skipping_the_unfit():
            return _run_config(tuner, config, args, keywords)
        del state.watch.launches[listed:]
    return _run_config(tuner, configs[-1], args, keywords)


@contextmanager
def _skipping_the_unfit() -> Iterator[None]:
    """Pass over a config that fails a `tl.static_assert` or does not fit, as the autotuner does."""
    try:
        yield
    except (CompileTimeAssertionFailure, OutOfResources, PTXASError):
        pass
    except KernelError as error:
        if not isinstance(error.__cause__, StaticAssertion):
            raise


def _time(tuner: Any, configs: list[Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    """Make the timing runs by the autotuner's own code, hooks and all. The first config wins.

    A GPU runs every config many times. One run of a loser and one of the winner stand for those.
    """
    tuner.do_bench = lambda call, **_: call()
    try:
        for config in (configs[-1], configs[0]):
            with _skipping_the_unfit():
                _time_config(tuner, *args, config=config, **keywords)
    finally:
        del tuner.do_bench
    tuner.pre_hook(tuner.nargs | keywords | configs[0].all_kwargs(), reset_only=True)


def _run_config(tuner: Any, config: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if twice := keywords.keys() & config.kwargs.keys():
        raise ValueError(
            f"Conflicting meta-parameters: {', '.join(sorted(twice))}. "
            "The autotuner sets them, so the launch must not."
        )
    keywords = keywords | config.all_kwargs()
    tuner.best_config = config
    if config.pre_hook:
        config.pre_hook(tuner.nargs | keywords)
    return tuner.fn.run(*args, **keywords)


def _is_new_key(tuner: Any, keywords: dict[str, Any]) -> bool:
    named = tuner.nargs | keywords
    dtypes = [str(value.dtype) for value in named.values() if hasattr(value, "dtype")]
    key = (id(tuner), *(named.get(name) for name in tuner.keys), *dtypes)
    new = key not in state.watch.tuned
    state.watch.tuned.add(key)
    return new
