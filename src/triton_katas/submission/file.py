"""A user's file as one object, which is parsed once and can travel to a child process."""

import ast
import inspect
import linecache
import re
import sys
import traceback
import types
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from inspect import Parameter
from pathlib import Path
from typing import Any

from triton_katas.errors import KatasError
from triton_katas.submission.neighbours import neighbours
from triton_katas.submission.syntax import calls, functions


class InvalidPython(KatasError):
    """A file that Python cannot parse. `what` is the error without its place."""

    def __init__(self, filename: str, what: str, line: int | None = None) -> None:
        super().__init__(f"{Path(filename).name}, line {line or 1}: {what}")
        self.what, self.line = what, line


class Submission:
    """A user's file. One with a syntax error raises `InvalidPython`.

    Its frames are called `filename`, which need not exist. `module` is empty until `load` has run.
    """

    def __init__(self, source: str, filename: str) -> None:
        self.source, self.filename = source, filename
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(source, "<file>", "exec")  # finds more than parsing, as a stray `return`
                self.tree = ast.parse(source)
        except SyntaxError as error:
            what = f"{type(error).__name__}: {error.msg}"
            raise InvalidPython(filename, what, error.lineno) from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise InvalidPython(filename, f"Python cannot parse the file: {error}") from None
        self.functions = functions(self.tree)
        self.module = types.ModuleType("katas_submission")

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Submission, (self.source, self.filename)

    def load(self, *, as_script: bool = False) -> None:
        """Run the file's top level.

        Unless it runs `as_script`, a trailing `print(run())` is left out: the grader calls `run()`
        itself, at sizes that an interpreter can finish.
        """
        lines = [f"{line}\n" for line in self.source.split("\n")]
        # Triton reads a kernel's source through this cache. With no date, the entry stays.
        linecache.cache[self.filename] = (len(self.source), None, lines, self.filename)
        body = [node for node in self.tree.body if as_script or not _only_calls_run(node)]
        if as_script:
            self.module.__name__ = "__main__"
        self.module.__file__ = self.filename
        sys.modules[self.module.__name__] = self.module
        code = compile(ast.Module(body, []), self.filename, "exec", dont_inherit=True)
        exec(code, vars(self.module))

    def run_as_script(self) -> None:
        """Run the file as `python` would. An exit with no error is one way to end."""
        try:
            self.load(as_script=True)
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise

    def only_for_a_script(self) -> list[ast.stmt]:
        """Return the statements that `load` runs only `as_script`."""
        found: list[ast.stmt] = []
        for node in self.tree.body:
            if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
                found += node.body
            elif _only_calls_run(node):
                found.append(node)
        return found

    def whole_text(self) -> str:
        """Return its source and that of the modules which it imports from its own folder."""
        return "\n".join([self.source, *self._neighbours.values()])

    def home_of(self, function: str) -> Path | None:
        """Return the module beside it that defines this function, if it does not itself."""
        definition = re.compile(rf"^[ \t]*def[ \t]+{re.escape(function)}\b", re.MULTILINE)
        homes = (path for path, text in self._neighbours.items() if definition.search(text))
        return None if function in self.functions else next(homes, None)

    @cached_property
    def _neighbours(self) -> dict[Path, str]:
        return neighbours(self.source, self.filename)

    def line_of(self, function: str) -> int | None:
        """Return the line on which this function is defined."""
        node = self.functions.get(function)
        return node.lineno if node else None

    def last_line_of(self, function: str) -> int | None:
        """Return the line on which this function's last statement begins."""
        node = self.functions.get(function)
        return node.body[-1].lineno if node else None

    def refusal_at(self, line: int | None) -> ast.stmt | None:
        """Return the `raise` or `assert` statement that begins on this line, if one does."""
        found = (node for node in ast.walk(self.tree) if isinstance(node, ast.Raise | ast.Assert))
        return next((node for node in found if node.lineno == line), None)

    def line_in(self, frame: types.FrameType | None) -> int | None:
        """Return the line that the file has reached, seen from a frame that it called."""
        while frame is not None and frame.f_code.co_filename != self.filename:
            frame = frame.f_back
        return frame.f_lineno if frame else None

    def frames(self, error: BaseException) -> list[traceback.FrameSummary]:
        """Return the file's own frames in the tracebacks of `error` and its causes."""
        found = [
            frame
            for link in causes(error)
            for frame in traceback.extract_tb(link.__traceback__)
            if frame.filename == self.filename
        ]
        return list({(frame.name, frame.lineno): frame for frame in found}.values())


def causes(error: BaseException) -> list[BaseException]:
    """Return `error` and the errors that it was raised from, outermost first."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    return chain


def describe(error: BaseException) -> str:
    """Return the error's type and message, cut short if it runs on."""
    text = "".join(traceback.format_exception_only(error)).strip()
    return text if len(text) <= 2000 else f"{text[:2000]} ..."


def bound(function: Callable[..., Any], arguments: Mapping[str, Any]) -> partial[Any]:
    """Give `function` its arguments by keyword; or in order, if its author renamed them."""
    known = signature(function).parameters
    by_name = {name.lower(): name for name, p in known.items() if p.kind != p.POSITIONAL_ONLY}
    if all(name in by_name.values() for name in arguments):
        return partial(function, **arguments)
    if all(name.lower() in by_name for name in arguments):
        return partial(function, **{by_name[n.lower()]: value for n, value in arguments.items()})
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in known.values()):
        return partial(function, **arguments)
    names = [*arguments]
    last = max(i for i, name in enumerate(names) if name.lower() not in by_name)
    in_order = [*known][: last + 1]
    if any(by_name[name.lower()] in in_order for name in names[last + 1 :]):
        return partial(function, *arguments.values())
    keywords = {by_name[name.lower()]: arguments[name] for name in names[last + 1 :]}
    return partial(function, *(arguments[name] for name in names[: last + 1]), **keywords)


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return a function's signature. One registered with `torch.library` has it in its schema."""
    operator = getattr(function, "_opoverload", None) or getattr(function, "default", function)
    if (schema := getattr(operator, "_schema", None)) is None:
        return inspect.signature(function)
    return inspect.Signature(
        [
            Parameter(
                argument.name,
                Parameter.KEYWORD_ONLY if argument.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
                default=None if argument.has_default_value() else Parameter.empty,
            )
            for argument in schema.arguments
        ]
    )


def takes(function: Any, arguments: Mapping[str, Any]) -> bool:
    """Return whether this is a function that can be called with these arguments."""
    try:
        call = bound(function, arguments)
        signature(call.func).bind(*call.args, **call.keywords)
    except (TypeError, ValueError):
        return False
    return True


def _only_calls_run(node: ast.stmt) -> bool:
    """Return whether the statement calls `run()` and defines nothing."""
    if isinstance(node, ast.For | ast.If) and not node.orelse:
        plain = all(isinstance(inner, ast.Expr | ast.Assert) for inner in node.body)
    else:
        plain = isinstance(node, ast.Expr | ast.Assert)
    return plain and any(isinstance(found.func, ast.Name) for found in calls(node, "run"))
