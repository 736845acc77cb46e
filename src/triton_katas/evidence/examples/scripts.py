"""Reads an example: a script, the runs that it declares, and the fix that it may carry."""

import ast
import hashlib
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal, cast, get_args

from triton_katas import catalog
from triton_katas.errors import KatasError
from triton_katas.records.fingerprints import of_files, of_package_use

Place = Literal[
    "anywhere",
    "cpu",
    "interpreter",
    "checked",
    "picture",
    "compiler",
    "gpu",
    "gpu-alone",
    "gpu-record",
]

_DECLARATION = re.compile(r"# run( fixed)?: ([\w-]+)(?:, fails with: (\S.*))?")
_BEFORE = re.compile(r"(.*) \(before Triton (\d+)\.(\d+)\)\s*")
_WRONG = "  # wrong"
_FIX = re.compile(r"( *)# fix: (.*)")


@dataclass(frozen=True)
class Example:
    """One file of `examples/`.

    Attributes:
        name: Its path in that folder, without `.py`.
        lines: Its code as a diff: each line starts with a space, `-` (wrong) or `+` (the fix).
    """

    name: str
    root: Path
    lines: tuple[str, ...]

    @property
    def path(self) -> Path:
        return self.root / "examples" / f"{self.name}.py"

    def code(self, *, fixed: bool = False) -> str:
        left_out = "-" if fixed else "+"
        return "".join(f"{line[1:]}\n" for line in self.lines if line[0] != left_out)

    def solutions(self) -> dict[str, Path]:
        """Return the solutions that the script imports, by slug."""
        names: set[str] = set()
        for node in ast.walk(ast.parse(self.code() + self.code(fixed=True))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.add(node.module)
        paths = {name: self.root / "snippets" / name / "solution.py" for name in sorted(names)}
        return {name: path for name, path in paths.items() if path.is_file()}


@dataclass(frozen=True)
class Run:
    """One declared run of an example.

    Attributes:
        error: Text that the error it raises must hold. If empty, it must succeed.
    """

    example: Example
    place: Place
    fixed: bool
    error: str

    @property
    def name(self) -> str:
        """What messages and records call this run."""
        return self.example.name + (" (fixed)" if self.fixed else "")

    @property
    def code(self) -> str:
        return self.example.code(fixed=self.fixed)

    @property
    def needs_gpu(self) -> bool:
        return self.place.startswith("gpu")

    def fingerprint(self) -> str:
        """Return the fingerprint of what the output depends on.

        Comments and layout count only if the run must fail, since errors quote lines.
        """
        files = of_files([self.example.path, *self.example.solutions().values()])
        fix = [line for line in self.example.lines if line[0] != " "] if self.fixed else []
        parts = [files, self.place, *fix, *((self.error, self.code) if self.error else ())]
        parts += of_package_use(self.example.path)
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def names(root: Path | None = None) -> list[str]:
    paths = ((root or catalog.root()) / "examples").glob("*/*.py")
    return sorted(f"{path.parent.name}/{path.stem}" for path in paths)


def read(name: str, root: Path | None = None) -> list[Run]:
    """Return the runs that an example declares, of which there is at least one."""
    root = root or catalog.root()
    file = f"examples/{name}.py"
    if name not in names(root):
        raise KatasError(f"there is no {file}")
    lines = (root / file).read_text(encoding="utf-8-sig").splitlines()
    count = next((i for i, line in enumerate(lines) if not line.startswith("# run")), len(lines))
    if count == 0 or any(re.match(r"# run( fixed)?:", line) for line in lines[count:]):
        raise KatasError(f"{file} must start with all its `# run: PLACE` lines, and needs one")
    example = Example(name, root, tuple(_marked(line) for line in lines[count:]))
    runs = [_declared(example, line) for line in filter(None, map(_for_this_triton, lines[:count]))]
    try:
        ast.parse(example.code())
        ast.parse(example.code(fixed=True))
    except SyntaxError as error:
        raise KatasError(f"{file} or its fix is not valid Python: {error.msg}") from None
    if (example.code() != example.code(fixed=True)) != any(run.fixed for run in runs):
        raise KatasError(f"{file}: a `# fix:` and a `# run fixed:` line need each other")
    if len({(run.fixed, "gpu" if run.needs_gpu else run.place) for run in runs}) < len(runs):
        raise KatasError(f"{file} declares the same run twice")
    return runs


def _marked(line: str) -> str:
    if fix := _FIX.fullmatch(line):
        return f"+{fix[1]}{fix[2]}"
    return f"-{line.removesuffix(_WRONG)}" if line.endswith(_WRONG) else f" {line}"


def _for_this_triton(line: str) -> str | None:
    """Return a declaration without its bound on Triton's version, unless that rules it out."""
    if (bounded := _BEFORE.fullmatch(line)) is None:
        return line
    installed = [*map(int, metadata.version("triton").split(".")[:2])]
    return bounded[1] if installed < [int(bounded[2]), int(bounded[3])] else None


def _declared(example: Example, line: str) -> Run:
    match = _DECLARATION.fullmatch(line.rstrip())
    if match is None or match[2] not in get_args(Place):
        raise KatasError(
            f"examples/{example.name}.py: cannot read {line!r}. Write `# run: PLACE` or "
            f"`# run: PLACE, fails with: TEXT`, where PLACE is one of {', '.join(get_args(Place))}"
        )
    return Run(example, cast(Place, match[2]), bool(match[1]), match[3] or "")
