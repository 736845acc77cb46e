"""Compares an output with what was expected, and says in words where it differs."""

from dataclasses import dataclass

import numpy as np

from triton_katas.spec import Array, Expect


@dataclass(frozen=True)
class Comparison:
    """An output beside its reference.

    Attributes:
        wrong: Marks the elements that miss their bound.
        ratio: The largest error as a share of its bound; infinite where no error is allowed.
    """

    got: Array
    want: Array
    bound: Array
    wrong: Array
    ratio: float

    @property
    def passed(self) -> bool:
        """Whether every element is within its bound."""
        return not self.wrong.any()

    def example(self, name: str) -> str:
        """Describe the first wrong element of the tensor called `name`."""
        index = tuple(int(i) for i in np.argwhere(self.wrong)[0])
        got, want, bound = self.got[index], self.want[index], self.bound[index]
        element = f"{name}[{', '.join(map(str, index))}]" if index else name
        if not isinstance(want, np.floating):
            return f"{element} is {got} but should be {want}"
        digits = next((n for n in range(6, 17) if f"{got:.{n}g}" != f"{want:.{n}g}"), 17)
        allowed = f" ± {bound:.2g}" if bound > 0 and np.isfinite(want) else ""
        return f"{element} is {got:.{digits}g} but should be {want:.{digits}g}{allowed}"


def compare(got: Array, expect: Expect, dtype: str) -> Comparison:
    """Compare `got`, which was stored as `dtype` and has the expected shape, with `expect`.

    A NaN or an infinity passes only where the reference has the same one. A value beyond the
    dtype's range must be the infinity that it rounds to.
    """
    want = np.asarray(expect.value)
    with np.errstate(all="ignore"):
        bound = np.broadcast_to(expect.bound(dtype), want.shape)
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        if dtype in ("float16", "float32"):
            same |= np.isinf(got) & (got == (want + np.sign(want) * bound).astype(dtype))
        # Where the reference is finite but its bound is not, only a finite output is asked for.
        bound = np.where(np.isfinite(bound), bound, np.where(np.isfinite(want), np.inf, 0.0))
        finite = np.isfinite(got) & np.isfinite(want)
        ratios = np.where(same, 0.0, np.where(finite, np.abs(got - want) / bound, np.inf))
    return Comparison(got, want, bound, ~(ratios <= 1), float(ratios.max(initial=0.0)))


def where(marked: Array) -> str:
    """Say which elements are marked, as in `only the last 6 rows`."""
    count = int(marked.sum())
    if count == marked.size:
        return "every element" if count > 1 else "the only element"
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
    return f"only {' of '.join(reversed(parts))}{share}"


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
