"""`katas practice [SLUG]`."""

import argparse
import json

from triton_katas import catalog
from triton_katas.submission import drills

_FIELDS = ("name", "slug", "kind", "number", "title", "report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", nargs="?", help="only this problem's drills")
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def execute(arguments: argparse.Namespace) -> int:
    slug = arguments.slug
    found = drills.of(*(catalog.problems() if slug is None else [catalog.find(slug)]))
    if arguments.json:
        print(json.dumps([{name: getattr(d, name) for name in _FIELDS} for d in found], indent=2))
        return 0
    if not found:
        print(f"{slug or 'The course'} has no drills.")
        return 0
    width = max(len(drill.arguments) for drill in found)
    for kind, heading in drills.KINDS.items():
        rows = [f"  {d.arguments:<{width}}  {d.title}" for d in found if d.kind == kind]
        if rows:
            print(heading, *rows, "", sep="\n")
    print(f"Begin one with, for example: katas start {found[0].arguments}")
    return 0
