"""GPU records: `snippets/<slug>/records/<gpu>.json`, which only `katas record` writes."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.fingerprint import fingerprint

FORMAT_VERSION = 1


@dataclass(frozen=True)
class CaseResult:
    """How one case went.

    Attributes:
        detail: Why it failed.
        error_ratio: The largest error as a share of the error allowed, where values were compared.
    """

    name: str
    passed: bool
    detail: str = ""
    error_ratio: float | None = None


@dataclass(frozen=True)
class Record:
    """One problem's results on one model of GPU.

    Attributes:
        bench: The timings, as `triton_katas.bench` wrote them.
        current: Whether the solution, cases and tolerances are still those that ran.
    """

    gpu: str
    torch: str
    triton: str
    date: str
    fingerprint: str
    results: list[CaseResult]
    bench: dict[str, Any] | None
    current: bool

    @property
    def passed(self) -> bool:
        """Whether there were cases and every one passed."""
        return bool(self.results) and all(result.passed is True for result in self.results)

    @property
    def verified(self) -> bool:
        """Whether the record is current and every case passed."""
        return self.current and self.passed


def file_name(gpu: str) -> str:
    """Return the name of the record file for this GPU, such as `nvidia-h100-80gb-hbm3.json`."""
    return "-".join(re.findall(r"[a-z0-9]+", gpu.lower())) + ".json"


def load(problem: Problem) -> list[Record]:
    """Return the problem's records, current ones first.

    Raises:
        KatasError: A record is damaged, or is in a newer format than this release reads.
    """
    paths = sorted((problem.folder / "records").glob("*.json"))
    now = fingerprint(problem) if paths else ""
    return sorted((_read(path, now) for path in paths), key=lambda record: not record.current)


def gpu_verified(problem: Problem) -> bool:
    """Return whether the problem has a current record in which every case passed."""
    return any(record.verified for record in load(problem))


def save(
    problem: Problem,
    *,
    gpu: str,
    torch: str,
    triton: str,
    date: str,
    fingerprint: str,
    results: Sequence[CaseResult],
    bench: dict[str, Any] | None = None,
) -> Path:
    """Write a record and return its path.

    `fingerprint` is the one taken before the run, so that an edit made meanwhile shows as outdated.
    """
    document = {
        "format_version": FORMAT_VERSION,
        "problem": problem.slug,
        "gpu": gpu,
        "torch": torch,
        "triton": triton,
        "date": date,
        "fingerprint": fingerprint,
        "results": [asdict(result) | {"error_ratio": _ratio(result)} for result in results],
        "bench": bench,
    }
    path = problem.folder / "records" / file_name(gpu)
    write_json(path, document)
    return path


def write_json(path: Path, document: Any) -> None:
    """Replace `path` in one step, so that an interrupted run leaves the old record whole."""
    text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(path)


def _ratio(result: CaseResult) -> float | None:
    """JSON has no infinity, and three digits say it all."""
    ratio = result.error_ratio
    return float(f"{ratio:.3g}") if ratio is not None and math.isfinite(ratio) else None


def _read(path: Path, now: str) -> Record:
    try:
        document = json.loads(path.read_bytes())
        if (version := document["format_version"]) != FORMAT_VERSION:
            raise KatasError(
                f"{path} is in record format {version!r}, and this release reads format "
                f"{FORMAT_VERSION}: upgrade triton-katas"
            )
        return Record(
            **{key: document[key] for key in ("gpu", "torch", "triton", "date", "fingerprint")},
            results=[CaseResult(**result) for result in document["results"]],
            bench=document.get("bench"),
            current=document["fingerprint"] == now,
        )
    except (ValueError, KeyError, TypeError) as error:
        raise KatasError(
            f"{path} is not a valid record ({type(error).__name__}: {error}). "
            "Restore it from git, or delete it and run `katas record`."
        ) from None
