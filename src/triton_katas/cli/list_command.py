"""`katas list`."""

import argparse
import gc
import itertools
import json

from triton_katas import catalog, records
from triton_katas.records import Status

_FIELDS = ("slug", "title", "track", "difficulty")
_ADD = "\nDrop-ins, and what each replaces (`katas add SLUG` writes one)"
_WORDS = {
    Status.PASSED: "verified on a GPU",
    Status.FAILED: "FAILED on a GPU",
    Status.OUTDATED: "GPU record outdated",
    Status.MISSING: "no GPU record",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def execute(arguments: argparse.Namespace) -> int:
    gc.disable()  # looking for garbage among the fingerprints' syntax trees would double the time
    problems = catalog.problems()
    statuses = {problem.slug: records.status(records.load(problem)) for problem in problems}
    gc.freeze()
    gc.enable()
    if arguments.json:
        rows = [
            {name: getattr(problem, name) for name in _FIELDS}
            | {"gpu_verified": status is Status.PASSED, "gpu_status": status}
            | {"kind": problem.kind}
            for problem, status in zip(problems, statuses.values(), strict=True)
        ]
        print(json.dumps(rows, indent=2))
        return 0
    for _, of_a_kind in itertools.groupby(problems, key=lambda problem: problem.kind):
        _print(list(of_a_kind), statuses)
    return 0


def _print(problems: list[catalog.Problem], statuses: dict[str, Status]) -> None:
    """Print lessons by track, or drop-ins with what they replace."""
    drop_ins = problems[0].is_drop_in
    columns = ("slug", "replaces") if drop_ins else ("slug", "title", "difficulty")
    widths = {name: max(len(getattr(each, name)) for each in problems) for name in columns}
    for heading, members in itertools.groupby(problems, lambda p: _ADD if drop_ins else p.track):
        print(heading)
        for problem in members:
            cells = [getattr(problem, name).ljust(width) for name, width in widths.items()]
            print("", *cells, _WORDS[statuses[problem.slug]], sep="  ")
