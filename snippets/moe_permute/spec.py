"""How `moe_permute` is judged and timed."""

from collections.abc import Callable, Iterator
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
)


def sorted_choices(experts: Array, num_experts: int) -> tuple[Array, Array]:
    """Return the choices' experts, and the choice that goes in each row."""
    ids = np.where((experts >= 0) & (experts < num_experts), experts, num_experts).ravel()
    return ids, np.argsort(ids, kind="stable")


def reference(x: Array, experts: Array, num_experts: int) -> tuple[Expect, Expect, Expect]:
    ids, order = sorted_choices(experts, num_experts)
    counts = np.bincount(ids, minlength=num_experts)[:num_experts]
    return (
        Expect(x[order // experts.shape[1]], exact=True),
        Expect(counts.cumsum(), dtype="int32", exact=True),
        Expect(np.argsort(order).reshape(experts.shape), dtype="int32", exact=True),
    )


def tokens_only(launcher: Callable[..., Any], **args: Any) -> Any:
    return launcher(**args)[0]


def slices(x: Big, experts: Big, num_experts: int) -> Iterator[tuple[slice, Expect]]:
    _, order = sorted_choices(experts[:], num_experts)
    for rows in ends(len(order)):
        yield rows, Expect(x[order[rows] // experts.shape[1]], exact=True)


def operands(x: Tensor, k: int, E: int, ids: str = "int64") -> dict[str, Any]:
    layout = "transposed" if x.layout == "sliced" else "contiguous"
    return {
        "x": x,
        "experts": Tensor((x.shape[0], k), ids, layout, integers(0, E)),
        "num_experts": E,
    }


def listed(rows: list[list[int]], E: int, note: str = "") -> Case:
    args = {"x": Tensor((len(rows), 5)), "experts": fixed(np.array(rows), "int64")}
    return common.case(args | {"num_experts": E}, note)


GOOD = operands(Tensor((7, 5)), 2, 3)

SPEC = Spec(
    reference=reference,
    tolerance="All three outputs must be exact: values are moved, never computed.",
    cases=[
        common.case(operands(Tensor((1, 1)), 1, 1)),
        common.case(GOOD),
        listed([[4, 1], [1, 4], [1, 2]], 6, "idle experts"),
        listed([[2, -1], [3, 0], [2**32, 2]], 3, "ids out of range"),
        common.case(operands(Tensor((5, 7), layout="sliced"), 3, 4, "int32")),
        *(
            common.case(operands(Tensor((2, 4099), dtype), 2, 2))
            for dtype in ("float16", "bfloat16")
        ),
        common.case(operands(Tensor((33, 2)), 63, 3), "many choices"),
        common.case(operands(Tensor((0, 5)), 2, 3), advisory=True),
        common.case(operands(Tensor((3, 5), "float16", "far"), 2, 3), advisory=True),
        *common.refusals(GOOD, "experts"),
        common.case(operands(Tensor((4099, 520), "bfloat16"), 6, 160), gpu_only=True),
        common.case(
            operands(Tensor((2**16 + 77, 4099), "bfloat16"), 8, 64),
            gpu_only=True,
            advisory=True,
            call=tokens_only,
            slices=slices,
        ),
    ],
    trace=listed([[2, 0], [0, -1], [2, 0]], 3),
    trace_constants={"BLOCK": 4, "BLOCK_D": 8},
    rules=Rules(max_launches=2, atomics="banned", host_waits=False, uncopied=("x",)),
)

MISTAKES = [
    Mistake(
        "Counting a choice before itself",
        {"tl.cumsum(mine, axis=0) - 1": "tl.cumsum(mine, axis=0)"},
        "out-of-bounds",
        "`tl.cumsum` includes the lane itself, so an expert's first choice counts 1. Every row "
        "is one too far, and the last is past the end.",
    ),
    Mistake(
        "No program for the strays",
        {"assign_rows_kernel[(E + 1,)]": "assign_rows_kernel[(E,)]"},
        "out-of-bounds",
        "A choice whose id is out of range never gets a row. The copy then takes whatever "
        "`rows` held before for an address.",
    ),
    Mistake(
        "Counting the spare lanes",
        {"return tl.where(offs < n, ids, E + 1)": "return ids"},
        "out-of-bounds",
        "The filler 0 is a real expert. Each lane past the end becomes one more of its choices.",
    ),
    Mistake(
        "Keeping only the last block's count",
        {"row += tl.sum((ids < e)": "row = tl.sum((ids < e)"},
        "race",
        "All is well while the choices fit one block. In a larger batch the experts start too "
        "early, and their rows overlap.",
    ),
]


def eager(x: Any, experts: Any, num_experts: int) -> tuple[Any, Any, Any]:
    import torch

    ids, order = experts.flatten().sort(stable=True)
    last = torch.searchsorted(ids, torch.arange(num_experts, device=x.device), right=True)
    rows = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=x.device))
    return x.index_select(0, order // experts.shape[1]), last.int(), rows.view_as(experts).int()


def workload(T: int, D: int, k: int, E: int) -> Workload:
    args = operands(Tensor((T, D), "bfloat16"), k, E)
    moved = (1 + k) * common.nbytes(args["x"]) + (8 + 4) * T * k + 4 * E
    return Workload(f"{T}×{D} bfloat16, {k} of {E}", args, moved)


BENCH = Bench(
    workloads=[
        workload(8192, 4096, 8, 128),
        workload(8192, 4096, 2, 8),
        workload(64, 4096, 8, 128),
    ],
    peers=common.torch_peers(eager),
)
