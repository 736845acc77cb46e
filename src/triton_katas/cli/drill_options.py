"""The options that choose one of a problem's drills."""

import argparse

from triton_katas import catalog
from triton_katas.submission import drills


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for kind, title in drills.KINDS.items():
        words = f"{title.lower()}: the drill N that `katas practice` shows"
        group.add_argument(f"--{kind}", metavar="N", type=int, help=words)


def chosen(arguments: argparse.Namespace) -> drills.Drill | None:
    for kind in drills.KINDS:
        if (number := getattr(arguments, kind)) is not None:
            problem = catalog.find(arguments.slug)
            return drills.named(f"{problem.slug}_{kind}_{number}", drills.of(problem))
    return None
