"""How `grouped_gemm` is judged and timed."""

from dataclasses import replace

from triton_katas.families import common, matmul
from triton_katas.families.experts import (
    BENCH,  # noqa: F401 - a spec must have it
    GOOD,
    LINEAR,
    case,
    corners,
    reference,
    stays_inside,
    uneven,
)
from triton_katas.spec import Case, Faster, Mistake, Rules, Spec, Step

SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE,
    cases=[
        case([1], 1, 1),
        case([2, 3], 3, 5),
        case([0, 3, 0, 0, 5, 0], 7, 9),
        case([131, 64, 1], 5, 9),
        case([3, 2], 269, 9),
        case([3, 2], 5, 277),
        case([1, 0] * 16, 3, 5),
        case([3, 0, 4], 5, 9, spare=70),
        case([9, 10], 35, 41, "float32", ("transposed", "transposed")),
        case([9, 10], 35, 41, "float32", ("sliced", "sliced")),
        case([20, 0, 13], 18, 131, "float16"),
        case([150, 13], 32, 80, "bfloat16", LINEAR),
        case([0, 0], 3, 5, advisory=True),
        case([2, 3], 3, 0, advisory=True),
        case([], 3, 5, spare=2, advisory=True),
        case([1, 1, 1], 5, 70, "float16", ("far", "far"), advisory=True),
        case([-4, 10**9, 3 - 10**9, 7], 3, 5, verify=stays_inside, advisory=True),
        *common.refusals(GOOD, "mat_b"),
        *common.refusals(GOOD, "offs"),
        case([0] * 4097, 1, 1, raises="limit", advisory=True),
        Case(
            "weights that need a gradient",
            GOOD | {"mat_b": replace(GOOD["mat_b"], requires_grad=True)},
            raises="gradient",
            advisory=True,
        ),
        case(uneven(8209), 272, 512, "bfloat16", LINEAR, gpu_only=True),
        case(uneven(521), 256, 512, "float16", gpu_only=True),
        case(
            [2**25, 0, 77], 64, 64, "bfloat16", LINEAR, slices=corners, gpu_only=True, advisory=True
        ),
    ],
    trace=case([5, 0, 2], 4, 6),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        dot="required",
        tf32=False,
        max_launches=1,
        strides=True,
        uncopied=("mat_a", "mat_b"),
        host_waits=False,
        unchecked=("That torch does no arithmetic on `offs` on the GPU.",),
    ),
)

MISTAKES = [
    Mistake(
        "Storing up to the end of C",
        {"acc, mask=(offs_m[:, None] < end)": "acc, mask=(offs_m[:, None] < M)"},
        "race",
        "An expert's last tile reaches into the next expert's rows. The write stays inside C, and "
        "whichever program comes last wins.",
    ),
    Mistake(
        "A grid for one matrix",
        {'(triton.cdiv(M, meta["BLOCK_M"]) + E)': 'triton.cdiv(M, meta["BLOCK_M"])'},
        "unwritten-output",
        "Each expert rounds its own rows up to whole tiles, so there are more tiles than "
        "`cdiv(M, BLOCK_M)`. The last experts are never reached.",
    ),
    Mistake(
        "Rounding an expert's tiles down",
        {"tl.cdiv(ends - starts, BLOCK_M)": "(ends - starts) // BLOCK_M"},
        "unwritten-output",
        "An expert with fewer rows than a tile gets none, and in decoding that is most of them.",
    ),
    Mistake(
        "Counting an expert as done too late",
        {"axis=0) <= tile_m": "axis=0) < tile_m"},
        "unwritten-output",
        "An expert's first tile goes to the one before it, which has no rows left.",
    ),
]

FASTER = Faster(
    [
        Step(
            "Larger tiles",
            {
                '"BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 4': (
                    '"BLOCK_N": 256, "BLOCK_K": 64, "num_warps": 8'
                )
            },
            "Each block of tokens serves twice the columns, and half as many programs search for "
            "their expert. This needs the shared memory of an H100.",
        ),
        Step(
            "Grouped order",
            {
                "tile_m, tile_n = pid // tiles_n, pid % tiles_n": (
                    "tiles_m = tl.num_programs(0) // tiles_n\n    tile_m, tile_n = "
                    "tl.swizzle2d(pid // tiles_n, pid % tiles_n, tiles_m, tiles_n, 8)"
                )
            },
            "`tl.swizzle2d` gives the order of [`matmul_grouped`](matmul_grouped.md), over the "
            "tiles of all the experts stacked. Neighbouring rows of tiles mostly have the same "
            "expert, so they share its weights in the L2 cache.",
        ),
    ],
    workload=3,
)
