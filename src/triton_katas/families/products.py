"""What the tuned matrix products add to `matmul`'s family."""

from dataclasses import replace
from typing import Any

from triton_katas.families import common
from triton_katas.spec import Case


def in_order(*cases: Case) -> list[Case]:
    """Return the cases with those that need a GPU last, and otherwise in the order given."""
    return sorted(cases, key=lambda case: case.gpu_only)


def with_arguments(case: Case, **arguments: Any) -> Case:
    """Return `case` with more arguments for the launcher, which its name then shows."""
    name = ", ".join([case.name, *(f"{key}={value}" for key, value in arguments.items())])
    return replace(case, name=name, args={**case.args, **arguments})


def _eager(a: Any, b: Any) -> Any:
    return a @ b


PEERS = common.torch_peers(_eager)
