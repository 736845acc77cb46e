"""An output that differs from what was expected, and the words for where."""

from collections.abc import Callable

import numpy as np

from triton_katas.errors import Code
from triton_katas.grader.findings import Rejected
from triton_katas.interpreter import Launch
from triton_katas.spec import Array, Case
from triton_katas.spec.tolerances import Comparison


class Mismatch(Rejected):
    """The output called `name` is wrong. It keeps the comparison, for the search for the cause."""

    case: Case | None = None  # the call, unless only a part of its output was compared

    def __init__(
        self,
        code: Code,
        message: str,
        line: int | None,
        name: str,
        result: Comparison,
        writer: Callable[[tuple[int, ...]], tuple[Launch, int] | None],
    ) -> None:
        """`writer` gives the launch that last wrote an element, and the number of its program."""
        super().__init__(code, message, line)
        self.name, self.result, self.writer = name, result, writer

    def has_the_output_of(self, other: "Mismatch") -> bool:
        return (self.name, self.result.got.shape) == (other.name, other.result.got.shape)

    @property
    def index(self) -> tuple[int, ...]:
        """The first wrong element."""
        return tuple(int(i) for i in np.argwhere(self.result.wrong)[0])


def example(result: Comparison, name: str) -> str:
    """Describe the first wrong element of the tensor called `name`."""
    index = tuple(int(i) for i in np.argwhere(result.wrong)[0])
    got, want, bound = result.got[index], result.want[index], result.bound[index]
    element = f"{name}[{', '.join(map(str, index))}]" if index else name
    if not isinstance(want, np.floating):
        return f"{element} is {got} but should be {want}"
    digits = next((n for n in range(6, 17) if f"{got:.{n}g}" != f"{want:.{n}g}"), 17)
    allowed = f" ± {bound:.2g}" if bound > 0 and np.isfinite(want) else ""
    return f"{element} is {got:.{digits}g} but should be {want:.{digits}g}{allowed}"


def where(marked: Array, only: str = "only ", every: str = "every") -> str:
    """Say which elements are marked, as in `only the last 6 rows`."""
    count = int(marked.sum())
    if count == marked.size:
        return f"{every} element" if count > 1 else "the only element"
    parts, box = [], marked
    for axis, noun in enumerate(_axis_nouns(marked.ndim)):
        hit = np.moveaxis(marked, axis, 0).reshape(marked.shape[axis], -1).sum(axis=1) > 0
        box = box.compress(hit, axis)
        if not hit.all() and (run := _run(hit, noun)):
            parts.append(run)
        elif not hit.all():
            return f"{count:,} of {marked.size:,} elements"
    if not parts:
        return f"{count:,} of {marked.size:,} elements"
    share = "" if box.all() else f" ({count:,} of {marked.size:,} elements)"
    return f"{only}{' of '.join(reversed(parts))}{share}"


def _axis_nouns(rank: int) -> list[str]:
    if rank == 1:
        return ["element"]
    return [*(f"axis-{axis} slice" for axis in range(rank - 2)), "row", "column"]


def _run(hit: Array, noun: str) -> str | None:
    """Name the marked indices of one axis, if they are consecutive."""
    indices = np.flatnonzero(hit)
    first, last, count = int(indices[0]), int(indices[-1]), len(indices)
    if last - first + 1 != count:
        return None
    amount = f"{count:,} {noun}s" if count > 1 else noun
    if last == len(hit) - 1:
        return f"the last {amount}"
    if first == 0:
        return f"the first {amount}"
    return f"{noun}s {first} to {last}" if count > 1 else f"{noun} {first}"
