"""Turns source text into a module, and its errors into findings that show its own frames."""

import ast
import inspect
import linecache
import sys
import traceback
import types
from collections.abc import Callable, Mapping
from typing import Any

from triton_katas.grader.findings import Rejected
from triton_katas.grader.source import calls, functions, parse

_FRAMES_SHOWN = 8


class Submission:
    """A file that is being judged.

    Attributes:
        filename: What its frames are called. No such file need exist.
        module: Empty until `load` has run.
    """

    def __init__(self, source: str, filename: str) -> None:
        self.source = source
        self.filename = filename
        self.tree = parse(source)
        self.functions = functions(self.tree)
        self.module = types.ModuleType("katas_submission")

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

    def line_of(self, function: str) -> int | None:
        """Return the line on which this function is defined."""
        node = self.functions.get(function)
        return node.lineno if node else None

    def last_line_of(self, function: str) -> int | None:
        """Return the line on which this function's last statement begins."""
        node = self.functions.get(function)
        return node.body[-1].lineno if node else None

    def line_text(self, line: int | None) -> str:
        """Return the text of this line."""
        return "".join(self.source.split("\n")[line - 1 : line]) if line else ""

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

    def crash(self, error: BaseException, during: str) -> Rejected:
        """Return the finding for an error that the file's host code raised."""
        frames = self.frames(error)
        line = frames[-1].lineno if frames else None
        if isinstance(error, NotImplementedError) and "TODO" in str(error):
            return Rejected("not-implemented", f"this part is still to write. {error}", line)
        if isinstance(error, SystemExit):
            what = f"the file called sys.exit({'' if error.code is None else repr(error.code)})"
        elif isinstance(error, EOFError) and any(calls(self.tree, "input")):
            what = "the file waits for input(), and nobody is there to type"
        else:
            what = describe(error)
        stack = [f"  line {f.lineno}, in {f.name}: {f.line}" for f in frames[-_FRAMES_SHOWN:]]
        trace = ["Traceback, innermost last:", *stack] if len(stack) > 1 else []
        return Rejected("crash", "\n".join([what, f"It happened {during}.", *trace]), line)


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


def call(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Call `function` by keyword; or in order, if its author renamed the parameters."""
    known = inspect.signature(function).parameters
    by_name = {name.lower(): name for name, p in known.items() if p.kind != p.POSITIONAL_ONLY}
    if all(name in by_name.values() for name in arguments):
        return function(**arguments)
    if all(name.lower() in by_name for name in arguments):
        return function(**{by_name[name.lower()]: value for name, value in arguments.items()})
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in known.values()):
        return function(**arguments)
    return function(*arguments.values())


def _only_calls_run(node: ast.stmt) -> bool:
    """Return whether the statement calls `run()` and defines nothing."""
    if isinstance(node, ast.For | ast.If) and not node.orelse:
        plain = all(isinstance(inner, ast.Expr | ast.Assert) for inner in node.body)
    else:
        plain = isinstance(node, ast.Expr | ast.Assert)
    return plain and any(isinstance(found.func, ast.Name) for found in calls(node, "run"))
