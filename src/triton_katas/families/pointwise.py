"""What the kernels share that treat a tensor as one flat run of elements."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from triton_katas.families import common
from triton_katas.spec import Case, Expect, Tensor, Workload, ends

SIZES = (1, 2, 37, 1024, 1025, 4099, 8209)
HUGE = 2**31 + 4099


def inputs() -> list[Tensor]:
    """Return the inputs that every such kernel must take, smallest first."""
    return [
        *(Tensor((n,)) for n in SIZES),
        Tensor((3, 5, 7)),
        Tensor((37,), layout="sliced"),
        Tensor((37,), layout="offset"),
        Tensor((5, 9), layout="transposed"),
        Tensor((5, 9), layout="broadcast"),
        Tensor((301,), "float16"),
        Tensor((301,), "bfloat16"),
    ]


def edges(arguments: Callable[[Tensor], Mapping[str, Any]]) -> list[Case]:
    """Return the cases with no elements, with no axes, and with a dtype that must be refused."""
    return [
        *(common.case(arguments(Tensor(shape)), advisory=True) for shape in ((0,), (3, 0), ())),
        common.case(arguments(Tensor((3,), "float64")), raises="dtype", advisory=True),
    ]


def large(args: Mapping[str, Any], reference: Callable[..., Expect], **options: Any) -> Case:
    """Return a GPU case on long vectors, whose output is checked at its start, middle and end."""
    vectors = [name for name, value in args.items() if isinstance(value, Tensor)]

    def slices(**given: Any) -> Iterator[tuple[slice, Expect]]:
        for part in ends(given[vectors[0]].shape[0], 8192):
            yield part, reference(**given | {name: given[name][part] for name in vectors})

    return common.case(args, gpu_only=True, slices=slices, **options)


def workload(args: Mapping[str, Any], note: str = "") -> Workload:
    """Return a timed call that reads its inputs once, and writes an output the size of `input`."""
    first: Tensor = args["input"]
    name = f"{'×'.join(map(str, first.shape))} {first.dtype} {note}".strip()
    return Workload(name, args, common.nbytes(first, *args.values()))
