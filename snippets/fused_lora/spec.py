"""How `fused_lora` is judged and timed."""

from collections.abc import Iterator
from typing import Any

from triton_katas.families import common, matmul
from triton_katas.families.attention_math import Narrowed
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Case,
    Expect,
    Mistake,
    Peer,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    sum_slack,
)

SMALLEST_NORMAL = 2.0**-14  # of float16: a smaller number is rounded as coarsely as this one


def reference(a: Array, b: Array, down: Array, up: Array, scale: float = 1.0) -> Expect:
    low = scale * (a @ down)
    magnitudes = abs(a) @ abs(b) + 2 * abs(scale) * (abs(a) @ abs(down)) @ abs(up)
    narrowing = (abs(low) + SMALLEST_NORMAL * max(abs(scale), 1)) @ abs(up)
    return Narrowed(a @ b + low @ up, sum_slack(magnitudes, sum(down.shape)), narrowing=narrowing)


def slices(a: Big, b: Big, down: Big, up: Big, scale: float) -> Iterator[tuple[slice, Expect]]:
    for rows in ends(a.shape[0]):
        yield rows, reference(a[rows], b[:], down[:], up[:], scale)


def case(
    M: int,
    N: int,
    K: int,
    R: int,
    dtype: str = "float32",
    layout: Any = "contiguous",
    scale: float = 0.75,
    **options: Any,
) -> Case:
    shapes = {"a": (M, K), "b": (K, N), "down": (K, R), "up": (R, N)}
    args = {name: Tensor(shape, dtype, layout) for name, shape in shapes.items()}
    view = "" if layout == "contiguous" else f" {layout}"
    name = f"M={M}, N={N}, K={K}, R={R}, {dtype}{view}, scale={scale}"
    return Case(name, args | {"scale": scale}, **options)


SPEC = Spec(
    reference=reference,
    tolerance="Each of the three products may miss by what a float32 sum needs, as in "
    "[`matmul`](matmul.md). On top of that, `a @ down` may be rounded once to the inputs' dtype, "
    "as `tl.dot` needs, and the output once. TF32 misses this bound.",
    cases=[
        case(1, 1, 1, 1),
        case(2, 3, 5, 2),
        case(2, 3, 5, 2, scale=0.0),
        case(5, 7, 70, 16, scale=-2.0),
        case(131, 5, 9, 8),
        case(5, 133, 9, 24),
        case(19, 35, 41, 64),
        *(case(9, 11, 19, 5, layout=view) for view in ("transposed", "sliced", "broadcast")),
        *(case(33, 18, 131, 8, dtype) for dtype in ("float16", "bfloat16")),
        *(case(*sizes, advisory=True) for sizes in ((0, 3, 2, 4), (3, 2, 0, 4), (3, 2, 4, 0))),
        case(3, 5, 7, 4, "float16", "far", advisory=True),
        *common.refusals(case(2, 3, 5, 2).args, "down"),
        case(2, 3, 5, 65, raises="limit", advisory=True),
        case(1021, 769, 2053, 24, gpu_only=True),
        case(1024, 1024, 4096, 16, "bfloat16", "transposed", gpu_only=True),
        case(1024, 1024, 1024, 64, "float16", gpu_only=True),
        case(2**25 + 77, 64, 64, 16, "float16", gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case(7, 6, 10, 2),
    trace_constants=matmul.TRACE_CONSTANTS | {"BLOCK_R": 2},
    rules=Rules(
        grid_rank=2,
        dot="required",
        tf32=False,
        max_launches=1,
        uncopied=("a", "b", "down", "up"),
        run_time={"scale": (0.5, 2.0)},
        unchecked=("That one load of each block of A serves both products.",),
    ),
)

MISTAKES = [
    Mistake(
        "The last product inside the loop",
        {
            "    up_ptrs = up_ptr": "        up_ptrs = up_ptr",
            "    up = tl.load(": "        up = tl.load(",
            "    acc = tl.dot((low": "        acc = tl.dot((low",
        },
        "wrong-values",
        "`low` is a running sum, so the first step's share is added again at every later step. "
        "A fresh adapter has `up` all zeros, which hides it.",
    ),
    Mistake(
        "No mask along the rank",
        {"mask=(offs_r[:, None] < R) & (offs_n[None, :] < N)": "mask=offs_n[None, :] < N"},
        "out-of-bounds",
        "A rank of 8 still takes a block of 16. The spare columns of `low` are zeros, but 0 times "
        "whatever lies beyond `up` may be NaN.",
    ),
    Mistake(
        "Scaling the whole sum",
        {
            '(low * scale).to(up.dtype), up, acc, input_precision="ieee")': (
                'low.to(up.dtype), up, acc, input_precision="ieee") * scale'
            )
        },
        "wrong-values",
        "`acc` already holds the base layer's product, which must not be scaled. A test with "
        "`scale=1` passes.",
    ),
    Mistake(
        "Passing the accumulator as it is",
        {"(low * scale).to(up.dtype)": "low * scale"},
        "compile-error",
        "`low` is float32, and `tl.dot` wants two operands of one dtype. float32 inputs hide it.",
    ),
]


def eager(a: Any, b: Any, down: Any, up: Any, scale: float) -> Any:
    return a @ b + scale * (a @ down @ up)


def in_place(a: Any, b: Any, down: Any, up: Any, scale: float) -> Any:
    return (a @ b).addmm_(a @ down, up, alpha=scale)


def workload(M: int, N: int, K: int, R: int) -> Workload:
    args = case(M, N, K, R, "bfloat16", scale=2.0).args
    moved = common.nbytes(*args.values(), Tensor((M, N), "bfloat16"))
    flops = 2 * M * (N * K + K * R + R * N)
    return Workload(f"{M}×{N}×{K} bfloat16, rank {R}", args, moved, flops)


BENCH = Bench(
    workloads=[
        workload(4096, 4096, 4096, 16),
        workload(16384, 3072, 768, 16),
        workload(4096, 4096, 4096, 64),
    ],
    peers=[*common.torch_peers(eager), Peer("addmm_", in_place)],
)
