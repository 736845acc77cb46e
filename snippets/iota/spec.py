"""How `iota` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.spec import (
    Bare,
    Bench,
    Bug,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Workload,
    ends,
)

SIZES = (1, 2, 37, 257, 1024, 1025, 4099, 8209)


def indices(start: int, stop: int) -> Expect:
    """Return the integers from `start` up to `stop`, each rounded to float32."""
    rounded = np.arange(start, stop, dtype=np.int64).astype(np.float32)
    return Expect(rounded.astype(np.float64), dtype="float32", exact=True)


def reference(n: int, device: Any = None) -> Expect:
    return indices(0, n)


def slices(n: int, device: Any = None) -> Iterator[tuple[slice, Expect]]:
    for part in ends(n, 8192):
        yield part, indices(part.start, part.stop)


def case(n: int, **options: Any) -> Case:
    return Case(f"n={n}", {"n": n, "device": None}, **options)


def eager(n: int, device: Any) -> Any:
    import torch

    return torch.arange(n, dtype=torch.float32, device=device)


SPEC = Spec(
    reference=reference,
    tolerance="Every element must be exact: there is no arithmetic to round, only one conversion.",
    cases=[
        *(case(n) for n in SIZES),
        case(0, advisory=True),
        case(-1, raises="negative", advisory=True),
        case(2**24 + 4099, gpu_only=True, slices=slices),
        case(2**31 + 4099, gpu_only=True, slices=slices, advisory=True),
    ],
    trace=case(21),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, uses=("tl.program_id", "tl.arange"), loads=False),
    bare=Bare({}, ("n",), [{"n": n} for n in SIZES]),
)

MISTAKES = [
    Mistake(
        "No mask on the last block",
        {", mask=offs < n": ""},
        "out-of-bounds",
        "The last program stores all `BLOCK` lanes. A GPU seldom complains: it overwrites "
        "whichever tensor lies next in memory.",
    ),
    Mistake(
        "A grid that rounds down",
        {"triton.cdiv(n, BLOCK)": "n // BLOCK"},
        "unwritten-output",
        "No program covers the last `n % BLOCK` elements, so they keep whatever `torch.empty` "
        "left there.",
    ),
    Mistake(
        "Storing the position within the block",
        {"offs.to(tl.float32)": "tl.arange(0, BLOCK).to(tl.float32)"},
        "wrong-values",
        "Every program counts from 0 again. Program 0 is right, so any size up to one block "
        "hides it.",
    ),
    Mistake(
        "Forgetting to scale the program id",
        {"pid * BLOCK + tl.arange": "pid + tl.arange"},
        "race",
        "Program 1 starts at element 1, not at `BLOCK`. The blocks overlap, and the end of the "
        "output is never reached.",
    ),
]

BUGS = [
    Bug(
        "A grid that rounds down",
        "The end of the output is junk",
        "It is perfect for `n = 1024` and `n = 4096`. For `n = 5000` it starts well, but the end "
        "is junk.",
        "Work out by hand how many programs run for `n = 5000`, and which elements each one "
        "writes.",
    ),
    Bug(
        "No mask on the last block",
        "An unrelated tensor changes",
        "The result is always right. But since we began to call it with `n = 1500`, another "
        "tensor, which no kernel is given, sometimes holds 1536, 1537, 1538 and so on.",
        "A block always has `BLOCK` lanes, whatever `n` is. What does each of them do?",
    ),
]

BENCH = Bench(
    workloads=[Workload(f"n=2^{p}", {"n": 2**p, "device": None}, 4 * 2**p) for p in (28, 24, 20)],
    peers=[Peer("eager", eager), Peer("torch.compile", eager, compiled=True)],
)
