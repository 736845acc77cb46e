"""The rules that no case shows, each checked by calls of its own whose outputs are not compared."""

import ast
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from triton_katas.errors import Code
from triton_katas.grader.calling import forward
from triton_katas.grader.findings import Rejected
from triton_katas.grader.session import DEVICE, Session
from triton_katas.interpreter import Array, Launch
from triton_katas.spec import Case
from triton_katas.spec.tensors import make_arguments
from triton_katas.submission.syntax import calls

_STRIP = 65  # consecutive programs: in one line of tiles, they are longer than any group


def check_run_time(session: Session, name: str, values: tuple[Any, Any]) -> None:
    """Check that the argument `name` reaches no `tl.constexpr`, by trying it at two values."""
    case = session.task.spec.trace
    first, second = (_call(session, case, {name: value}, dry=True)[1] for value in values)
    for one, other in zip(first, second, strict=False):
        before, after = _constants(one), _constants(other)
        if moved := [key for key in before if before[key] != after.get(key, before[key])]:
            listed = " and ".join(f"`{key}`" for key in moved)
            message = (
                f"each new `{name}` would compile the kernel again, since `tl.constexpr` is on "
                f"{listed}.\nFrom {name}={values[0]} to {values[1]}, `{moved[0]}` goes from "
                f"{before[moved[0]]} to {after[moved[0]]}. Make it an ordinary argument."
            )
            raise Rejected(Code.CONSTRAINT, message, _parameter_line(session, one, moved[0]))


def check_patches(session: Session, case: Case) -> None:
    """Run only a launch's first programs, and check that their tiles do not lie in one line."""

    def order(launch: Launch) -> range:
        return range(1, min(math.prod(launch.grid), _STRIP) + 1)

    output, launches = _call(session, case, {}, order=order, trace=True)
    for launch in (launch for launch in launches if launch.kernel == session.task.kernel):
        tiles = _tiles(launch, output.shape[1])
        for axis, line in enumerate(("row", "column") if len(tiles) == _STRIP else ()):
            starts, ends = tiles[:, 0, axis], tiles[:, 1, axis]
            if np.ptp(starts) == 0 and (ends - starts).max() + 1 < output.shape[axis]:
                message = (
                    f"the tiles are not grouped: programs 0 to {_STRIP - 1} walk along one {line} "
                    f"of tiles, with {case.name}.\nThe problem asks that consecutive programs "
                    "cover a compact patch, so that they share their inputs in the cache."
                )
                found = calls(session.submission.tree, "program_id")
                at = min((call.lineno for call in found), default=session.launch_line(launch))
                raise Rejected(Code.CONSTRAINT, message, at)


def _call(
    session: Session, case: Case, changes: Mapping[str, Any], **settings: Any
) -> tuple[Any, list[Launch]]:
    arguments = make_arguments(case, DEVICE) | dict(changes)
    aside = replace(session)  # these launches are not among those that were judged
    with aside.running(f"in the case {case.name}", spoil_empty=False, **settings) as watch:
        output = forward(session.lookup(session.task.slug), case, arguments)
    return output, watch.launches


def _constants(launch: Launch) -> dict[str, str]:
    """Return what the launch is compiled for. A caller may also wrap a value in `tl.constexpr`."""
    return {
        name: str(value)
        for name, value in launch.arguments.items()
        if name in launch.constexprs or type(value).__name__ == "constexpr"
    }


def _parameter_line(session: Session, launch: Launch, name: str) -> int | None:
    kernel = session.submission.functions.get(launch.kernel)
    if kernel is None or name not in launch.constexprs:
        return session.launch_line(launch)
    found = (node for node in ast.walk(kernel.args) if isinstance(node, ast.arg))
    return next((node.lineno for node in found if node.arg == name), kernel.lineno)


def _tiles(launch: Launch, width: int) -> Array:
    """Return, for each program that wrote, the least and the greatest index that it wrote."""
    corners: dict[object, list[tuple[int, ...]]] = {}
    for access in (access for access in launch.accesses if access.kind != "load"):
        region = launch.tensors[access.tensor]
        live = access.offsets if access.mask is None else access.offsets[access.mask]
        for offset in map(int, (live.min(), live.max())) if live.size else ():
            index = region.index(offset) if len(region.shape) == 2 else divmod(offset, width)
            corners.setdefault(access.program, []).append(index)
    return np.array([(np.min(each, 0), np.max(each, 0)) for each in corners.values()])
