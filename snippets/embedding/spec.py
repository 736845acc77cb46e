"""How `embedding` is judged and timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_katas.families import common
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    integers,
)

# (T, V, D)
SHAPES = ((1, 1, 1), (3, 5, 2), (37, 11, 45), (263, 7, 19), (3, 5, 4099))


def reference(input: Array, weight: Array) -> Expect:
    known = (input >= 0) & (input < len(weight))
    rows = np.full((*input.shape, weight.shape[1]), np.nan)
    rows[known] = weight[input[known]]
    return Expect(rows, exact=True)


def slices(input: Big, weight: Big) -> Iterator[tuple[slice, Expect]]:
    for part in ends(input.shape[0]):
        yield part, Expect(weight[input[part]], exact=True)


def listed(*ids: int, dtype: str = "int64") -> Tensor:
    return Tensor((len(ids),), dtype, fill=lambda rng, shape: np.array(ids))


def case(ids: Tensor | int, weight: Tensor, note: str = "", **options: Any) -> Case:
    """Return a case for these ids, or for this many random ones."""
    if isinstance(ids, int):
        ids = Tensor((ids,), "int64", fill=integers(0, weight.shape[0]))
    return common.case({"input": ids, "weight": weight}, note, **options)


def workload(T: int, V: int, D: int, dtype: str) -> Workload:
    """Return a timed call with no id twice, so that no row can come from the cache."""
    ids = Tensor((T,), "int64", fill=lambda rng, shape: rng.choice(V, shape, replace=False))
    moved = common.nbytes(ids) + 2 * T * D * common.ITEMSIZE[dtype]
    return Workload(f"{T} of {V}×{D} {dtype}", case(ids, Tensor((V, D), dtype)).args, moved)


def eager(input: Any, weight: Any) -> Any:
    import torch

    return torch.nn.functional.embedding(input, weight)


def liger(input: Any, weight: Any) -> Any:
    from liger_kernel.ops.experimental.embedding import LigerEmbeddingFunction

    return LigerEmbeddingFunction.apply(weight, input)


TABLE = Tensor((5, 6))
SPEC = Spec(
    reference=reference,
    tolerance="Every element must be exact: values are moved, never computed.",
    cases=[
        *(case(T, Tensor((V, D))) for T, V, D in SHAPES),
        case(Tensor((3, 7), "int32", "transposed", integers(0, 5)), TABLE),
        *(case(9, Tensor((7, 19), layout=view)) for view in ("transposed", "sliced", "padded")),
        *(case(9, Tensor((7, 19), dtype)) for dtype in ("float16", "bfloat16")),
        case(listed(4, 5, 0), TABLE, "an id past the table"),
        case(listed(1, -1, -100), TABLE, "negative ids"),
        case(listed(2**32 + 1, -(2**63), 2**63 - 1), TABLE, "ids past 32 bits"),
        case(listed(2, 0, dtype="int32"), Tensor((3, 5), "float16", "far"), "a row past 2^31"),
        case(0, TABLE, advisory=True),
        case(3, Tensor((5, 0)), advisory=True),
        case(listed(0, 1), Tensor((0, 6)), advisory=True),
        case(3, Tensor((5,)), raises="shape", advisory=True),
        *common.refusals(case(3, TABLE).args, "input", ("dtype", "device")),
        case(1021, Tensor((769, 2053)), gpu_only=True),
        case(
            Tensor((2**19 + 77,), "int32", fill=integers(2**19 - 77, 2**19 + 77)),
            Tensor((2**19 + 77, 4099), "bfloat16"),
            gpu_only=True,
            advisory=True,
            slices=slices,
        ),
    ],
    trace=case(listed(3, 0, 3, 6, 1), Tensor((7, 6))),
    trace_constants={"BLOCK_T": 2, "BLOCK_D": 8},
    rules=Rules(max_launches=1, uncopied=("weight",)),
)

MISTAKES = [
    Mistake(
        "Trusting the ids",
        {"known = (ids >= 0) & (ids < V)": "known = offs_t < T"},
        "out-of-bounds",
        "One bad id reads from anywhere in the GPU's memory. A tokenizer with more tokens than "
        "the table has rows is all it takes.",
    ),
    Mistake(
        "Checking only the upper bound",
        {"known = (ids >= 0) & (ids < V)": "known = (offs_t < T) & (ids < V)"},
        "out-of-bounds",
        "A negative offset does not count from the end, as it does in Python. Labels padded with "
        "−100 point before the table.",
    ),
    Mistake(
        "Multiplying a 32-bit id",
        {"other=-1).to(tl.int64)": "other=-1)"},
        "out-of-bounds",
        "With int32 ids, `ids * stride_v` wraps at $2^{31}$. Only the last rows of a very large "
        "table show it.",
    ),
    Mistake(
        "Reading the row at the token's position",
        {"ids[:, None] * stride_v": "offs_t[:, None] * stride_v"},
        "wrong-values",
        "`offs_t` says where a row goes and `ids` says where it comes from. This copies the top "
        "of the table.",
    ),
]

BUGS = [
    Bug(
        "Checking only the upper bound",
        "Padding gets embeddings from nowhere",
        "An id that is not in the table is meant to give a row of NaN, and our test of that "
        "passes. Yet the padding in our labels gets ordinary numbers, and once crashed the job.",
        "Labels are padded with the value that `cross_entropy` ignores. Which address does that "
        "give?",
    ),
    Bug(
        "Multiplying a 32-bit id",
        "Only the newest users crash it",
        "Our table has 40 million rows of 64. All was well until the loader began to send int32 "
        "ids, which hold 40 million with room to spare. Now the newest users crash the server.",
        "The id fits. Write down the type and the size of everything that is computed from it.",
    ),
]

BENCH = Bench(
    workloads=[
        workload(32768, 128256, 4096, "bfloat16"),
        workload(32768, 50257, 768, "float32"),
        workload(2**19, 2**22, 64, "float32"),
    ],
    peers=[*common.torch_peers(eager), Peer("Liger Kernel", liger, needs="liger_kernel")],
)
