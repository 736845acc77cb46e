"""Reads a user's file as Python would."""

import importlib.util
import json
from pathlib import Path

from triton_katas.errors import KatasError
from triton_katas.plumbing.advice import Advice

LARGEST_FILE = 2**20
_NOTEBOOK = (
    "the file is a Jupyter notebook, not Python source. Begin the cell that holds the solution "
    "with `%%writefile solution.py`, run it, and give that file"
)


def decode(data: bytes) -> str:
    """Return a file's text as Python would read it, with plain newlines."""
    if len(data) > LARGEST_FILE:
        raise KatasError("the file is larger than 1 MiB, which no solution needs")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise KatasError("the file is saved as UTF-16, which Python cannot read: save it as UTF-8")
    if b"\0" in data:
        raise KatasError("the file is binary, not Python source")
    try:
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise KatasError(f"the file is not UTF-8 text ({error}): save it as UTF-8") from None
    if not text.strip():
        raise KatasError(f"the file is empty. {Advice.EMPTY_FILE.words()}")
    if _is_notebook(text):
        raise KatasError(_NOTEBOOK)
    return text


def _is_notebook(text: str) -> bool:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(found, dict) and "cells" in found


def read_source(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise KatasError("it is a folder" if path.is_dir() else "it is not a regular file")
        if path.suffix == ".ipynb" and path.exists():  # its pictures may make it too large to read
            raise KatasError(_NOTEBOOK)
        with path.open("rb") as file:
            return decode(file.read(LARGEST_FILE + 1))
    except (OSError, KatasError) as error:
        raise KatasError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
