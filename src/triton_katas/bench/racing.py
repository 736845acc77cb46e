"""In a child on the GPU: prepare beside other children, wait for the GPU, then time alone."""

import contextlib
import fcntl
import importlib.metadata
import secrets
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch

from triton_katas import runner, spec
from triton_katas.bench import ceilings
from triton_katas.bench.contestants import (
    Contestant,
    forget_tuning,
    from_file,
    from_peer,
    from_solution,
    from_step,
)
from triton_katas.bench.heat import Heat, release_memory
from triton_katas.bench.results import COPY, Report, Result
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.grader.findings import LOADING, Rejected
from triton_katas.grader.session import Session, Task
from triton_katas.submission.file import Submission

_PATIENCE_SECONDS = 300


def measure(
    problem: Problem, chosen: Sequence[int], lock: Path, yours: Submission | None
) -> Report:
    """Time the chosen workloads, once this process holds the file `lock` alone.

    It emits one event, when it has compiled everything and is ready for its turn.
    """
    torch.set_num_threads(1)
    with _deadline():
        loaded = spec.load(problem.spec_path)
        task = Task(problem.slug, loaded.spec, problem.solution())
        files = [
            _load(Submission(task.solution, str(problem.solution_path)), task, "katas_solution")
        ]
        launchers = [from_solution(files[0], loaded.drive)]
        if yours:
            files.append(_load(yours, task, "katas_learner"))
            launchers.append(from_file(files[1], loaded.drive))
        steps = {} if yours else _steps(loaded, task)
        files += steps.values()
        heats = _heats(loaded, chosen, launchers, steps)
    for heat in heats:
        with _deadline():
            heat.prepare()
    runner.emit("ready")
    with lock.open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for file in files:  # what they chose on a busy GPU is not what a user would get
            forget_tuning(file.submission.module)
        results = _results(heats)
        release_memory()
    return Report(results, _libraries(heats))


def _load(file: Submission, task: Task, module: str) -> Session:
    file.module.__name__ = module  # a file may name its custom operators after its module
    session = Session(file, interpreted=False, task=task)
    try:
        with session.running(LOADING, spoil_empty=False):
            file.load()
    except Rejected as rejected:
        finding, name = rejected.finding, Path(file.filename).name
        raise KatasError(f"{name}, line {finding.line}: {finding.message}") from None
    return session


def _steps(loaded: spec.Loaded, task: Task) -> dict[str, Session]:
    """Return the solution after each of its steps, loaded, by the step's name."""
    return {
        name: _load(Submission(source, f"{task.slug}_step_{number}.py"), task, f"katas_{number}")
        for number, (name, source) in enumerate(loaded.faster.sources(task.solution).items(), 1)
    }


def _heats(
    loaded: spec.Loaded, chosen: Sequence[int], ours: list[Contestant], steps: Mapping[str, Session]
) -> list[Heat]:
    heats = []
    for workload in (loaded.bench.workloads[index] for index in chosen):
        contestants = [*ours, *map(from_peer, loaded.bench.peers_of(workload))]
        if loaded.faster.is_timed_on(loaded.bench, workload):
            contestants += [from_step(name, file) for name, file in steps.items()]
        seed = secrets.randbits(48)
        heats.append(Heat(loaded.bench, workload, contestants, loaded.spec.mutates, seed))
    return heats


def _results(heats: Sequence[Heat]) -> list[Result]:
    results = []
    for heat in heats:
        work = heat.workload
        with _deadline():
            entries = heat.run()
            rates = {COPY: ceilings.copy_bandwidth()}
            if work.flops:
                tensors = (value for value in work.args.values() if isinstance(value, spec.Tensor))
                dtype = work.math or next(tensors).dtype
                narrow = dtype == "float8_e4m3fn"  # which `torch.mm` does not take
                rates[dtype] = ceilings.float8_rate() if narrow else ceilings.matrix_rate(dtype)
        rounded = {name: float(f"{rate:.4g}") for name, rate in rates.items()}
        steps = [entry for entry in entries if entry.role == "step"]
        rest = [entry for entry in entries if entry.role != "step"]
        results.append(Result(work.name, work.group, work.moved, work.flops, rounded, rest, steps))
    return results


def _libraries(heats: Sequence[Heat]) -> dict[str, str]:
    needed = {peer.needs for heat in heats for peer in heat.bench.peers_of(heat.workload)}
    versions = {}
    for name in sorted({module.partition(".")[0] for module in needed if module}):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


@contextlib.contextmanager
def _deadline() -> Iterator[None]:
    """End this process if a step hangs. The runner's own limit must allow for the long wait."""
    signal.alarm(_PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
