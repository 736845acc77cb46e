"""`katas hint SLUG [N]`."""

import argparse

from triton_katas import catalog
from triton_katas.cli import drill_options
from triton_katas.errors import KatasError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="a problem that `katas list` shows")
    parser.add_argument(
        "number", metavar="N", nargs="?", type=int, default=1, help="which hint (default: 1)"
    )
    drill_options.add(parser)


def execute(arguments: argparse.Namespace) -> int:
    slug, number = arguments.slug, arguments.number
    if drill := drill_options.chosen(arguments):
        if number != 1:
            raise KatasError(f"a drill has one hint, and no hint {number}")
        print(f"Hint: {drill.hint}\n\nNext: katas check {drill.name}.py --explain")
        return 0
    hints = catalog.find_exercise(slug).hints()
    if not 1 <= number <= len(hints):
        raise KatasError(f"{slug} has hints 1 to {len(hints)}, and no hint {number}")
    print(f"Hint {number} of {len(hints)}: {hints[number - 1]}\n")
    following = f"hint {slug} {number + 1}" if number < len(hints) else f"solution {slug}"
    print(f"Next: katas {following}")
    return 0
