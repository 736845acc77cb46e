"""How `matmul_stream_k` is judged and timed."""

from dataclasses import replace
from typing import Any

from triton_katas.families import common, matmul, products
from triton_katas.families.products import with_arguments
from triton_katas.spec import Array, Bench, Expect, Mistake, Rules, Spec, Workload

BOTH = ("matmul_stream_k_kernel", "sum_pieces_kernel")


def reference(a: Array, b: Array, programs: int | None = None) -> Expect:
    return matmul.product(a, b)


SPEC = Spec(
    reference=reference,
    tolerance=matmul.TOLERANCE,
    cases=products.in_order(
        *matmul.cases(),
        # Five tiles of three steps: a program finishes one tile, does another and begins a third.
        *(with_arguments(matmul.case(263, 5, 70), programs=programs) for programs in (1, 3)),
        # Two tiles by two, and the cut ones lie off the diagonal, so their numbering matters.
        with_arguments(matmul.case(70, 67, 70, launches=BOTH), programs=3),
        with_arguments(matmul.case(2, 3, 70), programs=7),  # most programs have nothing to do
        with_arguments(matmul.case(9, 131, 200, "bfloat16", launches=BOTH), programs=3),
        replace(with_arguments(matmul.case(2, 3, 4), programs=0), raises="programs", advisory=True),
        matmul.case(2176, 2048, 1024, "bfloat16", gpu_only=True),
    ),
    trace=with_arguments(matmul.case(7, 6, 10), programs=3),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        grid_rank=1,
        axes=lambda a, b, programs=None: (programs,),
        dot="required",
        tf32=False,
        atomics="banned",
        max_launches=2,
        uncopied=("a", "b"),
        unchecked=("That each program takes `share` consecutive steps.",),
    ),
)

MISTAKES = [
    Mistake(
        "Rounding the last tile down",
        {"tl.cdiv(end, steps)": "end // steps"},
        "wrong-values",
        "A program then skips the tile in which its share ends. The second kernel adds whatever "
        "the workspace held, which may be the right piece from the call before.",
    ),
    Mistake(
        "Starting every tile at its first step",
        {"for step in range(start, stop)": "for step in range(0, stop)"},
        "wrong-values",
        "The steps before `start` belong to the program before, and are counted twice.",
    ),
    Mistake(
        "At most two pieces a tile",
        {"range(first + 1, last + 1)": "range(last, last + 1)"},
        "wrong-values",
        "True while a share is at least as long as a tile. With fewer tiles than programs, some "
        "programs lie wholly inside one tile, and their pieces are lost.",
    ),
    Mistake(
        "Pieces in the output's dtype",
        {"BLOCK_N), dtype=torch.float32)": "BLOCK_N))"},
        "wrong-values",
        "Each piece is rounded to 16 bits, so tiles that were cut are less accurate than their "
        "neighbours. float32 inputs hide it.",
    ),
]


def eager(a: Any, b: Any, programs: int | None = None) -> Any:
    return a @ b


def a_program_a_tile(workload: Workload, tiles: int) -> Workload:
    """Return the same product with shares that are exactly the tiles, as `matmul`'s are."""
    name = f"{workload.name}, one program a tile"
    return replace(workload, name=name, args={**workload.args, "programs": tiles})


JUST_OVER_A_WAVE = matmul.workload(2176, 2048, 4096, "bfloat16")
BENCH = Bench(
    workloads=[
        JUST_OVER_A_WAVE,
        a_program_a_tile(JUST_OVER_A_WAVE, 17 * 16),
        matmul.workload(512, 1024, 8192, "bfloat16"),
    ],
    peers=common.torch_peers(eager),
)
