"""Puts a built site into a folder, and deletes nothing there that a build did not write."""

import json
import shutil
from pathlib import Path

from triton_katas.errors import KatasError

MANIFEST = ".triton-katas.json"

_FORMAT = 1


def write_manifest(site: Path) -> None:
    """List the files of a site that has just been built."""
    files = [name for name in _files(site) if not name.startswith(".")]
    (site / MANIFEST).write_text(json.dumps({"format": _FORMAT, "files": files}), encoding="utf-8")


def check(out: Path) -> set[str]:
    """Return the files that an earlier build left in `out`.

    Raises:
        KatasError: `out` exists, and is neither an empty folder nor a built site.
    """
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return set()
    try:
        return set(json.loads((out / MANIFEST).read_text(encoding="utf-8"))["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise KatasError(
            f"{out} is neither an empty folder nor a built site, so it was left as it is"
        ) from None


def install(site: Path, out: Path) -> None:
    """Replace the earlier build in `out`, if any, with the one in `site`."""
    for name in check(out).intersection(_files(out)):
        (out / name).unlink()
        for folder in Path(name).parents[:-1]:
            if not any((out / folder).iterdir()):
                (out / folder).rmdir()
    shutil.copytree(site, out, dirs_exist_ok=True)


def _files(folder: Path) -> list[str]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)
