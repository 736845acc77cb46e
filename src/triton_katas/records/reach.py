"""Follows names from definition to definition, through the package, and digests all it reaches.

Nothing is run, and no name or place of a definition enters the digest: only what it says, and
which others it leads to.
"""

import ast
import functools
from dataclasses import dataclass, field
from pathlib import Path

from triton_katas.records import canonical, definitions
from triton_katas.records.definitions import Definition, Dotted

PACKAGE = Path(__file__).resolve().parents[1]
EVERYTHING = "*"

_definition = functools.lru_cache(maxsize=4096)(Definition)


@functools.cache
def module_file(dotted: Dotted) -> Path | None:
    """Return the file of one of the package's modules, if there is one of this name."""
    base = PACKAGE.parent.joinpath(*dotted)
    files = (base / "__init__.py", base.with_name(f"{base.name}.py"))
    return next(filter(Path.is_file, files), None) if dotted[0] == PACKAGE.name else None


@dataclass
class Reach:
    """All that some roots lead to: the nodes that are `reached`, and the files `read` for them."""

    reached: list[tuple[Path, ast.AST]] = field(default_factory=list)
    read: dict[Path, bytes] = field(default_factory=dict)
    _words: list[str] = field(default_factory=list)
    _modules: dict[Path, definitions.Module] = field(default_factory=dict)
    _numbers: dict[tuple[Path, str], int] = field(default_factory=dict)
    _whole: set[int] = field(default_factory=set)  # tables that are used in more than lookups
    _mentions: set[str] = field(default_factory=set)
    _stems: set[str] = field(default_factory=set)
    _members: list[tuple[int, str, Path, ast.AST]] = field(default_factory=list)

    def add(self, path: Path, name: str = EVERYTHING) -> "Reach":
        """Start from a top-level name of this file, or from all of them."""
        self._words.append(self._follow(path, (name,), False))
        return self

    def add_node(self, path: Path, node: ast.AST, owner: int = -1) -> "Reach":
        """Start from a piece of this file."""
        written = _definition(node)
        self.reached.append((path, node))
        self._mentions |= written.mentions
        self._stems |= written.stems
        self._members += [(owner, key, path, each) for key, each in written.members.items()]
        gaps = [self._follow(path, name, keyed) for name, keyed in written.uses]
        self._words += [f"#{owner}", *written.words, *gaps]
        return self

    def add_file(self, path: Path) -> "Reach":
        """Take in a whole file that stands alone, with its names and annotations."""
        self._words.append(canonical.of_tree(canonical.parse(path, self.read)))
        return self

    def mentions(self, text: str) -> bool:
        """Return whether what is reached so far has this string or attribute."""
        return text in self._mentions

    def digest(self) -> str:
        """Take in the members that are used, and return the digest."""
        while used := [member for member in self._members if self._is_used(*member)]:
            self._members = [member for member in self._members if member not in used]
            for owner, key, path, node in used:
                self._words.append(ascii(key))
                self.add_node(path, node, owner)
        return canonical.digest(*self._words)

    def _is_used(self, owner: int, key: str, path: Path, node: ast.AST) -> bool:
        if isinstance(node, ast.FunctionDef):
            return key in self._mentions
        return key in self._mentions or owner in self._whole or key.startswith(tuple(self._stems))

    def _follow(self, path: Path, dotted: Dotted, keyed: bool) -> str:
        """Reach what a dotted name means in this file, and return the word that stands for it."""
        module, (name, *rest) = self._module(path), dotted
        if name == EVERYTHING:
            names = sorted({*module.statements, *module.imports})
            return str([(each, self._follow(path, (each,), False)) for each in names])
        if name not in module.statements:
            full = (*module.imports.get(name, (name,)), *rest)[name == "" :]
            for cut in range(len(full), 0, -1):
                if file := module_file(full[:cut]):
                    return self._follow(file, full[cut:] or (EVERYTHING,), keyed)
            self._mentions.update(full[1:])
            return ".".join(full)
        self._mentions.update(rest)
        if (path, name) not in self._numbers:
            number = self._numbers[path, name] = len(self._numbers)
            for statement in module.statements[name]:
                self.add_node(path, statement, number)
        if rest or not keyed:
            self._whole.add(self._numbers[path, name])
        return ".".join([str(self._numbers[path, name]), *rest])

    def _module(self, path: Path) -> definitions.Module:
        if path not in self._modules:
            module = self._modules[path] = definitions.module(canonical.parse(path, self.read))
            for effect in module.effects:
                self.add_node(path, effect)
        return self._modules[path]
