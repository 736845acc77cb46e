"""`nox -s mutants`: judges the mutants, writes the record, and lists the misses."""

import argparse
import logging
from pathlib import Path

from triton_katas.evidence.mutants import census, shares


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s mutants --")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=10, help="mutants of each file")
    parser.add_argument("--seconds", type=float, default=census.SECONDS, help="for one step")
    parser.add_argument("--out", type=Path, default=census.path(), help="where the record goes")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    taken = census.take(census.right_files(), arguments.seed, arguments.each, arguments.seconds)
    census.save(taken, arguments.out)
    for each in taken.outcomes:
        if each.fate not in ("warned", "harmless") and not each.located:
            how = f"{each.code} on line {each.blamed}" if each.code else each.fate
            print(f"{each.name}:{each.lines[0]}: {each.old!r} to {each.new!r}: {how}")
    for what, figure in shares.rows(taken):
        print(f"{what}: {figure}")


if __name__ == "__main__":
    main()
