"""How `histogram` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common, pointwise
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Faster,
    Mistake,
    Peer,
    Rules,
    Spec,
    Step,
    Tensor,
    Waste,
    Workload,
    integers,
    planted,
)
from triton_katas.spec.inputs import Fill

# (n, bins)
SIZES = ((1, 1), (2, 5), (37, 3), (37, 512), (37, 513), (4096, 64), (4099, 1031), (20_011, 500_009))
WILD = planted(integers(0, 5), (1, 2**32 + 1), (2, -(2**63)), (3, 2**63 - 1))


def count(values: Array, bins: int) -> Array:
    return np.bincount(values[(values >= 0) & (values < bins)], minlength=bins)


def reference(input: Array, bins: int) -> Expect:
    return Expect(count(input, bins), dtype="int64", exact=True)


def slices(input: Big, bins: int) -> Iterator[tuple[slice, Expect]]:
    repeats, rest = divmod(input.shape[0], len(input.pattern))
    counts = repeats * count(input.pattern, bins) + count(input.pattern[:rest], bins)
    yield slice(bins), Expect(counts, dtype="int64", exact=True)


def case(n: int, bins: int, fill: Fill | None = None, dtype: str = "int64", **options: Any) -> Case:
    tensor = Tensor((n,), dtype, fill=fill or integers(0, bins))
    return common.case({"input": tensor, "bins": bins}, **options)


def awkward(bins: int) -> list[Case]:
    return [
        case(37, bins, integers(3, 4), note="all alike"),
        case(37, bins, integers(bins - 2, bins + 3), note="values past the last bin"),
        case(37, bins, integers(-3, 5), note="negative values"),
        case(37, bins, WILD, note="values past 32 bits"),
        case(301, bins, dtype="int32"),
    ]


def zipf(bins: int) -> Fill:
    """Fill with ids whose frequency falls as one over their rank, as that of words does."""
    return lambda rng, shape: (bins ** rng.uniform(size=shape)).astype(np.int64) - 1


def workload(n: int, bins: int, what: str, fill: Fill | None = None) -> Workload:
    return Workload(f"{n} int64 into {bins} bins, {what}", case(n, bins, fill).args, 8 * (n + bins))


def eager(input: Any, bins: int) -> Any:
    return input.bincount(minlength=bins)


def histc(input: Any, bins: int) -> Any:
    return input.histc(bins, 0, bins)


def scatter(input: Any, bins: int) -> Any:
    return input.new_zeros(bins).scatter_add_(0, input, input.new_ones(()).expand_as(input))


SPEC = Spec(
    reference=reference,
    tolerance="Every count must be exact.",
    cases=[
        *(case(n, bins) for n, bins in SIZES),
        *(case for bins in (5, 1031) for case in awkward(bins)),
        case(2**18 + 77, 7, dtype="int32", note="several copies"),
        common.case({"input": Tensor((5, 9), "int64", "sliced", integers(0, 7)), "bins": 7}),
        case(0, 3, advisory=True),
        case(3, 0, integers(0, 3), advisory=True),
        case(3, -1, integers(0, 3), raises="negative", advisory=True),
        case(3, 3, dtype="float32", raises="dtype", advisory=True),
        case(2**20 + 77, 50257, zipf(50257), gpu_only=True),
        case(2**20 + 77, 200, integers(-9, 300), gpu_only=True),
        case(pointwise.HUGE, 1031, dtype="int32", gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case(21, 5),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, torch_finishes=True),
)

MISTAKES = [
    Mistake(
        "A load and a store in the place of the atomic",
        {
            "atomic_add(copy_ptr + x, 1": "store(copy_ptr + x, tl.load(copy_ptr + x, x >= 0) + 1",
            'counted, sem="relaxed"': "counted",
        },
        "wrong-values",
        "Lanes with the same value all load the same count and all store it plus one. Even a "
        "single program loses counts.",
    ),
    Mistake(
        "Padding with zeros",
        {"other=-1": "other=0"},
        "wrong-values",
        "0 is a real bin, and every spare lane of the last block is counted in it.",
    ),
    Mistake(
        "Trusting the values",
        {"1, mask=counted": "1, mask=offs < n"},
        "out-of-bounds",
        "A bad index in a gather reads the wrong memory. In a scatter it *changes* it, and the "
        "damage shows up in some other tensor.",
    ),
]

WASTES = [
    Waste(
        "The GPU idles around each call",
        "The kernel itself is quick. But the profile shows the GPU idle just before it, every "
        "time, and the call cannot be captured in a CUDA graph.",
        "Python runs ahead of the GPU until it needs a value that is there. Where does it need "
        "one?",
        "`int(x.max())` makes the host wait for all the work that is queued, and the GPU then "
        "waits for the host. Choose a launch from shapes and arguments, which the host already "
        "has.",
        {
            "copies = max(min(programs // 64, MAX_COPIES, MAX_COUNTERS // bins), 1)": (
                "used = min(max(int(x.max()) + 1, 1), bins)\n"
                "    copies = max(min(programs // 64, MAX_COPIES, MAX_COUNTERS // used), 1)"
            ),
        },
        par={"host_waits": 1, "launches": 1},
    ),
]

BENCH = Bench(
    workloads=[
        workload(2**24, 128256, "like words", zipf(128256)),
        workload(2**24, 128256, "even"),
        workload(2**24, 256, "even"),
        workload(2**24, 2048, "even"),
        workload(2**18, 64, "even"),
    ],
    peers=[
        Peer("eager", eager),
        Peer("torch.histc", histc),
        Peer("torch.compile", scatter, compiled=True),
    ],
)

FASTER = Faster(
    [
        Step(
            "Count on the chip first",
            {
                "copies, BLOCK: tl.constexpr):": (
                    "copies, BLOCK: tl.constexpr, FEW: tl.constexpr):"
                ),
                '    tl.atomic_add(copy_ptr + x, 1, mask=counted, sem="relaxed")\n': (
                    "    if FEW:\n"
                    "        local = tl.histogram(x.to(tl.int32), FEW, mask=counted)  # (FEW,)\n"
                    "        each = tl.arange(0, FEW)\n"
                    '        tl.atomic_add(copy_ptr + each, local, each < bins, sem="relaxed")\n'
                    "    else:\n"
                    '        tl.atomic_add(copy_ptr + x, 1, mask=counted, sem="relaxed")\n'
                ),
                "    grid = ": (
                    "    FEW = max(triton.next_power_of_2(bins), 32) if bins <= 512 else 0\n"
                    "    grid = "
                ),
                "BLOCK, num_warps": "BLOCK, FEW, num_warps",
            },
            "`tl.histogram` counts an int32 block on the chip, and returns one count a bin. The "
            "program then needs an atomic for each bin, and not for each value. Its work for each "
            "value grows with the number of bins, so it serves only when they are few.",
        ),
    ],
    workload=2,
)
