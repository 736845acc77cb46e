"""Writes a file whole or not at all, whether the disk is full or the user presses Ctrl-C."""

import contextlib
import os
import secrets
from pathlib import Path

from triton_katas.errors import KatasError


def write(path: Path, content: str | bytes, *, replace: bool = True) -> None:
    """Write beside `path`, and then rename. Without `replace`, a file that is there stays."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    target = path.resolve() if replace else path
    draft = target.with_name(f".{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if replace:
            draft.replace(target)
        elif not _create(target, draft):
            raise KatasError(f"{path} already exists, and was left as it is")
    except OSError as error:
        raise KatasError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _create(path: Path, draft: Path) -> bool:
    """Give `draft` a name that must be free, in one step, so that no other writer's is lost."""
    try:
        try:
            os.link(draft, path)
        except OSError:  # some file systems have no links: take the name, and then fill it
            path.touch(exist_ok=False)
            draft.replace(path)
    except FileExistsError:
        return False
    return True
