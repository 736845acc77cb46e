"""`katas start SLUG [--bug N | --cheaper N]`."""

import argparse
import textwrap
from pathlib import Path

from triton_katas import catalog
from triton_katas.cli import drill_options
from triton_katas.plumbing import disk
from triton_katas.submission.drills import KINDS
from triton_katas.submission.starter import starter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="a problem that `katas list` shows")
    drill_options.add(parser)


def execute(arguments: argparse.Namespace) -> int:
    """Write the file into the current folder, unless a file of its name is there."""
    if drill := drill_options.chosen(arguments):
        path = Path(f"{drill.name}.py")
        disk.write(path, drill.source(), replace=False)
        report = textwrap.indent(textwrap.fill(drill.report, 78), "  ")
        print(f"Wrote {path} ({drill.title}). The report:\n\n{report}\n")
        print(f"{KINDS[drill.kind]}, then: katas check {path}")
        return 0
    problem = catalog.find_exercise(arguments.slug)
    path = Path(f"{problem.slug}.py")
    disk.write(path, starter(problem.solution()), replace=False)
    print(f"Wrote {path} ({problem.title}). Fill in each TODO, then: katas check {path}")
    return 0
