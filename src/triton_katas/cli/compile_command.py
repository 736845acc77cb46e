"""`katas compile SLUG...` and `katas compile FILE`."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from triton_katas import catalog
from triton_katas.cli import options
from triton_katas.cli.check_command import explained
from triton_katas.errors import KatasError
from triton_katas.evidence import compiler_reports
from triton_katas.evidence.compiler_reports import HEADS
from triton_katas.grader.cost.launch_costs import Sheet
from triton_katas.grader.cost.ledger import aligned, spell
from triton_katas.grader.jobs import Settings
from triton_katas.grader.scripts.script_cost import cost_of_script
from triton_katas.interpreter import DEFAULT_TARGET, TARGETS, find_target
from triton_katas.plumbing.terminal import printable

_STAGES = ("ttir", "ttgir", "ptx", "sass")
_NVIDIA_STAGES = ("ptx", "sass")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With --ir, --json or --target, a SLUG stands for its solution's file, as does that of a "
        "drop-in with no exercise, which stores no report. "
        "A file runs in Triton's interpreter, with your rights: this is no sandbox."
    )
    parser.set_defaults(arguments=[])  # those after an option and --
    add = parser.add_argument
    add(
        "slugs",
        nargs="*",
        metavar="SLUG|FILE",
        help="problems whose reports to store (default: the outdated ones); "
        "or any Triton script, with its own arguments after --",
    )
    add("--ir", choices=_STAGES, help="also print this stage of the code, beside its source lines")
    add("--json", action="store_true", help="print one JSON object a launch, and nothing else")
    options.add_timeout(parser)
    add("--target", choices=TARGETS, help=f"the GPU to compile for (default: {DEFAULT_TARGET})")


def execute(arguments: argparse.Namespace) -> int:
    """Print what a script's launches cost; or write the problems' reports, and print those."""
    first, *rest = [*arguments.slugs, *arguments.arguments] or [""]
    if _is_file(first):
        return _script(Path(first), rest, arguments)
    unreported = first and not rest and not catalog.find(first).is_exercise
    if not (arguments.ir or arguments.json or arguments.target or unreported):
        return _reports([first, *rest] if first else [])
    if rest or not first:
        raise KatasError("--ir, --json and --target need one FILE or one SLUG")
    return _script(catalog.find(first).solution_path, [], arguments)


def _is_file(word: str) -> bool:
    if Path(word).suffix or "/" in word:
        return True
    return Path(word).is_file() and all(problem.slug != word for problem in catalog.problems())


def _reports(slugs: list[str]) -> int:
    named = [catalog.find(slug) for slug in dict.fromkeys(slugs)]
    if slug := next((each.slug for each in named if not each.is_exercise), None):
        raise KatasError(f"the drop-in {slug} stores no report: give it alone, to see its launches")
    problems = named or [each for each in catalog.exercises() if not compiler_reports.stored(each)]
    for problem in problems:
        report = compiler_reports.refresh(problem)
        for kernel, rows in report.by_kernel().items():
            print(f"{problem.slug}: {kernel}, compiled by Triton {report.triton}, not run")
            for cells in (HEADS, *(row.cells() for row in rows)):
                print("  {:17} {:10} {:8} {:18} {}".format(*cells), flush=True)
            for row in (row for row in rows if row.refusal):
                print(printable(f"  Not for {row.target}: {row.refusal}"))
    if not problems:
        print("Every problem's compiler report is current.")
    return 0


def _script(path: Path, own: list[str], arguments: argparse.Namespace) -> int:
    """What the script prints, and any finding, goes to standard error."""
    target = arguments.target or DEFAULT_TARGET
    if arguments.ir in _NVIDIA_STAGES and find_target(target).backend != "cuda":
        raise KatasError(f"{arguments.ir} is NVIDIA's; for {target} there are ttir and ttgir")
    settings = Settings(arguments.timeout, target)
    sheets, verdict = cost_of_script(path, own, settings, arguments.ir, _aside)
    for sheet in sheets:
        if arguments.json:
            print(json.dumps({"target": target, **sheet.to_json()}))
        else:
            print(printable("\n".join(_described(sheet, path))), end="\n\n")
    if sheets and not arguments.json:
        print(f"Counted in the CPU interpreter and compiled for {target}. Nothing was timed.")
    sys.stdout.flush()
    for finding in explained(verdict, path):
        _aside(f"\n{finding}\n")
    return verdict.status


def _described(sheet: Sheet, path: Path) -> Iterator[str]:
    place = f"{path}:{sheet.call_line}" if sheet.call_line else str(path)
    repeats = f", launched {sheet.times:,} times; these are the first's" * (sheet.times > 1)
    yield f"{place}: {sheet.kernel}, grid {tuple(sheet.grid)}{repeats}"
    if sheet.constants:
        tuned = f" (the first of {sheet.configs} autotune configs)" * (sheet.configs > 1)
        yield f"  {', '.join(f'{name}={value}' for name, value in sheet.constants.items())}{tuned}"
    counted = bool(sheet.figures.tallies)
    if rows := sheet.rows():
        yield from aligned([("", "Count", "Least" * counted), *rows])
    if sheet.matrix:
        yield f"  Matrix instruction: {sheet.matrix}"
    if not counted:
        yield "  The interpreter did not finish it, so its accesses were not counted."
    else:
        yield from aligned([("Line", "Bytes", "Sector use"), *_accesses(sheet, path)])
    for title, calls in (("Copies", sheet.figures.copies), ("Host waits", sheet.figures.waits)):
        if counts := Counter(f"`{each.call}` on line {each.line}" for each in calls or ()):
            listed = (f"{what}{f' ({n:,} times)' * (n > 1)}" for what, n in counts.items())
            yield f"  {title} before it: {', '.join(listed)}"
    if sheet.listing:
        yield f"\n{sheet.listing}"


def _accesses(sheet: Sheet, path: Path) -> Iterator[tuple[str, str, str]]:
    for _, site, traffic in sorted(sheet.figures.sites(), key=lambda each: each[1]):
        file = "" if Path(site.file) == path.resolve() else f"{Path(site.file).name}:"
        what = f"{file}{site.line} {'writes' if site.writes else 'reads'} {site.tensor}"
        yield what, spell(traffic.moved), spell(traffic.moved / traffic.sectors)


def _aside(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)
