"""Runs Triton's own code generator on an interpreted kernel, with no compiler behind it.

The generator is Python, and most refusals are its own: of names, syntax, types and shapes. So they
can be had in a browser, in Triton's words. Later stages refuse more, as for shared memory.
"""

import importlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache
from io import StringIO
from types import SimpleNamespace
from typing import Any

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.nvidia.compiler import CUDABackend
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import ConstexprFunction, JITFunction

from triton_katas.interpreter.compiler import no_ir
from triton_katas.interpreter.compiler.reports import Compiled, blank_report, explained
from triton_katas.interpreter.compiler.specialising import specialised
from triton_katas.interpreter.core.faults import Unavailable
from triton_katas.interpreter.core.launches import Launch
from triton_katas.interpreter.core.targets import Target
from triton_katas.interpreter.core.watching import Watch, state
from triton_katas.interpreter.device.driver import gpu_target
from triton_katas.interpreter.device.libtriton import specialize
from triton_katas.interpreter.operations import language
from triton_katas.interpreter.operations.swapping import swapped

# Limits that a browser meets sooner than a compiler, and whatever our builder cannot do.
_OUR_LIMITS = re.compile(rf"^RecursionError|^MemoryError|\b{no_ir.Anything.__name__}\b")


class FrontEnd:
    """Reports on launches for one NVIDIA GPU, each kernel once for each way it is specialised."""

    def __init__(self, target: Target) -> None:
        self._name = f"{target.name} (front end only)"
        self._backend = CUDABackend(gpu_target(target))
        self._module = _code_generator()
        self._twins: dict[Any, Any] = {}
        self._seen: set[str] = set()
        self._generator: Any = None  # the one at work: each function has its own

    def report(self, kernel: Any, launch: Launch) -> Compiled | None:
        """Return the report, or `None` if it would repeat an earlier one or cannot be had."""
        report = blank_report(launch, self._name)
        try:
            with self._as_if_compiling():
                twin = self._compilable(kernel)
                arguments = {name: self._compilable(v) for name, v in launch.arguments.items()}
                given = replace(launch, arguments=arguments)
                source, options = specialised(twin, given, self._backend)
                if not self._is_new(id(twin), source.signature, source.constants, options):
                    return None
                hooks = self._backend.get_codegen_implementation(options)
                modules = self._backend.get_module_map()
                self._module.ast_to_ttir(twin, source, no_ir.Anything(), options, hooks, modules)
        except (Unavailable, MemoryError, RecursionError):
            return None
        except Exception as error:
            refusal = explained(error, self._twins.values(), launch)
            if _OUR_LIMITS.search(refusal.message) or not self._is_new(refusal, launch.tuning):
                return None
            return replace(report, refusal=refusal)
        return report

    def _is_new(self, *key: Any) -> bool:
        count = len(self._seen)
        self._seen.add(repr(key))
        return len(self._seen) > count

    def _compilable(self, value: Any) -> Any:
        """Return what this value would be in a process that compiles."""
        if isinstance(value, InterpretedFunction):
            if value not in self._twins:
                self._twins[value] = _Twin(value, self._compilable)
            return self._twins[value]
        if type(value) is tl.constexpr and callable(value.value):
            return tl.constexpr(self._compilable(value.value))
        if type(value) is tuple:
            return tuple(map(self._compilable, value))
        return language.own_of(value)

    @contextmanager
    def _as_if_compiling(self) -> Iterator[None]:
        def visit(generator: Any, node: Any) -> Any:
            outer, self._generator = self._generator, generator
            value = own_visit(generator, node)
            self._generator = outer
            return self._compilable(value)

        def call(helper: Any, /, *args: Any, **keywords: Any) -> Any:  # as `x.sum()` does
            return self._generator.call_JitFunction(self._compilable(helper), args, keywords)

        with ExitStack() as stack:
            stack.enter_context(language.as_tritons_own())
            generator = self._module.CodeGenerator
            own_visit = generator.visit
            changes = [
                (generator, "visit", visit),
                (InterpretedFunction, "__call__", call),
                (ConstexprFunction, "cache_key", ""),
                (sys.modules[JITFunction.__module__], "native_specialize_impl", specialize),
                (ir, "builder", no_ir.Builder),
                (ir, "make_attr", no_ir.Anything),
                (state, "watch", Watch()),  # what the front end lacks is no fault of the file
            ]
            stack.enter_context(swapped(changes))
            stack.enter_context(triton.knobs.runtime.scope())
            triton.knobs.runtime.interpret = False
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(redirect_stdout(StringIO()))  # `tl.static_print`
            yield


class _Twin(JITFunction):  # type: ignore[misc]
    """An interpreted function, as `triton.jit` would have made it for the compiler."""

    cache_key = ""  # nothing is kept, and Triton's way to this key fails on interpreted helpers

    def __init__(self, interpreted: Any, compilable: Callable[[Any], Any]) -> None:
        super().__init__(interpreted.fn, **interpreted.kwargs | {"repr": None})
        self._compilable = compilable

    def get_capture_scope(self) -> dict[str, Any]:
        scope = super().get_capture_scope()
        return {name: self._compilable(scope[name]) for name in scope.keys() & _words(self.src)}


def _words(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


@cache
def _code_generator() -> Any:
    """Import it without Gluon, from which it takes two names, and which needs the real binary."""
    gluon = "triton.experimental.gluon"
    lacking = gluon not in sys.modules
    with language.as_tritons_own():  # since it keeps some of the language's functions
        sys.modules.setdefault(gluon, SimpleNamespace(language=tl))  # type: ignore[arg-type]
        try:
            return importlib.import_module("triton.compiler.code_generator")
        finally:
            if lacking:
                del sys.modules[gluon]
