"""How `fast_int4_matmul` is judged and timed."""

from dataclasses import replace
from typing import Any

from triton_katas.families import common, matmul, models, nibbles
from triton_katas.families.nibbles import GOOD, HUGE, case
from triton_katas.spec import Case, Contract, Mistake, Rules, Spec, Usage

SPLITS = ("sum_splits_kernel",)
TRACKED = GOOD | {"scales": replace(GOOD["scales"], requires_grad=True)}

SPEC = Spec(
    reference=nibbles.reference,
    tolerance=matmul.TOLERANCE,
    cases=[
        case(1, 1, 16, 16),
        case(19, 37, 96, 48, layout="sliced"),
        case(2, 3, 1280, 256, launches=SPLITS),
        case(67, 70, 128, 32, "float16", "transposed"),
        case(3, 18, 1664, dtype="bfloat16", launches=SPLITS),
        case(3, 5, 256, dtype="bfloat16", layout="far"),
        *(case(*shape) for shape in ((0, 2, 128), (2, 0, 128), (2, 3, 0))),
        *common.refusals(GOOD, "packed"),
        case(2, 3, 48, 24, raises="multiple of 16"),
        Case("scales that need a gradient", TRACKED, raises="gradient"),
        *(case(M, 1021, 4224, 64, "bfloat16", gpu_only=True) for M in (1, 17, 300)),
        case(33, 4864, 896, dtype="float16", gpu_only=True),
        case(130, 777, 3072, gpu_only=True),
        case(2**24 + 77, 144, 128, dtype="bfloat16", **HUGE),
        case(1, 2**22 + 80, 4224, dtype="bfloat16", **HUGE),
    ],
    trace=case(3, 7, 32, 16),
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=2,
        uncopied=("a", "packed", "scales"),
        host_waits=False,
        timing=False,
    ),
)

MISTAKES = [
    Mistake(
        "One magic number for every dtype",
        {"0x43004300 if dtype == torch.bfloat16 else 0x64006400": "0x64006400"},
        "wrong-values",
        "The bits of float16's 1024 are another number altogether in bfloat16.",
    ),
    Mistake(
        "A step that straddles two groups",
        {"math.gcd(GROUP, 128)": "min(1 << GROUP.bit_length() - 1, 128)"},
        "out-of-bounds",
        "A step has one scale, so it must divide the group, and not only fit in it.",
    ),
    Mistake(
        "The second launch's grid rounded down",
        {"-(-M * N // 512)": "M * N // 512"},
        "unwritten-output",
        "A model's widths are multiples of 512 often enough to hide it.",
    ),
]


def unpacked_linear(a: Any, packed: Any, scales: Any) -> Any:
    return nibbles.linear(**nibbles.dequantized(a, packed, scales))


CONTRACT = Contract(
    usages=[
        Usage(
            "a short K",
            "fast_int4_matmul",
            unpacked_linear,
            lambda length: nibbles.operands(length, 48, 128, 64, "bfloat16"),
            weights=("scales",),
            inference=True,
        ),
        Usage(
            "K in splits",
            "fast_int4_matmul",
            unpacked_linear,
            lambda length: nibbles.operands(length, 16, 1024),
            inference=True,
        ),
    ]
)

SMALL = nibbles.workload(1, 256, 512)
BENCH = replace(
    nibbles.BENCH, workloads=[*nibbles.BENCH.workloads, models.host_time(SMALL.args, SMALL.moved)]
)
