"""How `fast_grouped_gemm` is judged and timed."""

from dataclasses import replace
from typing import Any

from triton_katas.families import common, experts, matmul, models
from triton_katas.families.experts import GOOD, LINEAR, case, uneven
from triton_katas.spec import Case, Contract, Mistake, Rules, Spec, Usage

TRACKED = GOOD | {"mat_a": replace(GOOD["mat_a"], requires_grad=True)}

SPEC = Spec(
    reference=experts.reference,
    tolerance=matmul.TOLERANCE,
    cases=[
        case([1], 1, 1),
        case([0, 67, 0, 5], 70, 37, "float32", ("sliced", "transposed"), spare=3),
        case([20, 0, 13], 18, 70, "float16"),
        case([131, 7], 32, 80, "bfloat16", LINEAR),
        case([1, 1, 1], 5, 40, "bfloat16", ("far", "far")),
        case([0], 3, 5),
        case([4], 3, 0),
        case([], 3, 5, spare=2),
        case([9, -(10**9), 2 * 10**9, 4 - 10**9], 3, 5, verify=experts.stays_inside),
        *common.refusals(GOOD, "mat_b"),
        *common.refusals(GOOD, "offs"),
        case([0] * 4097, 1, 1, raises="limit"),
        Case("rows that need a gradient", TRACKED, raises="gradient"),
        case(uneven(8209), 768, 2048, "bfloat16", LINEAR, gpu_only=True),
        case(uneven(521, 256), 259, 515, "float16", gpu_only=True),
        case(uneven(2053, 8), 300, 1031, gpu_only=True),
        case(uneven(9000, 4096), 32, 32, "bfloat16", gpu_only=True),
        case([2**25, 0, 77], 64, 64, "bfloat16", LINEAR, slices=experts.corners, gpu_only=True),
    ],
    trace=case([5, 0, 2], 4, 6),
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        uncopied=("mat_a", "mat_b"),
        host_waits=False,
        timing=False,
    ),
)

MISTAKES = [
    Mistake(
        "No spare tiles in the plan",
        {"(triton.cdiv(M, BLOCK_M) + E)": "triton.cdiv(M, BLOCK_M)"},
        "unwritten-output",
        "Each boundary between experts may cut a tile in two.",
    ),
    Mistake(
        "No lane for the rows left over",
        {"triton.next_power_of_2(E + 1)": "triton.next_power_of_2(E)"},
        "unwritten-output",
        "The rows after the last expert's take a lane too. Only a power of two has none to spare.",
    ),
    Mistake(
        "Reading an expert that is not there",
        {"tl.where(expert < E, K, 0)": "K"},
        "out-of-bounds",
        "The rows left over have no matrix: theirs would lie just past the last.",
    ),
]


def masked_sum(mat_a: Any, mat_b: Any, offs: Any) -> Any:
    """Unlike `grouped_mm`, take any dtype on any device, and unlike a loop, never read `offs`."""
    import torch

    owner = (torch.arange(len(mat_a), device=offs.device)[:, None] >= offs).sum(1, keepdim=True)
    return sum(torch.where(owner == e, mat_a @ mat_b[e], 0.0) for e in range(len(mat_b)))


def counts(length: int) -> list[int]:
    return [length // 3, 0, length - length // 3]


CONTRACT = Contract(
    usages=[
        Usage(
            f"three experts, {dtype}",
            "fast_grouped_gemm",
            masked_sum,
            lambda length, dtype=dtype: experts.operands(counts(length), 48, 96, dtype, LINEAR),
            weights=("mat_b",),
            inference=True,
        )
        for dtype in ("bfloat16", "float32")
    ]
)

SMALL = experts.workload(32, 128, 128, experts=8)
BENCH = replace(
    experts.BENCH, workloads=[*experts.BENCH.workloads, models.host_time(SMALL.args, SMALL.moved)]
)
