"""`katas contract`."""

import argparse

from triton_katas import catalog, runner
from triton_katas.contract import enforcement
from triton_katas.errors import KatasError
from triton_katas.plumbing.terminal import printable
from triton_katas.records import contracts, fingerprints


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slugs", nargs="*", metavar="SLUG", help="drop-ins (default: all)")
    parser.add_argument(
        "--only",
        action="append",
        choices=contracts.CLAUSES,
        metavar="CLAUSE",
        help=f"try this clause, and store nothing; may be repeated: {', '.join(contracts.CLAUSES)}",
    )
    parser.add_argument(
        "--skip",
        action="append",
        default=[],
        choices=contracts.CLAUSES,
        metavar="CLAUSE",
        help="leave this clause out of the run and its record; may be repeated",
    )


def execute(arguments: argparse.Namespace) -> int:
    """Try the contract, and store a run on a GPU. Return 1 if a clause was broken."""
    named = [catalog.find(slug) for slug in dict.fromkeys(arguments.slugs)]
    if lesson := next((problem for problem in named if not problem.is_drop_in), None):
        raise KatasError(f"{lesson.slug} is a lesson, and only a drop-in has a contract")
    problems = named or [problem for problem in catalog.problems() if problem.is_drop_in]
    gpu = runner.gpu_available()
    possible = enforcement.possible(gpu)
    if impossible := [clause for clause in arguments.only or () if clause not in possible]:
        needs = "compute-sanitizer" if gpu else "a GPU"
        raise KatasError(f"the clause {impossible[0]} needs {needs}, and there is none here")
    ran = runner.gpu() if gpu else runner.Child("interpreter").call(runner.describe)
    where = {"gpu": ran.ran_on, "torch": ran.torch, "triton": ran.triton, "date": ran.date}
    prints = {problem.slug: fingerprints.of_contract(problem) for problem in problems}
    broken, chosen = False, [c for c in arguments.only or possible if c not in arguments.skip]
    for problem, results in enforcement.enforce(problems, chosen, gpu=gpu):
        print(f"{problem.slug}: {ran.ran_on}, torch {ran.torch}, Triton {ran.triton}")
        for result in results:
            state = "kept" if result.passed else "BROKEN"
            print(printable(f"  {result.clause:14}{state:8}{result.detail}"), flush=True)
            broken |= not result.passed
        if gpu and not arguments.only:
            contracts.save(problem, results, **where, fingerprint=prints[problem.slug])
    if not arguments.only and (rest := [c for c in contracts.CLAUSES if c not in chosen]):
        print(f"Not tried: {', '.join(rest)}.")
    return int(broken)
