"""How `jagged_sum` is judged and timed."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from triton_katas.families import common, rows
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    normal,
    planted,
    uniform,
)


def reference(input: Array, offsets: Array) -> Expect:
    parts = [input[first:end] for first, end in pairwise(offsets.clip(0, len(input)))]
    shape = (len(parts), input.shape[1])
    value, magnitudes = (
        np.reshape([f(part).sum(0) for part in parts], shape) for f in (np.copy, abs)
    )
    return Expect(value, rows.slack(input, magnitudes, max(map(len, parts), default=0)))


def slices(input: Big, offsets: Big) -> Iterator[tuple[slice, Expect]]:
    count = offsets.shape[0] - 1
    for b in (0, count // 2, count - 1):
        first, end = map(int, offsets[b : b + 2])
        yield slice(b, b + 1), reference(input[first:end], np.array([0, end - first]))


def listed(*cuts: int, dtype: str = "int64", layout: Any = "contiguous") -> Tensor:
    return Tensor((len(cuts),), dtype, layout, lambda rng, shape: np.array(cuts))


def drawn(T: int, B: int, dtype: str = "int64") -> Tensor:
    """Return offsets that cut T rows at random, so that many sequences are short and a few long."""

    def fill(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.r_[0, np.sort(rng.random(shape[0] - 2) * T).astype(np.int64), T]

    return Tensor((B + 1,), dtype, fill=fill)


def case(input: Tensor, offsets: Tensor, note: str = "", **options: Any) -> Case:
    return common.case({"input": input, "offsets": offsets}, note, **options)


def workload(T: int, D: int, B: int) -> Workload:
    args = {"input": Tensor((T, D)), "offsets": drawn(T, B)}
    name = f"{T}×{D} float32 in {B} sequences"
    return Workload(name, args, common.nbytes(*args.values(), Tensor((B, D))))


def eager(input: Any, offsets: Any) -> Any:
    import torch

    return torch.segment_reduce(input, "sum", offsets=offsets, unsafe=True)


def with_owners(input: Any, offsets: Any) -> dict[str, Any]:
    import torch

    return {
        "input": input,
        "owners": torch.repeat_interleave(offsets.diff()),
        "B": len(offsets) - 1,
    }


def index_add(input: Any, owners: Any, B: int) -> Any:
    return input.new_zeros(B, input.shape[1]).index_add(0, owners, input)


SMALL = {"input": Tensor((5, 3)), "offsets": listed(0, 2, 5)}
POISONED = planted(normal(), ((3, 1), np.nan), ((9, 0), np.inf))
HUGE = (2**21 + 77, 1031)

SPEC = Spec(
    reference=reference,
    tolerance=rows.SUM_TOLERANCE,
    cases=[
        case(Tensor((1, 1)), listed(0, 1)),
        common.case(SMALL),
        case(Tensor((7, 3)), listed(0, 0, 4, 4, 7, 7), "empty sequences"),
        case(Tensor((9, 3)), listed(2, 3, 7), "rows in no sequence"),
        case(Tensor((9, 3)), listed(-4, 3, 12, 20), "offsets outside the input"),
        case(Tensor((9, 3)), listed(0, 7, 2, 9), "offsets that fall"),
        case(Tensor((11, 3), fill=POISONED), listed(0, 3, 4, 9, 11), "NaN and infinity"),
        case(Tensor((150, 131)), drawn(150, 5, "int32")),
        case(Tensor((9, 5), layout="transposed"), listed(0, 4, 9, layout="sliced")),
        case(Tensor((40, 7), "bfloat16"), listed(0, 33, 40)),
        case(Tensor((1100, 3), fill=rows.SMALL_INTEGERS), listed(0, 1, 1100), "a long sequence"),
        case(Tensor((700, 8), "float16", fill=uniform(-100, 100)), listed(0, 650, 700)),
        case(Tensor((0, 3)), listed(0, 0), advisory=True),
        case(Tensor((5, 3)), listed(0), advisory=True),
        case(Tensor((5, 0)), listed(0, 5), advisory=True),
        case(Tensor((5,)), listed(0, 5), raises="shape", advisory=True),
        *common.refusals(SMALL, "offsets", ("dtype", "device")),
        case(Tensor((100_003, 200), fill=rows.SMALL_INTEGERS), drawn(100_003, 777), gpu_only=True),
        case(
            Tensor(HUGE, "bfloat16"),
            drawn(HUGE[0], 4099, "int32"),
            gpu_only=True,
            advisory=True,
            slices=slices,
        ),
    ],
    trace=case(Tensor((8, 6)), listed(0, 5, 5, 8)),
    trace_constants={"BLOCK_T": 2, "BLOCK_D": 4},
    rules=Rules(max_launches=1, host_waits=False, atomics="banned"),
)

MISTAKES = [
    Mistake(
        "Masking at the end of the tensor",
        {"offs_t[:, None] < end": "offs_t[:, None] < T"},
        "wrong-values",
        "The last step runs on into the next sequence. Those rows exist, so no memory check "
        "objects: they are just somebody else's.",
    ),
    Mistake(
        "Skipping an empty sequence",
        {"mask=offs_d < D": "mask=(offs_d < D) & (first < end)"},
        "unwritten-output",
        "A sum of nothing is 0, and somebody has to store it. Otherwise the row holds whatever "
        "was in that memory before.",
    ),
    Mistake(
        "Trusting the offsets",
        {
            "tl.minimum(tl.load(offsets_ptr + b + 1).to(tl.int64), T)": (
                "tl.load(offsets_ptr + b + 1).to(tl.int64)"
            )
        },
        "out-of-bounds",
        "Offsets that were made for a longer batch then send the loop through the memory of "
        "other tensors.",
    ),
    Mistake(
        "Sizing the work on the host",
        {"    out = x.new_empty(": "    T = min(T, int(offsets.max()))\n    out = x.new_empty("},
        "constraint",
        "The answer is right, but Python must stop until the GPU has finished all that was queued "
        "before, and a CUDA graph cannot capture the call.",
    ),
]

BENCH = Bench(
    workloads=[workload(2**18, 512, 2048), workload(2**20, 64, 65536), workload(2**17, 256, 8)],
    peers=[
        Peer("eager", eager),
        Peer("index_add", index_add, setup=with_owners),
        Peer("torch.compile", index_add, compiled=True, setup=with_owners),
    ],
)
