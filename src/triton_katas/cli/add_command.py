"""`katas add SLUG... [--to DIR]`."""

import argparse
import keyword
import os
from pathlib import Path

from triton_katas import catalog
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.plumbing import disk
from triton_katas.plumbing.terminal import printable
from triton_katas.submission import copying


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It never overwrites. If a slug is unknown or a name is taken, it writes none."
    parser.add_argument("slugs", metavar="SLUG", nargs="+", help="what `katas list` shows")
    parser.add_argument(
        "--to",
        metavar="DIR",
        type=Path,
        default=Path(),
        help="the folder, which is made if need be (default: this one)",
    )


def execute(arguments: argparse.Namespace) -> int:
    """Write each solution to `<slug>.py`, and print how to import it."""
    folder: Path = arguments.to
    chosen = {folder / f"{slug}.py": catalog.find(slug) for slug in arguments.slugs}
    _check_free(folder, list(chosen))
    for path, problem in chosen.items():
        disk.write(path, problem.solution(), replace=False)
        print(printable("\n".join([f"Wrote {path}", *_advice(problem, folder)])))
    return 0


def _check_free(folder: Path, paths: list[Path]) -> None:
    nearest = next((each for each in (folder, *folder.parents) if os.path.lexists(each)), folder)
    if not os.path.isdir(nearest):  # noqa: PTH112 (is_dir raises where it may not look)
        raise KatasError(f"{nearest} is not a folder. Nothing was written.")
    if taken := [str(path) for path in paths if os.path.lexists(path)]:
        exist = "exists" if len(taken) == 1 else "exist"
        raise KatasError(f"{', '.join(taken)} already {exist}. Nothing was written.")


def _advice(problem: Problem, folder: Path) -> list[str]:
    package = Path(os.path.relpath(folder)).parts
    if all(name.isidentifier() and not keyword.iskeyword(name) for name in package):
        lines = [copying.import_line(problem, *package)]
    else:
        lines = [f"{copying.import_line(problem)}  # with {folder} on sys.path"]
    if not problem.is_drop_in:
        lines.append(copying.lacks(problem))
        if better := catalog.drop_ins_for(problem):
            lines.append(f"For a model: katas add {' '.join(each.slug for each in better)}")
    return [f"  {line}" for line in lines]
