"""Keeps derived results, such as pictures and compiler reports, by their inputs.

A snippet's own output never comes from here. Deleting the folder is always safe.
"""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from triton_katas import catalog

FOLDER_VARIABLE = "KATAS_CACHE"

_FORMAT = 1
_PACKAGE = Path(__file__).resolve().parent.parent


def folder() -> Path:
    """Return `$KATAS_CACHE` if set, else `.cache/` in a checkout, else the user's cache folder."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    root = catalog.root()
    if not root.is_relative_to(_PACKAGE) and os.access(root, os.W_OK):
        return root / ".cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "triton-katas"


def cached(kind: str, key_parts: Iterable[Any], compute: Callable[[], Any]) -> Any:
    """Return `compute()`, from the cache if it was computed for these inputs before.

    The result always passes through JSON, so that it is the same on a hit and on a miss. If
    `compute` raises, nothing is stored.

    Args:
        kind: The name of a subfolder, such as `picture`.
        key_parts: Everything that the result depends on, as JSON-able values. Give a file's
            text, not its path, and add `code_key(...)` for the code that computes it.
        compute: Makes the result.
    """
    key = _digest(json.dumps([_FORMAT, *key_parts], sort_keys=True))
    entry = folder() / kind / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):  # absent or damaged: compute it again
        checksum, _, text = entry.read_text(encoding="utf-8").partition("\n")
        if checksum == _digest(text):
            return json.loads(text)
    text = json.dumps(compute())
    with contextlib.suppress(OSError):  # a full or read-only disk costs time, not the build
        _write(entry, f"{_digest(text)}\n{text}")
    return json.loads(text)


def code_key(*names: str) -> str:
    """Return a key part that changes with our own source and with Triton, torch and NumPy.

    Args:
        names: Modules or packages inside `triton_katas`, such as `grader` or `site.picture`.

    Raises:
        ValueError: There is no such module, so the key would never change.
    """
    parts = [_version(name) for name in ("triton", "torch", "numpy")]
    for name in names:
        path = _PACKAGE.joinpath(*name.removeprefix("triton_katas.").split("."))
        files = sorted(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
        if not files or not files[0].is_file():
            raise ValueError(f"triton_katas has no module {name!r}")
        parts += [file.read_text(encoding="utf-8") for file in files]
    return _digest(json.dumps(parts))


def _version(distribution: str) -> str:
    for name in (distribution, f"{distribution}-windows"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return metadata.version(name)
    return "absent"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _write(entry: Path, text: str) -> None:
    """Write beside the entry and rename, so that a reader never sees half of it."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        draft = Path(scratch) / entry.name
        draft.write_text(text, encoding="utf-8")
        draft.replace(entry)
