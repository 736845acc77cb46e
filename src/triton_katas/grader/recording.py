"""Records the launches that `run()` makes, and plays them again on the grader's own data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from triton_katas.grader import outputs, roles, runs
from triton_katas.grader.provenance import Provenance
from triton_katas.grader.roles import OUTPUT, Casting
from triton_katas.grader.session import DEVICE, Session
from triton_katas.grader.tensors import dtype_name, make, to_numpy
from triton_katas.interpreter import Launch, Region
from triton_katas.spec import Array, Expect, Tensor, normal
from triton_katas.spec.inputs import Fill


class Recording:
    """One call of `run()` at chosen sizes.

    Attributes:
        launches: Its launches, without those that only repeat an earlier one.
        shapes: The shape that each role has at these sizes.
    """

    def __init__(self, session: Session, sizes: runs.Sizes, **settings: Any) -> None:
        bare = session.task.spec.bare
        assert bare is not None
        self.session, self.sizes, self.settings = session, sizes, settings
        axes = {**bare.inputs, OUTPUT: bare.output}
        self.shapes = {role: tuple(sizes[axis] for axis in axes[role]) for role in axes}
        self.provenance = Provenance()
        self._first: list[tuple[Region, torch.Tensor]] = []
        self._last: list[tuple[Region, torch.Tensor]] = []
        self.ran = runs.call_run(session, sizes, before=self._before, after=self._after, **settings)
        self.launches = list({_identity(launch): launch for launch in self.ran.launches}.values())

    def rewind(self, to_end: bool = False) -> None:
        """Give every tensor what it held at its first launch, or at the end of its last."""
        for region, saved in self._last if to_end else reversed(self._first):
            _flat(region).copy_(saved)

    def arguments(self, casting: Casting) -> dict[str, Any]:
        """Return the reference's arguments for what the tensors hold now."""
        inputs = {role: to_numpy(part.view) for role, part in casting.items() if role != OUTPUT}
        return inputs or dict(self.sizes)

    def expected(self, casting: Casting) -> Expect:
        """Return the right output for what the tensors hold now."""
        expect = self.session.task.spec.reference(**self.arguments(casting))
        assert isinstance(expect, Expect)
        return expect

    def fill(self, casting: Casting, whole_numbers: bool = True) -> None:
        """Rewind, and put the grader's data in the inputs.

        Small whole numbers add up exactly in any dtype and order, so an error in them is one of
        logic. Normal ones show a loss of precision.
        """
        self.rewind()
        dtypes = {dtype_name(part.view) for part in casting.values()}
        for role, part in casting.items():
            if role == OUTPUT:
                continue
            fill = _whole_numbers(dtypes, max(self.sizes.values())) if whole_numbers else normal()
            described = Tensor(self.shapes[role], dtype_name(part.view), fill=fill)
            part.view.copy_(make(described, DEVICE, role, tf32=self.session.tf32))

    def replay(self, casting: Casting, changes: Mapping[str, Any] | None = None) -> None:
        """Launch again on what the tensors hold now, with `changes` to the arguments.

        Raises:
            Rejected: The output is wrong or unwritten, or an input was changed.
        """
        session, out = self.session, casting[OUTPUT].view
        before, expect = self.arguments(casting), self.expected(casting)
        with session.running(f"at {runs.spell(self.sizes)}, on the grader's data", **self.settings):
            again = [
                launch.replay(**{n: v for n, v in (changes or {}).items() if n in launch.arguments})
                for launch in self.launches
            ]
        for launch, original in zip(again, self.launches, strict=True):
            launch.call_file, launch.call_line = original.call_file, original.call_line
        inputs = {role: part.view for role, part in casting.items() if role != OUTPUT}
        for role, view in inputs.items():
            outputs.check_unchanged(session, again, f"the input `{role}`", view, before[role])
        if session.interpreted and (missed := outputs.store_lines(again, out) == 0).any():
            raise outputs.unwritten(session, again, OUTPUT, missed)
        outputs.check_values(session, again, OUTPUT, out, expect, needed=inputs)

    def _before(self, launch: Launch) -> None:
        if self.session.interpreted:
            self.provenance.before(launch)
        self._first += [(region, _flat(region).clone()) for region in roles.tensors_of([launch])]

    def _after(self, launch: Launch) -> None:
        if self.session.interpreted:
            self.provenance.after(launch)
        self._last += [(region, _flat(region).clone()) for region in launch.tensors.values()]


def _flat(region: Region) -> torch.Tensor:
    flat: torch.Tensor = region.tensor.data.as_strided((region.span,), (1,))
    return flat


def _identity(launch: Launch) -> str:
    scalars = [value for value in launch.arguments.values() if isinstance(value, int | float)]
    return repr((launch.kernel, launch.grid, scalars, [r.address for r in launch.tensors.values()]))


def _whole_numbers(dtypes: set[str], longest: int) -> Fill:
    """Return numbers so small that even a sum kept in the narrowest dtype stays exact."""
    exact_to = 256 if "bfloat16" in dtypes else 2048 if "float16" in dtypes else 2**24
    room = (exact_to / 6) ** 2 / longest  # the variance that each term of the sum may have

    def fill(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        largest = 4 if room > 60 else 2 if room > 7 else 1
        digits = rng.permutation([n for n in range(-largest, largest + 1) if n])
        dealt = rng.permutation(np.resize(digits, math.prod(shape)))  # so a few values all differ
        return np.asarray(dealt.reshape(shape) * (rng.random(shape) < room**0.5))

    return fill
