"""What the examples printed on a GPU: `examples/records/<gpu>.json`, from `katas record`."""

import json
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from triton_katas import catalog, records, runner
from triton_katas.errors import KatasError
from triton_katas.runner.devices import describe
from triton_katas.site.examples import source
from triton_katas.site.examples.running import Result, run_all

FORMAT_VERSION = 1


def load(run: source.Run) -> tuple[list[Result], bool]:
    """Return the run's current records, one a GPU, and whether it has outdated ones.

    Raises:
        KatasError: A file of records is damaged, or in a newer format than this release reads.
    """
    files = sorted(_folder(run.example.root).glob("*.json"))
    entries = [entry for file in files if (entry := _read(file).get(run.name))]
    now = run.fingerprint()
    current = [result for fingerprint, result in entries if fingerprint == now]
    return current, len(current) < len(entries)


def record(report: Callable[[str], None] = print, root: Path | None = None) -> list[str]:
    """Run the examples that need a GPU and have no current record for this one, and store them.

    Args:
        report: Called with a line for each run.
        root: The folder that holds `examples/`.

    Returns:
        The names of the runs that did not end as they declare. They are left with no record.

    Raises:
        KatasError: There is no GPU, or an example or the stored record is malformed.
    """
    if not runner.gpu_available():
        raise KatasError("recording the examples needs a GPU, and none was found")
    root = root or catalog.root()
    runs = [run for name in source.names(root) for run in source.read(name, root) if run.needs_gpu]
    prints = {run.name: run.fingerprint() for run in runs}
    gpu = runner.run_job(f"{describe.__module__}:describe", mode="gpu").value.ran_on
    file = _folder(root) / records.file_name(gpu)
    stored = _read(file) if file.exists() else {}
    entries = {name: entry for name, entry in stored.items() if name in prints}
    due = [run for run in runs if entries.get(run.name, [""])[0] != prints[run.name]]
    failures = []
    for run, result in run_all(due, gpu=True):
        if isinstance(result, KatasError):
            failures.append(run.name)
            entries.pop(run.name, None)
            report(f"FAILED: {result}")
        else:
            entries[run.name] = prints[run.name], result
            report(f"example {run.name}: recorded")
        _write(file, entries)  # after each, so that an interruption loses nothing
    if not due and entries != stored:
        _write(file, entries)
    return failures


def _folder(root: Path) -> Path:
    return root / "examples" / "records"


def _write(file: Path, entries: dict[str, tuple[str, Result]]) -> None:
    runs = {
        name: {"fingerprint": fingerprint, **asdict(result)}
        for name, (fingerprint, result) in sorted(entries.items())
    }
    records.write_json(file, {"format_version": FORMAT_VERSION, "runs": runs})


def _read(file: Path) -> dict[str, tuple[str, Result]]:
    try:
        document = json.loads(file.read_bytes())
        if (version := document["format_version"]) != FORMAT_VERSION:
            raise KatasError(
                f"{file} is in record format {version!r}, and this release reads format "
                f"{FORMAT_VERSION}: upgrade triton-katas"
            )
        return {name: (run["fingerprint"], _result(run)) for name, run in document["runs"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise KatasError(
            f"{file} is not a valid record ({type(error).__name__}: {error}). "
            "Restore it from git, or delete it and run `katas record`."
        ) from None


def _result(entry: dict[str, Any]) -> Result:
    return Result(**{field.name: str(entry[field.name]) for field in fields(Result)})
