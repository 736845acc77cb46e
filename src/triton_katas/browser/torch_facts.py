"""Asks real torch, when the site is built, for what the stand-in must know about it."""

import ast
import importlib
import inspect
import operator
import pkgutil
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from triton_katas.browser import standin
from triton_katas.browser.standin.overloads import Parameter

_NAMESPACES = ("torch", "torch.cuda", "torch.nn", "torch.nn.functional", "torch.testing")
_NUMBERS_AS_TENSORS = "add sub subtract mul multiply div divide true_divide floor_divide to copy"

# Where the stubs are wrong. `tests/browser/test_standin_calls.py` finds such places.
_CASTS = "bfloat16 bool byte char double float half int long short type"
_UNLISTED = {f"Tensor.{name}": "memory_format" for name in _CASTS.split()}
_UNLISTED |= dict.fromkeys(("nonzero", "nn.functional.gelu", "nn.functional.linear"), "out")
_MISNAMED = {
    ("numel", "self"): "input",
    ("Tensor.requires_grad_", "mode"): "requires_grad",
    ("Tensor.to", "other"): "tensor",
    ("nn.functional.one_hot", "tensor"): "input",
}
_PLACES = {  # how many arguments may be given by place
    "tensor": 1,
    "as_tensor": 1,
    "Tensor.new_tensor": 2,
    "nn.functional.gelu": 1,
    "nn.functional.scaled_dot_product_attention": 6,
}


def describe_torch() -> dict[str, Any]:
    """Return torch's names and its signatures, as `standin.learn` takes them."""
    guarded = [name for name, value in standin.PROVIDED.items() if hasattr(value, "__wrapped__")]
    return {"names": _names(), "signatures": _signatures(guarded)}


def _names() -> dict[str, list[str]]:
    """Return what real torch has, with the submodules that it imports only when asked."""
    import torch

    names = {"torch.Tensor": dir(torch.Tensor)}
    for module in map(importlib.import_module, _NAMESPACES):
        below = pkgutil.iter_modules(getattr(module, "__path__", []))
        names[module.__name__] = sorted({*dir(module), *(found.name for found in below)})
    return names


def _signatures(names: Iterable[str]) -> dict[str, Any]:
    """Read a compiled function's overloads from torch's type stubs, and any other's source."""
    import torch

    folder, stubs = Path(torch.__file__).parent, dict[str, list[ast.FunctionDef]]()

    def read(path: str) -> list[ast.stmt]:
        return ast.parse((folder / path).read_bytes()).body

    classes = (node for node in read("_C/__init__.pyi") if isinstance(node, ast.ClassDef))
    for prefix, body in (
        ("", read("_C/_VariableFunctions.pyi")),
        ("nn.functional.", read("_C/_nn.pyi")),
        ("Tensor.", next(node.body for node in classes if node.name == "TensorBase")),
    ):
        for node in body:
            if isinstance(node, ast.FunctionDef):
                stubs.setdefault(prefix + node.name, []).append(node)
    found = {}
    for name in (name for name in names if "__" not in name):
        real = inspect.unwrap(operator.attrgetter(name)(torch))
        if inspect.isfunction(real):
            found[name] = {"compiled": False, "overloads": [_written(real)]}
        elif name in stubs:
            found[name] = {"compiled": True, "overloads": _compiled(name, stubs)}
    return found


def _written(function: Any) -> list[Parameter]:
    """Nothing enforces these annotations, so keep those that a compiled function will."""
    source = textwrap.dedent(inspect.getsource(function))
    definition: Any = ast.parse(source).body[0]

    def enforced(each: Parameter) -> bool:
        read_in_python = each.name.startswith(("_", "padding_idx", "num_groups", "rtol", "atol"))
        read_in_python |= f"if {each.name}.dim() <" in source
        return not (read_in_python or {"bool", "str"} & {*each.types})

    # One that only calls its first argument's method leaves every check to that.
    forwards = any(
        f"{first.arg}.{definition.name}(" in source for first in definition.args.args[:1]
    )
    return [
        p if enforced(p) and not forwards else p._replace(types=["Any"])
        for p in _parameters(definition.args)
    ]


def _compiled(name: str, stubs: dict[str, list[ast.FunctionDef]]) -> list[list[Parameter]]:
    """Return the stubs' overloads, corrected where they differ from what torch's parser does."""
    base, is_method = name.removeprefix("Tensor.").removesuffix("_"), name.startswith("Tensor.")
    overloads = [_parameters(stub.args) for stub in stubs[name]]
    if is_method:  # deprecated forms, such as `x.add_(alpha, other)`
        others = [_parameters(stub.args) for stub in stubs.get(base, ())]
        overloads += [o for o in others if o[0].name == "self" and o[0].types == ["Tensor"]]
    for overload in overloads:
        if name in _UNLISTED and all(each.name != _UNLISTED[name] for each in overload):
            overload.append(Parameter(_UNLISTED[name], "name", False, ["Any"]))

    def corrected(position: int, each: Parameter) -> Parameter:
        if base in _NUMBERS_AS_TENSORS.split() and "Tensor" in each.types:
            each = each._replace(types=[*dict.fromkeys([*each.types, "Number"])])
        each = each._replace(name=_MISNAMED.get((name, each.name), each.name))
        if each.name == "alpha":
            each = each._replace(types=["Number"])
        return each._replace(passed="name") if position >= _PLACES.get(name, 99) else each

    return [
        [corrected(*pair) for pair in enumerate(each) if not (is_method and pair[1].name == "out")]
        for each in overloads
    ]


def _parameters(given: ast.arguments) -> list[Parameter]:
    placed = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(placed) - len(given.defaults)), *given.defaults]
    rows = [(arg, "place", default) for arg, default in zip(placed, defaults, strict=True)]
    rows += [(given.vararg, "rest", None)] if given.vararg else []
    rows += [(arg, "name", d) for arg, d in zip(given.kwonlyargs, given.kw_defaults, strict=True)]
    rows += [(given.kwarg, "others", None)] if given.kwarg else []
    parameters = []
    for arg, passed, default in rows:
        types = _types(arg.annotation) + ["None"] * isinstance(default, ast.Tuple)
        optional = default or passed == "others" or (passed == "rest" and types == ["Any"])
        parameters.append(Parameter(arg.arg, passed, not optional, types))
    return parameters


def _types(annotation: ast.expr | None) -> list[str]:
    match annotation:
        case None:
            return ["Any"]
        case ast.BinOp(left=left, right=right):
            return _types(left) + _types(right)
        case ast.Subscript(value=ast.Name(id="Optional"), slice=inner):
            return [*_types(inner), "None"]
        case ast.Subscript(value=ast.Name(id="Union"), slice=ast.Tuple(elts=options)):
            return [name for option in options for name in _types(option)]
    return [re.sub(r"\b(torch\.|builtins\.|_)", "", ast.unparse(annotation))]
