"""Tells whether the kernels did the work, by following values into them and out again.

It compares values and not torch's calls, so copies, casts and padding are all allowed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from triton_katas.errors import Code
from triton_katas.grader.findings import Rejected
from triton_katas.grader.session import Session
from triton_katas.grader.values import overlaps
from triton_katas.interpreter import Launch, Region
from triton_katas.spec import Array
from triton_katas.spec.demands import RulesWithProducts
from triton_katas.spec.tensors import to_numpy

_TELLING = 8  # fewer values than this can agree by chance


@dataclass
class Provenance:
    """What went into the launches of one call, and what came out. Its methods are callbacks.

    Attributes:
        given: What each tensor held when a kernel first got it.
        stored: A copy of each tensor that a launch wrote, taken as that launch ended.
    """

    given: list[tuple[Launch, Region, Array]] = field(default_factory=list)
    stored: list[tuple[Region, torch.Tensor]] = field(default_factory=list)

    def before(self, launch: Launch) -> None:
        """Note the tensors that no kernel has written."""
        for region in launch.tensors.values():
            if not any(overlaps(region, written) for written, _ in self.stored):
                self.given.append((launch, region, to_numpy(region.tensor)))

    def after(self, launch: Launch) -> None:
        for region in launch.tensors.values():
            if region.stores or region.atomics:
                self.stored.append((region, region.tensor.detach().clone()))

    def stores(self, tensor: torch.Tensor) -> bool:
        """Return whether the kernels stored all of this tensor's values, rounding aside."""
        stored = [to_numpy(copy.to(tensor.dtype)) for _, copy in self.stored]
        return _among(to_numpy(tensor), stored)

    def check(
        self, session: Session, inputs: Mapping[str, Array], outputs: Mapping[str, torch.Tensor]
    ) -> None:
        """Check a call whose `outputs` are right for its floating-point `inputs`."""
        line = session.submission.line_of(session.task.slug)
        for name, tensor in outputs.items():
            self._check_not_given(session, to_numpy(tensor), list(inputs.values()))
            if not (session.task.spec.rules.torch_finishes or self.stores(tensor)):
                message = f"{name} is right, but it is not what a kernel stored: torch finishes it."
                raise Rejected(
                    Code.TORCH_DOES_THE_WORK,
                    message,
                    session.submission.last_line_of(session.task.slug),
                )
        given = [values for _, _, values in self.given]
        rules = session.task.spec.rules
        operands = rules.operands if isinstance(rules, RulesWithProducts) else ()
        for name, values in inputs.items():
            if name not in operands and values.size >= _TELLING and not _among(values, given):
                message = f"no kernel is given the values of `{name}`: torch works on them first."
                raise Rejected(Code.TORCH_DOES_THE_WORK, message, line)

    def _check_not_given(self, session: Session, answer: Array, inputs: Sequence[Array]) -> None:
        held = next((each for each in self.given if _same(answer, each[2])), None)
        if held is None or len(np.unique(answer)) < _TELLING:
            return
        if not any(_same(answer, values) for values in inputs):
            launch, region, _ = held
            message = f"`{region.name}` holds the answer before the kernel runs."
            raise Rejected(Code.TORCH_DOES_THE_WORK, message, session.launch_line(launch))


def _among(values: Array, pools: Sequence[Array]) -> bool:
    """Return whether each of the values is a NaN, or in one of the pools."""
    if any(np.array_equal(values.ravel(), pool.ravel(), equal_nan=True) for pool in pools):
        return True  # as is usual, and with no sorting
    wanted = np.sort(values[~np.isnan(values)])
    pool = np.sort(np.concatenate([[np.nan], *(pool.ravel() for pool in pools)]))  # NaN goes last
    return bool((pool[np.searchsorted(pool, wanted)] == wanted).all())


def _same(a: Array, b: Array) -> bool:
    return a.size == b.size and all(
        np.allclose(a.ravel()[:count], b.ravel()[:count], rtol=1e-3, atol=0, equal_nan=True)
        for count in (_TELLING, None)  # the first few values tell most tensors apart
    )
