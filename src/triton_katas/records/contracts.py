"""How a drop-in kept the contract: `snippets/<slug>/contract/<gpu>-triton-<version>.json`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from triton_katas.catalog import Problem
from triton_katas.records import documents, fingerprints
from triton_katas.records.store import Status

FORMAT_VERSION = 1
CLAUSES = {
    "results": "Torch's results, with at most twice its error against float64",
    "gradients": "Right gradients, or a refusal of inputs that need one",
    "inputs": "No input is overwritten unless asked",
    "samples": "PyTorch's own samples: none wrong, and at least 95% accepted",
    "static": "`torch.compile(fullgraph=True)`, with static shapes",
    "dynamic": "`torch.compile(fullgraph=True)`, with dynamic shapes",
    "autocast": "Autocast, with torch's dtypes",
    "checkpoint": "Activation checkpointing",
    "inference": "`torch.inference_mode`",
    "deterministic": "The same bits on every run, when torch is asked for that",
    "graph": "Capture in a CUDA graph",
    "stream": "A side stream",
    "waits": "The host never waits for the GPU",
    "lengths": "No compiling or tuning for each new sequence length",
    "first": "The first call takes seconds",
    "compile": "It compiles for sm_80, sm_86, sm_100, sm_120 and gfx942",
    "sanitizer": "Clean under `compute-sanitizer`",
}


@dataclass(frozen=True)
class ClauseResult:
    """How one of `CLAUSES` went. `detail` says what was counted, or what failed."""

    clause: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class ContractRecord:
    """One run of the whole contract. It is `current` while the file and its checks are the same."""

    gpu: str
    torch: str
    triton: str
    date: str
    fingerprint: str
    results: list[ClauseResult]
    current: bool

    @property
    def passed(self) -> bool:
        """Whether there were clauses and every one was kept."""
        return bool(self.results) and all(result.passed for result in self.results)


def status(problem: Problem) -> Status:
    """Return what the records say of the file as it stands. No pass hides another run's failure."""
    found = load(problem)
    if passes := [record.passed for record in found if record.current]:
        return Status.PASSED if all(passes) else Status.FAILED
    return Status.OUTDATED if found else Status.MISSING


def load(problem: Problem) -> list[ContractRecord]:
    """Return one record for each GPU and version of Triton, with current ones first."""
    paths = sorted((problem.folder / "contract").glob("*.json"))
    now = fingerprints.of_contract(problem) if paths else ""

    def parse(document: dict[str, Any]) -> ContractRecord:
        current = (document["problem"], document["fingerprint"]) == (problem.slug, now)
        return documents.typed(ContractRecord, document | {"current": current})

    found = (documents.read(path, FORMAT_VERSION, parse) for path in paths)
    return sorted(found, key=lambda record: not record.current)


def save(problem: Problem, results: Sequence[ClauseResult], *, gpu: str, **run: str) -> Path:
    """Write a record. `run` is `torch`, `triton`, `date` and the `fingerprint` at its start."""
    path = problem.folder / "contract" / documents.file_name(f"{gpu} triton {run['triton']}")
    document = {"problem": problem.slug, "gpu": gpu, **run, "results": [*map(asdict, results)]}
    documents.write(path, FORMAT_VERSION, document)
    return path
