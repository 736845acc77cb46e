"""The names in the installed `triton.language`, for the editor to complete."""

import inspect
import re
from typing import Any

from triton_katas import runner
from triton_katas.evidence.cache import cached

Facts = dict[str, dict[str, str]]


def names() -> Facts:
    """Return each name's `signature` and `summary`, by what follows `tl.`."""
    return dict(cached(_ask_triton))


def _ask_triton() -> Facts:
    return runner.Child("compiler", "Triton could not describe itself").call(_describe)


def _describe() -> Facts:
    import triton.language as tl

    found = {name: getattr(tl, name) for name in tl.__all__}
    functions = {name: each for name, each in vars(tl.math).items() if tl.core.is_builtin(each)}
    found |= {f"math.{name}": each for name, each in functions.items()}
    return {name: _facts(each) for name, each in sorted(found.items())}


def _facts(thing: Any) -> dict[str, str]:
    function = getattr(thing, "fn", thing)  # some are written in Triton themselves
    if not inspect.isfunction(function.__init__ if inspect.isclass(function) else function):
        return {"signature": "", "summary": ""}
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if not name.startswith("_")  # the compiler passes these
    ]
    paragraph = " ".join(inspect.cleandoc(function.__doc__ or "").split("\n\n")[0].split())
    signature = str(inspect.Signature(parameters)).replace("triton.language.", "tl.")
    return {
        "signature": re.sub(r"<(\S+): \d+>|constexpr\[(.*?)\]", r"\1\2", signature),
        "summary": re.sub(r":\w+:(?=`)", "", paragraph).replace("``", "`"),
    }
