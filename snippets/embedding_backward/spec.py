"""How `embedding_backward` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.families.paging import fixed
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
    sum_slack,
    uniform,
)


def reference(grad_output: Array, input: Array, num_weights: int) -> Expect:
    known = (input >= 0) & (input < num_weights)
    sums, magnitudes = np.zeros((2, num_weights, grad_output.shape[-1]))
    np.add.at(sums, input[known], grad_output[known])
    np.add.at(magnitudes, input[known], abs(grad_output[known]))
    return Expect(sums, sum_slack(magnitudes, int(np.bincount(input[known]).max(initial=0))))


def slices(grad_output: Big, input: Big, num_weights: int) -> Iterator[tuple[slice, Expect]]:
    for rows in ends(num_weights):
        yield rows, reference(grad_output[:], input[:] - rows.start, rows.stop - rows.start)


def case(grad: Tensor, V: int, ids: Any = None, note: str = "", **options: Any) -> Case:
    """Return a case for these ids, a list or a `Tensor`, or else for random ones."""
    if isinstance(ids, list):
        ids = fixed(np.array(ids), "int64")
    ids = ids or Tensor(grad.shape[:-1], "int64", fill=integers(0, max(V, 1)))
    return common.case({"grad_output": grad, "input": ids, "num_weights": V}, note, **options)


TALL = 2**19 + 77

SPEC = Spec(
    reference=reference,
    tolerance=r"An element may miss the float64 result by $(8 + \sqrt{n}) \cdot 2^{-24}$ of the "
    "sum of its terms' magnitudes, where the commonest id occurs $n$ times, plus one rounding to "
    "the output's dtype. A 16-bit sum misses that.",
    cases=[
        case(Tensor((1, 1)), 1),
        case(Tensor((3, 5)), 3, [2, 0, 1]),
        case(Tensor((5, 5)), 6, [4, 1, 4, 4, 2], "unused rows"),
        case(Tensor((37, 5)), 3),
        case(Tensor((5, 5)), 3, [-1, 2, 3, 2**32, 0], "ids out of range"),
        case(Tensor((3, 7, 5)), 4, Tensor((3, 7), "int32", "transposed", integers(0, 4))),
        *(case(Tensor((9, 5), layout=view), 3) for view in ("transposed", "sliced", "broadcast")),
        case(Tensor((3, 4099), "float16"), 2),
        case(Tensor((131, 5), "bfloat16", fill=uniform(0, 1)), 1, note="one common token"),
        *(case(Tensor((T, D)), V, advisory=True) for T, V, D in ((0, 3, 5), (2, 0, 5), (2, 3, 0))),
        case(Tensor((3, 5), "float16", "far"), 2, advisory=True),
        *common.refusals(case(Tensor((3, 5)), 2).args, "input"),
        case(Tensor((4099, 1031), "bfloat16"), 769, gpu_only=True),
        case(
            Tensor((200, 4099), "bfloat16"),
            TALL,
            Tensor((200,), "int32", fill=integers(TALL - 64, TALL)),
            gpu_only=True,
            advisory=True,
            slices=slices,
        ),
    ],
    trace=case(Tensor((6, 6)), 4, [3, 0, 3, 1, 3, 0]),
    trace_constants={"BLOCK_T": 2},
    rules=Rules(
        max_launches=1,
        atomics="banned",
        host_waits=False,
        uncopied=("grad_output",),
        uncopied_axes=2,
    ),
)

MISTAKES = [
    Mistake(
        "Reading grad in sorted order",
        {"tokens[:, None] * stride_t": "places[:, None] * stride_t"},
        "wrong-values",
        "Only the ids were sorted. The gradient's rows are where they were, and `order` says "
        "where that is.",
    ),
    Mistake(
        "Masking only the order",
        {"(places[:, None] < end) & (offs_d[None, :] < D)": "offs_d[None, :] < D"},
        "wrong-values",
        "A spare lane's filler, 0, is a real token. Its gradient joins every row whose count is "
        "no multiple of `BLOCK_T`.",
    ),
    Mistake(
        "Skipping the rows that nobody used",
        {"acc, mask=offs_d < D)": "acc, mask=(offs_d < D) & (start < end))"},
        "unwritten-output",
        "The output comes from `new_empty`, so their zeros must be stored too. A small test "
        "table has no such row. In a real one they are most of the vocabulary.",
    ),
    Mistake(
        "Summing in the gradient's dtype",
        {
            "dtype=tl.float32)": "dtype=out_ptr.dtype.element_ty)",
            ".to(tl.float32), axis=0)": ", axis=0).to(acc.dtype)",
        },
        "wrong-values",
        "In bfloat16, 256 + 1 is 256. The commonest tokens have the longest sums, and lose the "
        "most.",
    ),
]


def eager(grad_output: Any, input: Any, num_weights: int) -> Any:
    import torch

    return torch.ops.aten.embedding_dense_backward(grad_output, input, num_weights, -1, False)


def workload(T: int, V: int, D: int, dtype: str, skewed: bool) -> Workload:
    """Return a timed call. If `skewed`, an id's frequency falls as one over its rank."""
    fill = (lambda rng, shape: V ** rng.uniform(0, 1, shape) - 1) if skewed else integers(0, V)
    grad, ids = Tensor((T, D), dtype), Tensor((T,), "int64", fill=fill)
    name = f"{T} of {V}×{D} {dtype}, {'skewed' if skewed else 'even'}"
    moved = common.nbytes(grad, ids, Tensor((V, D), dtype))
    return Workload(name, {"grad_output": grad, "input": ids, "num_weights": V}, moved)


BENCH = Bench(
    workloads=[
        workload(8192, 128256, 4096, "bfloat16", skewed=True),
        workload(32768, 50257, 768, "float32", skewed=True),
        workload(32768, 50257, 768, "float32", skewed=False),
    ],
    peers=common.torch_peers(eager),
)
