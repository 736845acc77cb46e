"""Runs examples through the runner, and refuses any ending but the declared one."""

import os
import re
import site
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from triton_katas import runner
from triton_katas.errors import KatasError
from triton_katas.site.cache import cached, code_key
from triton_katas.site.examples.source import Place, Run

LIMITS = runner.Limits(seconds=120, memory=16 * 2**30, output=2**18)

_MODES: dict[Place, runner.Mode] = {
    "cpu": "compiler",
    "compiler": "compiler",
    "interpreter": "interpreter",
    "checked": "interpreter",
    "picture": "interpreter",
    "gpu": "gpu",
    "gpu-alone": "gpu",
}
_MOST_THREADS = 8  # each child on a GPU takes some of its memory
_FOLDERS = re.compile(r"(?<![\w.:/<>)\]])/(?:[\w.@+-]+/)+(?=[\w.-])")


@dataclass(frozen=True)
class Result:
    """What a run printed, the error that ended it if any, and where and when it ran."""

    output: str
    error: str
    place: str
    ran_on: str
    torch: str
    triton: str
    date: str


def run_all(runs: Sequence[Run], *, gpu: bool) -> Iterator[tuple[Run, Result | KatasError]]:
    """Yield each run with its result or its failure. Those that time things go last, one by one."""

    def attempt(run: Run) -> tuple[Run, Result | KatasError]:
        try:
            return run, run_one(run, gpu=gpu)
        except KatasError as error:
            return run, error

    pool = ThreadPoolExecutor(min(runner.cores(), _MOST_THREADS))
    try:
        yield from pool.map(attempt, [run for run in runs if run.place != "gpu-alone"])
    finally:
        pool.shutdown(cancel_futures=True)
    yield from map(attempt, [run for run in runs if run.place == "gpu-alone"])


def run_one(run: Run, *, gpu: bool) -> Result:
    """Do one run. Only a compilation or a picture may come from the cache.

    Raises:
        KatasError: It did not end as it declares. The message gives its name and the cause.
    """
    place = run.place if run.place != "anywhere" else "gpu" if gpu else "checked"
    files = {
        f"{slug}.py": path.read_text("utf-8") for slug, path in run.example.solutions().items()
    }
    script = run.example.path.name
    if script in files:
        raise KatasError(f"the example {run.name} has the name of a solution that it imports")
    files[script] = run.code
    if place not in ("compiler", "picture"):
        return _run(run, place, files)
    code = code_key("interpreter", "site.examples", "site.picture")
    key = [script, files, place, run.fixed, run.error, code]
    return Result(**cached("examples", key, lambda: asdict(_run(run, place, files))))


def _run(run: Run, place: Place, files: dict[str, str]) -> Result:
    # The text that the page shows is what runs, so a message's line numbers are the reader's.
    with tempfile.TemporaryDirectory(prefix="example") as scratch:
        folder = Path(scratch).resolve()
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        outcome = runner.run_job(
            f"{__package__}.child:{'draw' if place == 'picture' else 'execute'}",
            {"script": folder / run.example.path.name, "place": place},
            mode=_MODES[place],
            limits=LIMITS,
            cwd=folder,
        )
    error, environment = outcome.value or ("", None)
    if outcome.status != "returned":
        cause = outcome.detail
    elif run.error not in error or (error and not run.error):
        wanted = f"fail with {run.error!r}" if run.error else "succeed"
        cause = f"it must {wanted}, but " + (f"it raised:\n{error}" if error else "it succeeded")
    elif not (error or outcome.output.strip() or place == "compiler"):
        cause = "it printed nothing"
    else:
        output, error = (without_paths(text, folder) for text in (outcome.output, error))
        if run.fixed and place == "compiler":
            output = ""  # the kernel did not run, so the script printed stale memory
        return Result(output, error, place, **vars(environment))
    raise KatasError(f"the example {run.name} failed ({place}): {cause}")


def without_paths(text: str, folder: Path) -> str:
    """Return `text` with none of this machine's folders: what remains of a path is relative."""
    for prefix in (folder, *site.getsitepackages(), Path(__file__).resolve().parents[3]):
        text = text.replace(f"{prefix}{os.sep}", "")
    return _FOLDERS.sub("", text)
