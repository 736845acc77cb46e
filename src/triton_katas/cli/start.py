"""`katas start SLUG`."""

import argparse
from pathlib import Path

from triton_katas import catalog
from triton_katas.errors import KatasError
from triton_katas.starter import starter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("slug", metavar="SLUG", help="a problem that `katas list` shows")


def execute(arguments: argparse.Namespace) -> int:
    """Write the starter into the current folder, unless a file of its name is there."""
    problem = catalog.find(arguments.slug)
    path, text = Path(f"{problem.slug}.py"), starter(problem.solution())
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise KatasError(f"{path} already exists, and was left as it is") from None
    except OSError as error:
        raise KatasError(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path} ({problem.title}). Fill in each TODO, then: katas check {path}")
    return 0
