"""`katas list`."""

import argparse
import itertools
import json

from triton_katas import catalog, records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def execute(arguments: argparse.Namespace) -> int:
    """Print every problem in course order."""
    rows = [
        {
            "slug": problem.slug,
            "title": problem.title,
            "track": problem.track,
            "difficulty": problem.difficulty,
            "gpu_verified": records.gpu_verified(problem),
        }
        for problem in catalog.problems()
    ]
    if arguments.json:
        print(json.dumps(rows, indent=2))
        return 0
    columns = ("slug", "title", "difficulty")
    widths = {column: max(len(str(row[column])) for row in rows) for column in columns}
    for track, members in itertools.groupby(rows, key=lambda row: row["track"]):
        print(track)
        for row in members:
            cells = [f"{row[column]:{widths[column]}}" for column in columns]
            state = "verified on a GPU" if row["gpu_verified"] else "no current GPU record"
            print("", *cells, state, sep="  ")
    return 0
