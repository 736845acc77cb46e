"""Reads a spec file."""

import runpy
from dataclasses import dataclass
from pathlib import Path

from triton_katas.errors import KatasError
from triton_katas.spec.bench import Bench
from triton_katas.spec.mistakes import Mistake
from triton_katas.spec.model import Spec
from triton_katas.spec.usage import Contract


@dataclass(frozen=True)
class Loaded:
    """What a spec file defines. Only a drop-in has a contract."""

    spec: Spec
    mistakes: list[Mistake]
    bench: Bench
    contract: Contract | None = None


def load(path: Path) -> Loaded:
    """Run the spec file at `path`, which is a `Problem.spec_path`.

    Raises:
        KatasError: It does not define `SPEC`, `MISTAKES` and `BENCH`.
    """
    names = runpy.run_path(str(path))
    if missing := [name for name in ("SPEC", "MISTAKES", "BENCH") if name not in names]:
        raise KatasError(f"{path} does not define {' or '.join(missing)}")
    return Loaded(names["SPEC"], list(names["MISTAKES"]), names["BENCH"], names.get("CONTRACT"))
