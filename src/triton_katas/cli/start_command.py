"""`katas start SLUG`."""

import argparse
from pathlib import Path

from triton_katas import catalog
from triton_katas.plumbing import disk
from triton_katas.submission.starter import starter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="a problem that `katas list` shows")


def execute(arguments: argparse.Namespace) -> int:
    """Write the starter into the current folder, unless a file of its name is there."""
    problem = catalog.find_exercise(arguments.slug)
    path = Path(f"{problem.slug}.py")
    disk.write(path, starter(problem.solution()), replace=False)
    print(f"Wrote {path} ({problem.title}). Fill in each TODO, then: katas check {path}")
    return 0
