"""Runs examples through the runner, and refuses any ending but the declared one."""

import os
import re
import site
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from triton_katas import runner
from triton_katas.errors import KatasError
from triton_katas.evidence.cache import cached
from triton_katas.evidence.examples.scripts import Place, Run
from triton_katas.plumbing import disk

LIMITS = runner.Limits(seconds=120, memory=16 * 2**30, output=2**18)
_RECORD_LIMITS = runner.Limits(seconds=600, memory=64 * 2**30, output=2**18)

_MODES: dict[Place, runner.Mode] = {
    "cpu": "compiler",
    "compiler": "compiler",
    "interpreter": "interpreter",
    "checked": "interpreter",
    "picture": "interpreter",
    "gpu": "gpu",
    "gpu-alone": "gpu",
    "gpu-record": "gpu",
}
_IMPORTED_THERE = (f"{__package__}.places", "triton_katas.interpreter.launching.interception")
_ALONE = ("gpu-alone", "gpu-record")
_MOST_THREADS = 8  # each child on a GPU takes some of its memory
_FOLDERS = re.compile(r"(?<![\w.:/<>)\]])/(?:[\w.@+-]+/)+(?=[\w.-])")


@dataclass(frozen=True)
class Result(runner.Environment):
    """What a run printed, the error that ended it if any, and where and when it ran."""

    output: str
    error: str
    place: str


_results: dict[tuple[Run, str], Result] = {}  # so that `serve` reruns only what changed
forget = _results.clear


def live(runs: Sequence[Run]) -> dict[Run, Result]:
    """Return the result of each run that this machine can do, and that a build may."""
    runs = [run for run in runs if run.place != "gpu-record"]
    gpu = bool(runs) and runner.gpu_available()
    keys = {run: (run, run.fingerprint()) for run in runs if gpu or not run.needs_gpu}
    for run, result in run_all([run for run in keys if keys[run] not in _results], gpu=gpu):
        if isinstance(result, KatasError):
            raise result
        _results[keys[run]] = result
    return {run: _results[key] for run, key in keys.items()}


def run_all(runs: Sequence[Run], *, gpu: bool) -> Iterator[tuple[Run, Result | KatasError]]:
    """Yield each run with its result or its failure. Those that time things go last, one by one."""

    def attempt(run: Run) -> Result | KatasError:
        try:
            return run_one(run, gpu=gpu)
        except KatasError as error:
            return error

    for alone, most in ((False, _MOST_THREADS), (True, 1)):
        jobs = {run: partial(attempt, run) for run in runs if (run.place in _ALONE) == alone}
        yield from runner.together("examples run", jobs, most)


def run_one(run: Run, *, gpu: bool) -> Result:
    """Do one run. Only a compilation or a picture may come from the cache."""
    place = run.place if run.place != "anywhere" else "gpu" if gpu else "checked"
    files = {
        f"{slug}.py": path.read_text("utf-8") for slug, path in run.example.solutions().items()
    }
    script = run.example.path.name
    if script in files:
        raise KatasError(f"the example {run.name} has the name of a solution that it imports")
    files[script] = run.code
    call = (run.name, run.error, run.fixed, place, script, files)
    return Result(**(cached(_run, *call) if place in ("compiler", "picture") else _run(*call)))


def _run(
    name: str, wanted: str, fixed: bool, place: Place, script: str, files: dict[str, str]
) -> dict[str, str]:
    if _MODES[place] != "gpu":  # the imports take several times as long as most examples
        runner.preload(_MODES[place], __name__, *_IMPORTED_THERE)
    failure, printed = f"the example {name} failed ({place})", list[str]()
    # The text that the page shows is what runs, so a message's line numbers are the reader's.
    with tempfile.TemporaryDirectory(prefix="example") as scratch:
        folder = Path(scratch).resolve()
        for file, text in files.items():
            disk.write(folder / file, text)
        limits = _RECORD_LIMITS if place == "gpu-record" else LIMITS
        child = runner.Child(_MODES[place], failure, limits, printed.append, cwd=folder)
        error, environment = child.call(_execute, folder / script, place)
    output, error = (without_paths(text, folder) for text in ("".join(printed), error))
    if wanted not in error or (error and not wanted):
        must = f"fail with {wanted!r}" if wanted else "succeed"
        ending = f"it raised:\n{error}" if error else "it succeeded"
        raise KatasError(f"{failure}: it must {must}, but {ending}")
    if not (error or output.strip() or place == "compiler"):
        raise KatasError(f"{failure}: it printed nothing")
    if fixed and place == "compiler":
        output = ""  # the kernel did not run, so the script printed stale memory
    return asdict(Result(**vars(environment), output=output, error=error, place=place))


def _execute(script: Path, place: Place) -> tuple[str, runner.Environment]:
    from triton_katas.evidence.examples import places

    return places.execute(script, place)


def without_paths(text: str, folder: Path) -> str:
    """Return `text` with none of this machine's folders: what remains of a path is relative."""
    for prefix in (folder, *site.getsitepackages(), Path(__file__).resolve().parents[3]):
        text = text.replace(f"{prefix}{os.sep}", "")
    return _FOLDERS.sub("", text)
