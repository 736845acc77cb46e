"""`katas bench`."""

import argparse
import json
import re
import sys
from pathlib import Path

from triton_katas import catalog, runner
from triton_katas.bench import measurements, schedule, text
from triton_katas.bench.measurements import Measurement
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.plumbing.terminal import printable
from triton_katas.submission.file import Submission
from triton_katas.submission.identity import identify
from triton_katas.submission.reading import read_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="SLUG|FILE", help="a problem, or your solution of one")
    parser.add_argument("--problem", metavar="SLUG", help="the file's problem, if it does not tell")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def execute(arguments: argparse.Namespace) -> int:
    """Print the timings. Return 1 if a launcher was wrong, and 2 if a file could not be timed."""
    problem, learner = _choose(arguments.target, arguments.problem)
    on_gpu = runner.gpu_available()
    shown = [_measure(problem, learner)] if on_gpu else _stored(problem, learner)
    if arguments.json:
        print(json.dumps(shown[0].to_json()))
    else:
        print("\n\n".join(map(text.render, shown)))
    if not on_gpu:
        return 2 if learner else 0
    return 1 if shown[0].report.failures("ours", "yours", "step") else 0


def _choose(target: str, slug: str | None) -> tuple[Problem, Submission | None]:
    path = Path(target)
    if re.fullmatch(r"[\w-]+", target) and not path.is_file():
        if slug not in (None, target):
            raise KatasError(f"--problem goes with a file, and there is no file {target}")
        return catalog.find(target), None
    file = Submission(read_source(path), str(path.resolve()))
    return (catalog.find(slug) if slug else identify(file.source, file.filename)), file


def _measure(problem: Problem, learner: Submission | None) -> Measurement:
    machine = schedule.survey()
    with schedule.wave(machine.workers) as wave:
        _note(f"Compiling {problem.slug} and its peers for {machine.environment.ran_on}")
        timed = wave.time(problem, learner)
        wave.begin()
        _note("Timing")
        return Measurement(problem.slug, machine.environment, timed.result())


def _stored(problem: Problem, learner: Submission | None) -> list[Measurement]:
    cause = f"there is no GPU here, so {Path(learner.filename).name if learner else 'nothing'} was"
    cause += " not timed" if learner else " timed"
    if not (found := measurements.stored(problem)):
        raise KatasError(f"{cause}, and {problem.slug} has no recorded timings to show")
    _note(f"katas: {cause}. This is the stored record of our solution.")
    return found


def _note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
