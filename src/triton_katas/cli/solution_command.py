"""`katas solution SLUG`."""

import argparse
import difflib

from triton_katas import catalog
from triton_katas.cli import drill_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="a problem that `katas list` shows")
    drill_options.add(parser)


def execute(arguments: argparse.Namespace) -> int:
    """Print the solution, exactly as it is in its file; or a drill's cause and fix."""
    if drill := drill_options.chosen(arguments):
        before, after = drill.source().splitlines(), drill.fixed().splitlines()
        file = f"{drill.name}.py"
        print(
            drill.answer,
            "",
            *difflib.unified_diff(before, after, file, file, lineterm=""),
            sep="\n",
        )
        return 0
    print(catalog.find(arguments.slug).solution(), end="")
    return 0
