"""Sets attributes for the length of a block. Unlike `unittest.mock`, it is quick to import."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

ABSENT = object()
Change = tuple[Any, str, Any]  # an owner, a name, and a value or `ABSENT`


@contextmanager
def swapped(changes: Iterable[Change]) -> Iterator[None]:
    """Make these changes, and undo them afterwards."""
    undo: list[Change] = []
    try:
        for owner, name, value in changes:
            undo.append((owner, name, vars(owner).get(name, ABSENT)))
            _put(owner, name, value)
        yield
    finally:
        for change in reversed(undo):
            _put(*change)


def _put(owner: Any, name: str, value: Any) -> None:
    if value is not ABSENT:
        setattr(owner, name, value)
    elif name in vars(owner):
        delattr(owner, name)
