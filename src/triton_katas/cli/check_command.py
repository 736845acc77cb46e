"""`katas check FILE...`."""

import argparse
import contextlib
import itertools
import json
import shutil
import sys
import textwrap
from pathlib import Path

from triton_katas import catalog
from triton_katas.cli import options
from triton_katas.cli.explanations import address
from triton_katas.cli.saves import Saves
from triton_katas.errors import KatasError
from triton_katas.grader import Finding, Progress, Settings, Verdict, check_file
from triton_katas.grader.cost.ledger import Cost, aligned
from triton_katas.grader.verdict import OUTCOMES
from triton_katas.plumbing.terminal import printable
from triton_katas.submission import drills
from triton_katas.submission.reading import read_source

_SHOWN_LINES = 60
_SHOWN_WIDTH = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 passed, 1 wrong, 2 could not judge. "
        "The file runs with your rights: this is no sandbox."
    )
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="a solution")
    add("--problem", metavar="SLUG", help="the problem, if the kernel's name does not tell it")
    add("--json", action="store_true", help="print one JSON object a file, and nothing else")
    add("--watch", action="store_true", help="check again each time a file is saved")
    add("--explain", action="store_true", help="for a drill, give the line and the cause too")
    options.add_timeout(parser)
    options.add_target(parser)


def execute(arguments: argparse.Namespace) -> int:
    """Judge each file. The status is the worst of theirs."""
    problem = None if arguments.problem is None else catalog.find(arguments.problem)
    settings = Settings(arguments.timeout, arguments.target, reveal=arguments.explain)

    def check(path: Path) -> int:
        if arguments.json:
            verdict = check_file(path, problem, settings)
            print(json.dumps({"file": str(path), **verdict.to_json()}), flush=True)
        else:
            with contextlib.closing(Console()) as console:
                console.say(f"Checking {path}")
                verdict = check_file(path, problem, settings, console)
                console.say(_summary(verdict, path))
        return verdict.status

    saves = Saves(arguments.files)
    status = max(check(path) for path in arguments.files)
    while arguments.watch:
        print("Watching for changes. Ctrl-C stops.", file=sys.stderr, flush=True)
        for path in saves.wait():
            check(path)
    return status


class Console(Progress):
    """Shows progress. What the file prints is set off by a bar, so it cannot pose as a verdict."""

    def __init__(self) -> None:
        self.unfinished = ""
        self.lines = 0
        self.live = sys.stdout.isatty()

    def step(self, title: str) -> None:
        self.say(f"{title} ...")

    def doing(self, what: str) -> None:
        """On a terminal, keep one line up to date."""
        if self.live:
            width = shutil.get_terminal_size().columns - 3
            print(f"\r\x1b[K  {printable(what)[:width]}", end="", flush=True)

    def failed(self, finding: Finding) -> None:
        self.say(f"{OUTCOMES[1]}: {finding.code}. Looking for the cause ...")

    def titled(self, title: str) -> None:
        """Head the lines that follow, and give them a screenful of their own."""
        self.say(f"  {title}:")
        self.lines = 0

    def left_out(self, note: str) -> None:
        self.say(note)

    def printed(self, text: str) -> None:
        """Print the file's finished lines, up to a screenful."""
        *lines, self.unfinished = (self.unfinished + text).split("\n")
        for line in lines[: max(0, _SHOWN_LINES - self.lines)]:
            self._write(f"  | {line[:_SHOWN_WIDTH]}{' ...' * (len(line) > _SHOWN_WIDTH)}")
        if self.lines <= _SHOWN_LINES < self.lines + len(lines):
            self._write("  (the rest of the file's output is not shown)")
        self.lines += len(lines)

    def say(self, text: str) -> None:
        """Print words of our own, on a line of their own."""
        if self.unfinished:
            self.printed("\n")
        self._write(text)

    def close(self) -> None:
        """Leave the terminal with no half-written line."""
        if self.live:
            print("\r\x1b[K", end="", flush=True)

    def _write(self, text: str) -> None:
        self.close()
        encoding = sys.stdout.encoding or "utf-8"
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def explained(verdict: Verdict, path: Path) -> list[str]:
    """Return each finding as the terminal shows it."""
    source = ""
    with contextlib.suppress(KatasError):
        source = read_source(path)
    return [
        finding.render(source, str(path))
        + (f"\n        See {address(finding.see)}" if finding.see else "")
        for finding in verdict.findings
    ]


def _summary(verdict: Verdict, path: Path) -> str:
    ending = f"{OUTCOMES[verdict.status]}: {verdict.drill or verdict.problem or path}"
    if verdict.ran_on:
        ending += f" (ran on: {verdict.ran_on})"
    if warnings := len(verdict.findings) - len(verdict.errors):
        ending += f", with {warnings} warning{'s' * (warnings > 1)}"
    if verdict.passed:
        ending += "".join(f"\nNot checked: {constraint}" for constraint in verdict.unchecked)
        ending += _next_drill(verdict.drill) if verdict.drill else _what_next(verdict.problem)
    table = [_table(verdict.cost)] if verdict.cost else []
    return "".join(f"\n{part}\n" for part in [*table, *explained(verdict, path), ending])


def _what_next(slug: str | None) -> str:
    rest = list(itertools.dropwhile(lambda lesson: lesson.slug != slug, catalog.lessons()))
    if len(rest) > 1:
        return f"\nNext: {rest[1].title}. Begin with: katas start {rest[1].slug}"
    return "\nThat was the last problem of the course." if rest else ""  # a drop-in is not in it


def _next_drill(name: str) -> str:
    done, *later = itertools.dropwhile(lambda d: d.name != name, drills.of(*catalog.problems()))
    told = f"\n\n{textwrap.fill(done.answer, 80)}\n\n"
    if following := next((drill for drill in later if drill.kind == done.kind), None):
        return f"{told}Next: {following.title}. Begin with: katas start {following.arguments}"
    return f"{told}That was the last drill of its kind."


def _table(cost: Cost) -> str:
    title = f"Cost of {cost.call.name} (counted for {cost.target}, not timed)"
    return "\n".join([title, *aligned(cost.table())])
