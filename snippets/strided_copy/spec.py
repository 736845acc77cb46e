"""How `strided_copy` is judged and timed."""

from collections.abc import Callable
from typing import Any

from triton_katas.families import common, windows
from triton_katas.spec import Array, Bench, Case, Expect, Mistake, Rules, Spec, Tensor, Workload

VIEWS = ("transposed", "sliced", "padded", "offset", "broadcast")


def reference(input: Array) -> Expect:
    return Expect(input, exact=True)


def case(
    shape: tuple[int, ...], layout: Any = "contiguous", dtype: str = "float32", **options: Any
) -> Case:
    return common.case({"input": Tensor(shape, dtype, layout)}, **options)


def axes_reversed(launcher: Callable[..., Any], input: Any) -> Any:
    """Pass the same values, laid out so that the first axis has stride 1."""
    return launcher(input.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0))


SPEC = Spec(
    reference=reference,
    tolerance="Every element must be exact: values are moved, never computed.",
    cases=[
        case((1,)),
        case((2, 3)),
        case((2, 3), "transposed"),
        case((5,), "sliced"),
        case((2, 3, 5), "sliced"),
        *(case((2, 3, 5, 7), view) for view in VIEWS),
        case((2, 3, 5, 7), note="axes reversed in memory", call=axes_reversed),
        *(case((3, 5, 7), "transposed", dtype) for dtype in ("float16", "bfloat16")),
        case((3, 5, 19, 31)),
        case((3, 5, 19, 31), "sliced"),
        case((), advisory=True),
        case((2, 0, 3), advisory=True),
        case((3, 2, 2, 5), "far", "float16", advisory=True),
        case((1, 2, 1, 2, 3), raises="shape", advisory=True),
        case((2, 3), dtype="float64", raises="dtype", advisory=True),
        case((5, 7, 259, 131), "sliced", gpu_only=True),
        case(
            (4700, 7, 521, 128),
            dtype="bfloat16",
            gpu_only=True,
            advisory=True,
            slices=windows.batch_ends(reference),
        ),
    ],
    trace=case((2, 3, 5), "transposed"),
    trace_constants={"BLOCK": 8},
    rules=Rules(grid_rank=1, max_launches=1, parallel=True, uncopied=("input",)),
)

MISTAKES = [
    Mistake(
        "Reading at the output's offsets",
        {"x_ptr + x_offs": "x_ptr + offs"},
        "wrong-values",
        "This copies the memory under the view in the order in which it lies. The result has the "
        "view's shape and the original's order.",
    ),
    Mistake(
        "Assuming that the last stride is 1",
        {"i3 * stride3": "i3"},
        "wrong-values",
        "Many views leave the last axis alone, so many tests pass. `x.t()` and `x[..., ::2]` "
        "do not.",
    ),
    Mistake(
        "A middle index that never starts again",
        {"i2 = offs // size3 % size2": "i2 = offs // size3"},
        "out-of-bounds",
        "`offs // size3` counts all the rows so far, those of earlier matrices included. Without "
        "`% size2` it runs past its axis, which a single matrix never shows.",
    ),
    Mistake(
        "Working out a stride from the shape",
        {"i0 * stride0": "i0 * size1 * size2 * size3"},
        "out-of-bounds",
        "That is the first stride only if the tensor has no gaps and its first axis is outermost "
        "in memory. A slice has a longer one, and `expand` gives 0.",
    ),
]


def eager(input: Any) -> Any:
    return input.contiguous()


def workload(name: str, shape: tuple[int, ...], view: Callable[[Any], Any], parts: int) -> Workload:
    """Return the timed copy of a `view` that shows one of `parts` equal parts of a tensor."""
    whole = Tensor(shape, "bfloat16")
    return Workload(
        f"{name} of {'×'.join(map(str, shape))} bfloat16",
        {"input": whole},
        2 * common.nbytes(whole) // parts,
        setup=lambda input: {"input": view(input)},
    )


BENCH = Bench(
    workloads=[
        workload("middle axes swapped", (4, 8192, 32, 128), lambda x: x.transpose(1, 2), 1),
        workload("a third of each row", (16384, 12288), lambda x: x[:, :4096], 3),
        workload("transpose", (14336, 4096), lambda x: x.t(), 1),
    ],
    peers=common.torch_peers(eager),
)
