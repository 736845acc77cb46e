"""How `matmul_persistent` is judged and timed."""

from dataclasses import replace

from triton_katas.families import matmul, products
from triton_katas.spec import Array, Bench, Expect, Faster, Mistake, Rules, Spec, Step


def reference(a: Array, b: Array, config: dict[str, int] | None = None) -> Expect:
    return matmul.product(a, b)


# A descriptor fixes its block's shape on the host, so the picture's tile goes through `config`.
TRACE = matmul.case(11, 12, 8)

SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE,
    cases=products.in_order(
        *matmul.cases(),
        matmul.case(1100, 264, 8, "float16", sms=4),  # in place; several tiles each
        matmul.case(2309, 4104, 264, "bfloat16", gpu_only=True),  # the same, on a large GPU
    ),
    trace=replace(TRACE, sms=4, args={**TRACE.args, "config": matmul.TRACE_CONSTANTS}),
    rules=Rules(
        grid_rank=1,
        dot="required",
        tf32=False,
        max_launches=1,
        persistent=True,
        descriptors=True,
    ),
)

MISTAKES = [
    Mistake(
        "One accumulator for all of a program's tiles",
        {
            "        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)\n": "",
            "    # flatten makes": "    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)\n"
            "    # flatten makes",
        },
        "wrong-values",
        "A program's second tile starts from the sum of its first. Any test with fewer tiles than "
        "the GPU has multiprocessors passes.",
    ),
    Mistake(
        "Offsets counted in blocks",
        {"b_desc.load([step * BLOCK_K, n])": "b_desc.load([step, n])"},
        "wrong-values",
        "A descriptor's offsets count elements. It never reads outside its tensor, so a wrong "
        "offset gives wrong numbers where a pointer might have given a fault.",
    ),
    Mistake(
        "Describing any view",
        {"from_tensor(aligned(b), ": "from_tensor(b, "},
        "crash",
        "It works for contiguous matrices whose rows are a multiple of 16 bytes, and raises for "
        "`weight.T` or an odd $N$.",
    ),
    Mistake(
        "Every program walks to the end",
        {"tiles_m * tiles_n, tl.num_programs(0), flatten": "tiles_m * tiles_n, flatten"},
        "race",
        "With a step of 1, each program also computes the tiles of all later ones. The values "
        "are right, and the kernel is as slow as a single program.",
    ),
    Mistake(
        "One program a tile",
        {
            "min(sms, triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N))": (
                "triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N)"
            )
        },
        "constraint",
        "The values are right, but each program leaves after one tile, so there is no next tile "
        "to prefetch.",
    ),
]

BENCH = Bench(
    workloads=[
        matmul.workload(4096, 4096, 4096, "bfloat16"),
        matmul.workload(16384, 4096, 1024, "bfloat16"),
        matmul.workload(8192, 14336, 4096, "bfloat16"),
        matmul.workload(1024, 1024, 1024, "bfloat16"),
    ],
    peers=products.PEERS,
)

FASTER = Faster(
    [
        Step(
            "Grouped order",
            {
                "m, n = tile // tiles_n * BLOCK_M, tile % tiles_n * BLOCK_N": (
                    "row, col = tl.swizzle2d("
                    "tile // tiles_n, tile % tiles_n, tiles_m, tiles_n, 8)\n"
                    "        m, n = row * BLOCK_M, col * BLOCK_N"
                )
            },
            "When $C$ is wide, a round of tiles spans it, and reads all of $B$. `tl.swizzle2d` is "
            "Triton's helper for the order of [`matmul_grouped`](matmul_grouped.md): here a round "
            "becomes a patch 8 tiles high.",
        ),
    ],
    workload=2,
)
