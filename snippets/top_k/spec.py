"""How `top_k` is judged and timed."""

from collections.abc import Iterator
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
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    integers,
    normal,
    planted,
)

# Row 0 has a tie across blocks; row 1 has all its winners side by side in the last block.
SPREAD = planted(normal(), (np.s_[0, [70, 1030, 2051]], 9), (np.s_[1, -7:], 9))
SPECIAL = planted(
    normal(),
    (np.s_[0, 2:], -np.inf),
    ((1, 3), np.inf),
    ((1, 5), -np.nan),
    ((1, 20), np.nan),
    (2, 0.0),
    (np.s_[2, ::2], -0.0),
)


def close_together(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return 1 + rng.integers(0, 64, shape) * 2.0**-23


def reference(input: Array, k: int) -> tuple[Expect, Expect]:
    indices = np.lexsort((np.where(np.isnan(input), 0, -input), ~np.isnan(input)))[..., :k]
    values = np.take_along_axis(input, indices, -1)
    return Expect(values, exact=True), Expect(indices, dtype="int64", exact=True)


def slices(input: Big, k: int) -> Iterator[tuple[slice, tuple[Expect, Expect]]]:
    for part in ends(input.shape[0], 4):
        yield part, reference(input[part], k)


def case(input: Tensor, k: int, note: str = "", **options: Any) -> Case:
    return common.case({"input": input, "k": k}, note, **options)


def workload(M: int, N: int, dtype: str, k: int) -> Workload:
    input, outputs = Tensor((M, N), dtype), (Tensor((M, k), dtype), Tensor((M, k), "int64"))
    args = {"input": input, "k": k}
    return Workload(f"{M}×{N} {dtype}, k={k}", args, common.nbytes(input, *outputs))


def eager(input: Any, k: int) -> Any:
    return tuple(input.topk(k))


def verify(outputs: list[Any], input: Any, k: int) -> str | None:
    """Allow any choice among equal elements, since torch promises none."""
    values, indices = outputs
    if not values.equal(input.topk(k).values):
        return "its values are not the largest, in falling order"
    inside = indices.shape == values.shape and ((indices >= 0) & (indices < input.shape[-1])).all()
    if not (inside and input.gather(-1, indices).equal(values)):
        return "its indices do not point to its values"
    return None if indices.sort().values.diff().all() else "it names an element twice"


SPEC = Spec(
    reference=reference,
    tolerance="Every value and every index must be exact.",
    cases=[
        case(Tensor((1, 1)), 1),
        case(Tensor((2, 9)), 3),
        case(Tensor((1, 1024), fill=normal(1, -10)), 5, "all negative"),
        case(Tensor((5,)), 5),
        case(Tensor((2, 37), fill=integers(0, 4)), 7, "ties"),
        case(Tensor((1, 37), fill=close_together), 5, "values a last bit apart"),
        case(Tensor((3, 37), fill=SPECIAL), 5, "NaN, infinities and signed zeros"),
        case(Tensor((2, 2, 11), "float16", "transposed"), 3),
        case(Tensor((2, 300), "bfloat16"), 5),
        case(Tensor((3, 2053), fill=SPREAD), 5, "ties far apart"),
        case(Tensor((1, 1100)), 50),
        case(Tensor((0, 3)), 2, advisory=True),
        case(Tensor((2, 3)), 4, raises="k = 4", advisory=True),
        case(Tensor((2, 3), "float64"), 2, raises="dtype", advisory=True),
        case(Tensor((37, 128256), "bfloat16"), 50, gpu_only=True, advisory=True),
        case(Tensor((5, 50257)), 256, gpu_only=True, advisory=True),
        case(Tensor(rows.HUGE, "bfloat16"), 5, gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case(Tensor((2, 21)), 3),
    trace_constants={"BLOCK_N": 8, "BLOCK_K": 4},
    rules=Rules(max_launches=1),
)

MISTAKES = [
    Mistake(
        "Sorting the raw bits",
        {"tl.where(bits < 0, -size, size)": "bits"},
        "wrong-values",
        "As integers, negative floats come out backwards: −9 beats −1. Nobody notices while the "
        "winners are positive, but log-probabilities never are.",
    ),
    Mistake(
        "Adding the column",
        {"<< 32) - cols": "<< 32) + cols", "(-best).to(": "best.to("},
        "wrong-values",
        "Of equal values, the last then wins. In a row that is masked with −∞, that is a spare "
        "lane, whose column is outside the row.",
    ),
    Mistake(
        "Leaving NaN to its bits",
        {"    rank = tl.where(x != x, 0x7FFFFFFF, rank)\n": ""},
        "wrong-values",
        "A NaN has a sign bit too. With it set, the NaN sorts below −∞, and the row looks healthy.",
    ),
    Mistake(
        "Merging lane by lane",
        {"tl.topk(tl.interleave(best, rivals), BLOCK_K)": "tl.maximum(best, rivals)"},
        "wrong-values",
        "That was right for `argmax`, which wanted one winner. Here the loser of the first lane "
        "may well be the second best of the row.",
    ),
]

BENCH = Bench(
    workloads=[
        workload(1024, 128256, "float32", 50),
        workload(16384, 4096, "bfloat16", 8),
        workload(8, 128256, "float32", 50),
    ],
    peers=common.torch_peers(eager),
    verify=verify,
)
