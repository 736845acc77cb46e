"""Reads a spec file."""

import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from triton_katas.errors import KatasError
from triton_katas.spec.bench import Bench
from triton_katas.spec.demands import Spec
from triton_katas.spec.faster import Faster
from triton_katas.spec.mistakes import Mistake
from triton_katas.spec.practice import Bug, Waste
from triton_katas.spec.usage import Contract


@dataclass(frozen=True)
class Loaded:
    """What a spec file defines. Only a drop-in has a contract."""

    spec: Spec
    mistakes: list[Mistake]
    bench: Bench
    contract: Contract | None = None
    bugs: Sequence[Bug] = ()
    wastes: Sequence[Waste] = ()
    faster: Faster = field(default_factory=Faster)

    @property
    def drive(self) -> Callable[..., Callable[[], Any]] | None:
        """The first usage's `drive`, through which the benchmark's workloads go too."""
        return self.contract.usages[0].drive if self.contract else None


def load(path: Path) -> Loaded:
    """Run the spec file at `path`, which is a `Problem.spec_path`.

    Raises:
        KatasError: It does not define `SPEC`, `MISTAKES` and `BENCH`.
    """
    names = runpy.run_path(str(path))
    if missing := [name for name in ("SPEC", "MISTAKES", "BENCH") if name not in names]:
        raise KatasError(f"{path} does not define {' or '.join(missing)}")
    optional = names.get("CONTRACT"), names.get("BUGS", ()), names.get("WASTES", ())
    faster = names.get("FASTER", Faster())
    return Loaded(names["SPEC"], list(names["MISTAKES"]), names["BENCH"], *optional, faster)
