"""Shares the clauses out among child processes, and joins what they count."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from subprocess import TimeoutExpired
from typing import Any

from triton_katas import runner, spec
from triton_katas.catalog import Problem
from triton_katas.contract import errands, sanitizing
from triton_katas.contract.tallies import Tally, verdict
from triton_katas.errors import KatasError
from triton_katas.records.contracts import CLAUSES, ClauseResult

TARGETS = ("sm_80", "sm_86", "sm_100", "sm_120", "gfx942")
NEED_A_GPU = ("first", "stream", "waits", "lengths", "graph", "sanitizer")
_COMPILED = ("static", "dynamic")
_PLAIN = ("results", "gradients", "inputs", "autocast", "checkpoint", "inference", "deterministic")
_LAST = ("sanitizer", "compile")
_LIMITS = runner.Limits(seconds=1200, memory=16 * 2**30)

_Job = Callable[[], list[Tally]]


def possible(gpu: bool) -> list[str]:
    """Return the clauses that this machine can try."""
    absent = NEED_A_GPU if not gpu else () if sanitizing.program() else ("sanitizer",)
    return [clause for clause in CLAUSES if clause not in absent]


def enforce(
    problems: Sequence[Problem], clauses: Collection[str], *, gpu: bool
) -> Iterator[tuple[Problem, list[ClauseResult]]]:
    """Try these clauses, and yield each drop-in's results as soon as they are whole."""
    for mode in ("interpreter", "compiler"):
        runner.preload(mode, "torch._dynamo", "triton_katas.contract.foreign")
    longest_first = sorted(problems, key=lambda problem: -len(problem.solution()))
    shared: dict[tuple[str, int], _Job] = {}
    alone: dict[tuple[str, int], _Job] = {}
    # The sanitizer's slow kernels hold up whatever shares the GPU, so they come late.
    for stage in (set(clauses) - set(_LAST), *({last} & set(clauses) for last in _LAST)):
        for problem in longest_first:
            jobs = alone if "sanitizer" in stage and sanitizing.must_be_alone(problem) else shared
            for job in _jobs(problem, stage, gpu):
                jobs[problem.slug, len(jobs)] = job
    left = Counter(slug for slug, _ in chain(shared, alone))
    parts = defaultdict[Any, list[Tally]](list)
    for (slug, _), tallies in chain(
        runner.together("parts of the contract tried", shared),
        runner.together("runs of the sanitizer made, one at a time", alone, most=1),
    ):
        for tally in tallies:
            parts[slug, tally.clause].append(tally)
        left[slug] -= 1
        if not left[slug]:
            found = (verdict(parts[slug, clause]) for clause in CLAUSES if parts[slug, clause])
            yield next(p for p in problems if p.slug == slug), [*filter(None, found)]


def _jobs(problem: Problem, wanted: Collection[str], gpu: bool) -> Iterator[_Job]:
    """A GPU's machine has cores to spare, and without one each new child's start is dear."""
    if (contract := spec.load(problem.spec_path).contract) is None:
        raise KatasError(f"{problem.spec_path} does not define CONTRACT")
    child = runner.Child("gpu" if gpu else "interpreter", limits=_LIMITS)
    compiler = runner.Child("compiler", limits=_LIMITS)

    def job(clauses: Sequence[str], work: _Job) -> _Job:
        return partial(_surviving, clauses, work)

    for tool in sanitizing.TOOLS if "sanitizer" in wanted else ():
        yield job(["sanitizer"], partial(sanitizing.tally, problem, tool))
    if "samples" in wanted and contract.samples:
        for dtypes in [(dtype,) for dtype in spec.FLOATS] if gpu else [spec.FLOATS]:
            yield job(["samples"], partial(child.call, errands.samples, problem, dtypes))
    eager = ("first", *_PLAIN, "stream", "waits", "lengths", "graph")
    for group in (eager, _COMPILED) if gpu else (_PLAIN + _COMPILED,):
        if clauses := [clause for clause in group if clause in wanted]:
            yield job(clauses, partial(child.call, errands.usages, problem, clauses))
    for target in TARGETS if "compile" in wanted else ():
        yield job(["compile"], partial(compiler.call, errands.compilations, problem, target, gpu))


def _surviving(clauses: Sequence[str], work: _Job) -> list[Tally]:
    try:
        return work()
    except (runner.CallFailed, TimeoutExpired) as error:
        ending = str(error).splitlines()[-1]
        return [Tally(clause, 1, faults=[f"its process stopped: {ending}"]) for clause in clauses]
