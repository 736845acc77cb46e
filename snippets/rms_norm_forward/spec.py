"""How `rms_norm_forward` is judged and timed."""

from collections.abc import Iterator
from typing import Any

from triton_katas.families import norms
from triton_katas.families.common import case, nbytes, refusals, torch_peers
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Expect,
    Mistake,
    Rules,
    Spec,
    Tensor,
    Workload,
    ends,
    normal,
)


def reference(input: Array, weight: Array | None, eps: float) -> Expect:
    return norms.normalise(input, input.shape[-1:], eps, centred=False).output(weight)


def slices(input: Big, weight: Big, eps: float) -> Iterator[tuple[slice, Expect]]:
    for part in ends(input.shape[0], 8):
        yield part, reference(input[part], weight[:], eps)


def arguments(
    shape: tuple[int, ...], dtype: str = "float32", layout: Any = "contiguous", scale: float = 1
) -> dict[str, Any]:
    x = Tensor(shape, dtype, layout, normal(scale))
    return {"input": x, "weight": Tensor(shape[-1:], dtype, layout), "eps": 1e-6}


def workload(M: int, N: int) -> Workload:
    args = arguments((M, N), "bfloat16")
    return Workload(f"{M}×{N} bfloat16", args, nbytes(args["input"], *args.values()))


def eager(input: Any, weight: Any, eps: float) -> Any:
    import torch

    return torch.nn.functional.rms_norm(input, input.shape[-1:], weight, eps)


SPEC = Spec(
    reference=reference,
    tolerance=(
        r"A result may miss the float64 one by $(8 + \sqrt{N}) \cdot 2^{-24}$ of itself, plus one "
        "rounding to its dtype."
    ),
    cases=[
        *(case(arguments(shape)) for shape in (*norms.SHAPES, (19,), (2, 3, 5))),
        case(arguments((4, 19)) | {"weight": None}, "no weight"),
        case(arguments((4, 19), scale=1e-3), "squares near eps"),
        case(arguments((2, 19), scale=0), "rows of zeros"),
        case(arguments((4, 19)) | {"eps": 0.5}),
        case(arguments((4, 19), "float16", scale=500), "squares beyond float16"),
        case(arguments((5, 19), layout="transposed")),
        case(arguments((5, 19), "bfloat16", "sliced")),
        case(arguments((0, 3)), advisory=True),
        *refusals(arguments((2, 3)), "weight"),
        case(arguments((1, 2**15 + 1)), raises="limit", advisory=True),
        case(arguments((1031, 4096), "bfloat16"), gpu_only=True),
        case(arguments((3, 2**15)), gpu_only=True, advisory=True),
        case(arguments((2**19 + 5, 4096), "bfloat16"), gpu_only=True, advisory=True, slices=slices),
    ],
    trace=case(arguments((3, 6))),
    rules=Rules(max_launches=1),
)

MISTAKES = [
    Mistake(
        "Dividing by the block's length",
        {"/ N + eps": "/ BLOCK + eps"},
        "wrong-values",
        "The spare lanes add nothing to the sum, so they must not count in the mean. A hidden "
        "size that is a power of two hides it.",
    ),
    Mistake(
        "Adding eps after the root",
        {"tl.rsqrt(": "1 / (tl.sqrt(", "/ N + eps": "/ N) + eps"},
        "wrong-values",
        "It guards against 0 just as well, but it is another function. The two agree on values "
        "near 1, and part ways on small ones, such as a model's first embeddings.",
    ),
    Mistake(
        "Squaring in the input's dtype",
        {"other=0.0).to(tl.float32)": "other=0.0)"},
        "wrong-values",
        "In float16 the square of 256 is already infinite, so `rstd` is 0 and the whole row "
        "vanishes. Large models do have activations of that size.",
    ),
    Mistake(
        "A weight for each row",
        {"w_ptr + cols": "w_ptr + row * N + cols"},
        "out-of-bounds",
        "The weight has `N` elements, which every row shares. A test with one row hides it.",
    ),
]

BENCH = Bench(
    workloads=[workload(16384, 4096), workload(2**19, 128), workload(8, 8192)],
    peers=torch_peers(eager),
)
