"""Keeps derived results, such as pictures and compiler reports, by their inputs.

A snippet's own output never comes from here.
"""

import ast
import functools
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any, ParamSpec

from triton_katas import catalog
from triton_katas.records import canonical, definitions, fingerprints, memo
from triton_katas.records.reach import PACKAGE, Reach, module_file

_Parameters = ParamSpec("_Parameters")


def cached(
    function: Callable[_Parameters, Any], /, *args: _Parameters.args, **keywords: _Parameters.kwargs
) -> Any:
    """Return what a top-level function returns, from the cache if nothing that it uses changed.

    That is its arguments, every file of ours that its module imports at any depth, and the
    versions of the libraries that those import. A `Problem` stands for its solution, its spec and
    what that uses. The result passes through JSON, so that it is the same on a hit and on a miss.
    """

    def key(code: Callable[[str], str]) -> str:
        arguments = json.dumps([args, keywords], default=_plain, sort_keys=True)
        return canonical.digest(code(function.__module__), arguments)

    before = key(_code_when_first_asked)
    if kept := memo.read(name := f"{function.__name__.strip('_')}/{before}"):
        return kept[0]
    result = json.loads(json.dumps(function(*args, **keywords)))
    if key(code_of) == before:  # else a file was edited meanwhile, and either version may have run
        memo.write(name, result)
    return result


def imports_of(*files: Path) -> tuple[list[Path], set[str]]:
    """Return the files of ours that these import at any depth, and the other packages."""
    pending, others = list(files), set()
    for file in pending:
        for name in _imported(canonical.parse(file)):
            others.add(name[0])
            for path in filter(None, (module_file(name[:cut]) for cut in range(1, len(name) + 1))):
                pending += [] if path in pending else [path]
    return sorted(pending[len(files) :]), others - {PACKAGE.name} - sys.stdlib_module_names


@functools.lru_cache(maxsize=512)
def _imported(tree: ast.Module) -> list[definitions.Dotted]:
    nodes = list(ast.walk(tree))
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    bound = [name for node in nodes for _, name in definitions.imported(node)]
    return bound + [tuple(name.split(".")) for name in plain]


@functools.cache
def _behind(module: str) -> tuple[list[Path], set[str]]:
    own = Path(str(sys.modules[module].__file__))
    files, libraries = imports_of(own)
    return [own, *files], libraries


def meaning_of(module: str) -> str:
    """Return a digest of our code behind a module, which is the same on every machine."""
    return fingerprints.of_files(_behind(module)[0])


def code_of(module: str) -> str:
    files, libraries = _behind(module)
    texts = [file.read_text(encoding="utf-8") for file in files]
    return canonical.digest(sys.version, *texts, *map(_version, sorted(libraries)))


_code_when_first_asked = functools.cache(code_of)


@functools.cache
def _version(library: str) -> str:
    return " ".join(map(metadata.version, _distributions().get(library, ())))


_distributions = functools.cache(metadata.packages_distributions)


def _plain(value: Any) -> Any:
    if isinstance(value, catalog.Problem):
        return [value.slug, value.solution(), Reach().add(value.spec_path).digest()]
    return asdict(value)
