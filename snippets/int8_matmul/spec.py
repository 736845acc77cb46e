"""How `int8_matmul` is judged and timed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from triton_katas.families import common, matmul
from triton_katas.spec import (
    Array,
    Bench,
    Big,
    Bug,
    Case,
    Expect,
    Faster,
    Mistake,
    Peer,
    Rules,
    Spec,
    Step,
    Tensor,
    Workload,
    ends,
    integers,
    planted,
    uniform,
    unit_roundoff,
)

LINEAR = ("contiguous", "transposed")  # x @ weight.T


def reference(
    a: Array, b: Array, scale_a: Array, scale_b: Array, out_dtype: str = "bfloat16"
) -> Expect:
    value = (a.astype(float) @ b.astype(float)) * scale_a[:, None] * scale_b
    return Expect(value, 3 * unit_roundoff("float32") * abs(value), out_dtype)


def corners(a: Big, b: Big, scale_a: Big, scale_b: Big) -> Iterator[tuple[Any, Expect]]:
    for rows in ends(a.shape[0]):
        yield rows, reference(a[rows], b[:], scale_a[rows], scale_b[:])


def with_dtype(launcher: Any, out_dtype: str, **args: Any) -> Any:
    import torch

    return launcher(*args.values(), getattr(torch, out_dtype))


def operands(M: int, N: int, K: int, layouts: tuple[str, str] = LINEAR) -> dict[str, Any]:
    vector = "sliced" if "sliced" in layouts else "contiguous"
    return {
        "a": Tensor((M, K), "int8", layouts[0], integers(-128, 128)),
        "b": Tensor((K, N), "int8", layouts[1], integers(-128, 128)),
        "scale_a": Tensor((M,), layout=vector, fill=uniform(0.002, 0.02)),
        "scale_b": Tensor((N,), layout=vector, fill=uniform(0.002, 0.02)),
    }


def case(
    args: dict[str, Any], out_dtype: str | None = "float32", note: str = "", **options: Any
) -> Case:
    (M, K), N = args["a"].shape, args["b"].shape[1]
    parts = [f"M={M}, N={N}, K={K}, A {args['a'].layout}, B {args['b'].layout}", out_dtype, note]
    name = ", ".join(filter(None, parts))
    if out_dtype is None:
        return Case(name, args, **options)
    return Case(name, args | {"out_dtype": out_dtype}, call=with_dtype, **options)


# The sum starts odd, climbs past 2^24, where float32 has no odd numbers, and comes back down.
RISE_AND_FALL = operands(1, 1, 2560) | {
    "a": Tensor((1, 2560), "int8", fill=planted(integers(127, 128), ((0, 0), 126))),
    "b": Tensor((2560, 1), "int8", fill=planted(integers(127, 128), (slice(1280, None), -127))),
}
GOOD = operands(2, 3, 4)

SPEC = Spec(
    reference=reference,
    tolerance="The integer sum must be exact. Converting it to float32 and applying the two scales "
    "may round three times, before one rounding to the output's dtype.",
    cases=[
        *(case(operands(*shape)) for shape in matmul.SHAPES),
        case(operands(19, 35, 41, ("transposed", "contiguous"))),
        case(operands(19, 35, 41, ("sliced", "sliced"))),
        case(operands(33, 18, 131), "float16"),
        case(operands(33, 18, 131), None),
        case(RISE_AND_FALL, note="a sum that passes 2^24"),
        *(case(operands(*shape), advisory=True) for shape in ((0, 3, 2), (3, 0, 2), (3, 2, 0))),
        case(operands(3, 5, 70, ("far", "far")), advisory=True),
        *common.refusals(GOOD, "b"),
        *common.refusals(GOOD, "scale_a"),
        case(operands(1, 1, 2**17), raises="limit", advisory=True),
        case(
            GOOD | {"scale_b": replace(GOOD["scale_b"], requires_grad=True)},
            note="a scale that needs a gradient",
            raises="gradient",
            advisory=True,
        ),
        case(operands(1021, 768, 2064), None, gpu_only=True),
        case(operands(29, 1024, 4096), None, gpu_only=True),
        case(operands(2**25 + 77, 64, 64), None, slices=corners, gpu_only=True, advisory=True),
    ],
    trace=case(operands(7, 6, 10)),
    trace_constants=matmul.TRACE_CONSTANTS,
    rules=Rules(
        dot="required", max_launches=1, strides=True, uncopied=("a", "b", "scale_a", "scale_b")
    ),
)

MISTAKES = [
    Mistake(
        "A float32 accumulator",
        {
            "dtype=tl.int32)\n    for": "dtype=tl.float32)\n    for",
            "acc = tl.dot(a, b, acc, out_dtype=tl.int32)": "acc += tl.dot(a, b).to(tl.float32)",
        },
        "wrong-values",
        "float32 holds every integer only up to $2^{24}$, which 1,041 products of 127 × 127 pass.",
    ),
    Mistake(
        "Narrowing before scaling",
        {"acc.to(tl.float32) *": "acc.to(c_ptr.dtype.element_ty) *"},
        "wrong-values",
        "The unscaled sum is far larger than the result. Five products can overflow float16.",
    ),
    Mistake(
        "One scale for all rows",
        {"scale_a_ptr + offs_m * stride_scale_a": "scale_a_ptr + offs_m * 0"},
        "wrong-values",
        "That is per-tensor scaling. A test with equal scales, or with one row, passes.",
    ),
    *matmul.unmasked_k_mistakes(),
]

BUGS = [
    Bug(
        "Narrowing before scaling",
        "Infinities in a small result",
        "With `out_dtype=torch.float32` no element of the result is above 100. With "
        "`torch.float16`, which goes up to 65,504, many of the same elements are infinite.",
        "The result is small, but is every value on the way to it? Note the type of each.",
    ),
]


def eager(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
    import torch

    return (torch._int_mm(a, b) * scale_a[:, None] * scale_b).bfloat16()


def dequantized(a: Any, b: Any, scale_a: Any, scale_b: Any) -> dict[str, Any]:
    return {"a": (a * scale_a[:, None]).bfloat16(), "b": (b * scale_b).bfloat16()}


def workload(M: int, N: int, K: int) -> Workload:
    args = operands(M, N, K)
    moved = common.nbytes(*args.values()) + 2 * M * N
    return Workload(f"{M}×{N}×{K}", args, moved, 2 * M * N * K)


BENCH = Bench(
    workloads=[workload(4096, 4096, 4096), workload(8192, 14336, 4096), workload(32, 8192, 8192)],
    peers=[
        *common.torch_peers(eager),
        Peer("bfloat16 cuBLAS", lambda a, b: a @ b, setup=dequantized),
    ],
)

FASTER = Faster(
    [
        Step(
            "Larger tiles",
            {'"BLOCK_M": 64': '"BLOCK_M": 128', '"BLOCK_K": 64': '"BLOCK_K": 128'},
            "Each block of $B$ serves twice the rows, in half as many steps. This needs more "
            "shared memory than a small card has.",
        ),
        Step(
            "Grouped order",
            {
                "tile_m, tile_n = pid // tiles_n, pid % tiles_n": (
                    "tiles_m = tl.num_programs(0) // tiles_n\n    tile_m, tile_n = "
                    "tl.swizzle2d(pid // tiles_n, pid % tiles_n, tiles_m, tiles_n, 8)"
                )
            },
            "`tl.swizzle2d` is Triton's helper for the order that "
            "[`matmul_grouped`](matmul_grouped.md) spells out. It counts when $B$ does not fit in "
            "the L2 cache.",
        ),
    ],
    workload=1,
)
