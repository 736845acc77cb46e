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
from triton_katas.spec import Case, Faster, Mistake, Rules, Spec, Step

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
        "Taking the weights in the order of their bits",
        {"j // 2 * 4 + j % 2 * 16": "j * 4"},
        "wrong-values",
        "Every weight is decoded, and most meet another's input. Libraries order the eight "
        "weights of a word in different ways, and nothing in the tensor says which.",
    ),
    Mistake(
        "Forgetting the offset of 8",
        {"((words[:, :, None] >> shifts) & 15) - 8": "(words[:, :, None] >> shifts) & 15"},
        "wrong-values",
        "Four bits store 0 to 15, and stand for -8 to 7.",
    ),
    Mistake(
        "One scale for each step",
        {"tl.cast(k // GROUP,": "tl.cast(k // BLOCK_K,"},
        "out-of-bounds",
        "It is right when a group is exactly one step long, as with the usual 128.",
    ),
    Mistake(
        "Masking before the shift",
        {"(words[:, :, None] >> shifts) & 15": "(words[:, :, None] & (15 << shifts)) >> shifts"},
        "wrong-values",
        "The top four bits include the word's sign, and `>>` on a negative int32 shifts in ones. "
        "Seven weights of each word are right.",
    ),
]

SUM_SPLITS = """@triton.jit
def sum_splits_kernel(parts_ptr, c_ptr, size, SPLITS: tl.constexpr, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    parts = tl.load(parts_ptr + tl.arange(0, SPLITS)[:, None] * size + offs, offs < size, 0.0)
    tl.store(c_ptr + offs, tl.sum(parts, axis=0), mask=offs < size)


"""
SPLIT_LOOP = """    span = tl.cdiv(K, tl.num_programs(1) * BLOCK_K) * BLOCK_K
    first = tl.program_id(1) * span
    c_ptr += tl.program_id(1).to(tl.int64) * M * N
    for k in range(first, tl.minimum(first + span, K), BLOCK_K):
"""
SPLIT_PARTS = """    tiles = triton.cdiv(M, config["BLOCK_M"]) * triton.cdiv(N, config["BLOCK_N"])
    splits = triton.next_power_of_2(max(1, min(8, 512 // tiles, K // 512)))
    parts = c if splits == 1 else a.new_empty((splits, M, N), dtype=torch.float32)
    strides = """
SPLIT_LAUNCHES = """parts, M, N, K, *strides, GROUP, **config)
        if splits > 1:
            sum_splits_kernel[(triton.cdiv(M * N, 512),)](parts, c, M * N, splits, BLOCK=512)
"""
SHIFT_AND_CONVERT = """    j = tl.arange(0, 8)
    shifts = j // 2 * 4 + j % 2 * 16  # SHIFTS, as a block
    levels = ((words[:, :, None] >> shifts) & 15) - 8  # (R, W, 8)
"""
WRITE_THE_BITS = """    pairs = ((words[:, :, None] >> 4 * tl.arange(0, 4)) & 0x000F000F) | magic
    bits = tl.join(pairs.to(tl.int16), (pairs >> 16).to(tl.int16))  # (R, W, 4, 2)
    if dtype == tl.bfloat16:
        levels = bits.to(tl.bfloat16, bitcast=True) - 136.0
    else:
        levels = bits.to(tl.float16, bitcast=True) - 1032.0
"""
FIRST_SCALE = """    group = tl.minimum(first, K - 1).to(tl.int64) // GROUP
    next_scale = tl.load(scale_ptrs + group * stride_sg, mask=offs_n < N, other=0.0)
"""

FASTER = Faster(
    [
        Step(
            "Split K",
            {
                "    for k in range(0, K, BLOCK_K):\n": SPLIT_LOOP,
                "def int4_matmul(": SUM_SPLITS + "def int4_matmul(",
                "    strides = ": SPLIT_PARTS,
                "-> tuple[int]:": "-> tuple[int, int]:",
                'meta["BLOCK_N"]),)': 'meta["BLOCK_N"]), splits)',
                "c, M, N, K, *strides, GROUP, **config)\n": SPLIT_LAUNCHES,
            },
            "A small $M$ means few tiles, so split $K$ as [`matmul_split_k`](matmul_split_k.md) "
            "does. Several programs on a multiprocessor then take turns: one unpacks while "
            "another waits for memory.",
        ),
        Step(
            "The weights first",
            {
                "tl.zeros((BLOCK_M, BLOCK_N)": "tl.zeros((BLOCK_N, BLOCK_M)",
                "tl.dot(a, levels.T,": "tl.dot(levels, a.T,",
                "scale.to(tl.float32)[None, :]": "scale.to(tl.float32)[:, None]",
                "tl.store(c_ptrs, acc,": "tl.store(c_ptrs, acc.T,",
            },
            "Hopper's matrix instruction takes 64 rows from registers, and as few as 8 columns "
            "from shared memory. The weights are many and are made in registers, so compute the "
            "tile transposed, as $W A^T$.",
        ),
        Step(
            "Two at a time, with no conversion",
            {
                "def unpack(words, ": "def unpack(words, magic, ",
                SHIFT_AND_CONVERT: WRITE_THE_BITS,
                "c_ptr, M, N, K,": "c_ptr, magic, M, N, K,",
                "unpack(words, a.dtype)": "unpack(words, magic, a.dtype)",
                "    strides = ": (
                    "    magic = 0x43004300 if a.dtype == torch.bfloat16 else 0x64006400\n"
                    "    strides = "
                ),
                "parts, M, N, K,": "parts, magic, M, N, K,",
            },
            "Neighbouring weights lie 16 bits apart, so one shift and one mask free two. From "
            "1024 to 2048, float16 counts in steps of 1: the bits `0x6400 | q` are the number "
            "$1024 + q$. For bfloat16 it is `0x4300` and 128. `tl.join` stacks the halves on a "
            "new last axis, and `bitcast` reads them as floats. Passed as an argument, `magic` "
            "shares one instruction with the mask.",
        ),
        Step(
            "Fetch the scale a step early",
            {
                "    for k in range(first": FIRST_SCALE + "    for k in range(first",
                "tl.cast(k // GROUP, tl.int64)": (
                    "tl.minimum(k + BLOCK_K, K - 1).to(tl.int64) // GROUP"
                ),
                "        scale = tl.load(": (
                    "        scale = next_scale\n        next_scale = tl.load("
                ),
            },
            "Triton fetches the operands of `tl.dot` ahead of time, but not this load, and a step "
            "is short beside the wait for memory.",
        ),
    ]
)
