"""How `int4_matmul` is judged and timed."""

from dataclasses import replace

from triton_katas.families import common, matmul
from triton_katas.families.nibbles import (
    BENCH,  # noqa: F401 - a spec must have it
    GOOD,
    HUGE,
    case,
    reference,
)
from triton_katas.spec import Case, Mistake, Rules, Spec

SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE + " So do weights that are scaled in 16 bits before the product.",
    cases=[
        case(1, 1, 16, 16),
        case(2, 3, 96, 32),
        case(3, 5, 96, 48),
        case(3, 5, 512, 256),
        case(3, 131, 128),
        case(67, 5, 128),
        case(2, 3, 1664),
        case(3, 5, 96, 32, layout="transposed"),
        case(3, 5, 96, 32, layout="sliced"),
        case(5, 70, 256, dtype="float16"),
        case(35, 18, 256, dtype="bfloat16"),
        *(case(*shape, advisory=True) for shape in ((0, 3, 128), (3, 0, 128), (3, 2, 0))),
        case(3, 5, 384, dtype="float16", layout="far", advisory=True),
        *common.refusals(GOOD, "packed"),
        case(2, 3, 24, 8, raises="multiple of 16", advisory=True),
        Case(
            "an input that needs a gradient",
            GOOD | {"a": replace(GOOD["a"], requires_grad=True)},
            raises="gradient",
            advisory=True,
        ),
        case(1, 1024, 4096, dtype="bfloat16", gpu_only=True),
        case(16, 1021, 4224, 64, "float16", gpu_only=True),
        case(521, 1024, 2048, dtype="bfloat16", gpu_only=True),
        case(2**24 + 77, 144, 128, dtype="bfloat16", **HUGE),
        case(1, 2**22 + 80, 4224, dtype="bfloat16", **HUGE),
    ],
    trace=case(3, 7, 32, 16),
    trace_constants={"BLOCK_M": 4, "BLOCK_N": 4},
    rules=Rules(
        dot="required", tf32=False, max_launches=2, strides=True, uncopied=("a", "packed", "scales")
    ),
)

MISTAKES = [
    Mistake(
        "The halves of a pair swapped",
        {"tl.join(low, high)": "tl.join(high, low)"},
        "wrong-values",
        "Every weight is decoded, and meets its neighbour's input. Libraries order the eight "
        "weights of a word in different ways, and nothing in the tensor says which.",
    ),
    Mistake(
        "Forgetting the offset of 8",
        {"- 1032.0": "- 1024.0"},
        "wrong-values",
        "Four bits store 0 to 15, and stand for -8 to 7.",
    ),
    Mistake(
        "One scale for each step",
        {" // (GROUP // BLOCK_K)\n        next_scale": "\n        next_scale"},
        "out-of-bounds",
        "It is right when a group is exactly one step long, as with the usual 128.",
    ),
    Mistake(
        "Rounding a split's share down",
        {"tl.cdiv(steps, tl.num_programs(1))": "steps // tl.num_programs(1)"},
        "wrong-values",
        "The last steps belong to no split. A K that is a power of two hides it.",
    ),
]
