"""What the attention lessons on plain pointers share: arguments, cases, workloads and peers."""

from collections.abc import Callable, Iterator
from typing import Any

from triton_katas.families import attention, common
from triton_katas.spec import Case, Expect, Peer, Tensor, Workload, ends, normal
from triton_katas.spec.inputs import Fill, Layout

Sizes = tuple[int, int, int, int, int]
"""(B, H, L, S, D)."""

# Fills for the queries and the keys: scores in the thousands, and scores that are all under -100.
LARGE = (normal(20), normal(20))
LOW = (normal(1, 8), normal(1, -8))


def operands(
    sizes: Sizes,
    dtype: str = "float32",
    layout: Layout = "contiguous",
    fills: tuple[Fill, Fill] = (normal(), normal()),
    **options: Any,
) -> dict[str, Any]:
    """Return the launcher's arguments: three tensors, and then `options`."""
    B, H, L, S, D = sizes
    return {
        "query": Tensor((B, H, L, D), dtype, layout, fills[0]),
        "key": Tensor((B, H, S, D), dtype, layout, fills[1]),
        "value": Tensor((B, H, S, D), dtype, layout),
        **options,
    }


def describe(args: dict[str, Any]) -> str:
    """Return a call's name, such as `B=1, H=2, L=3, S=5, D=16, float32, is_causal=True`."""
    query, S = args["query"], args["key"].shape[2]
    B, H, L, D = query.shape
    parts = [f"B={B}, H={H}, L={L}", *[f"S={S}"] * (S != L), f"D={D}", query.dtype]
    parts += [query.layout] * (query.layout != "contiguous")
    parts += [f"{name}={value}" for name, value in args.items() if name not in attention.INPUTS]
    return ", ".join(parts)


def case(args: dict[str, Any], note: str = "", **options: Any) -> Case:
    """Return the case for these arguments. `options` go to `Case`."""
    return Case(", ".join(filter(None, [describe(args), note])), args, **options)


def refusals(**options: Any) -> list[Case]:
    """Return the calls that every launcher must refuse. `options` are its further arguments."""
    return [
        *common.refusals(operands((1, 2, 3, 3, 16), **options), "key"),
        case(operands((1, 1, 3, 3, 24), **options), raises="head size", advisory=True),
    ]


def batches(reference: Callable[..., Expect]) -> dict[str, Any]:
    """Return the options of a case past 2^31 elements, of which a few batches are compared."""

    def slices(**args: Any) -> Iterator[tuple[slice, Expect]]:
        for part in ends(next(iter(args.values())).shape[0], 1):
            some = {name: x[part] if hasattr(x, "shape") else x for name, x in args.items()}
            yield part, reference(**some)

    return {"slices": slices, "gpu_only": True, "advisory": True}


def workload(name: str, args: dict[str, Any], pairs: int, **options: Any) -> Workload:
    """Return a timed call in which this many pairs of a query and a key meet, over all heads."""
    moved = common.nbytes(*args.values(), args["query"])
    return Workload(name, args, moved, 4 * pairs * args["query"].shape[-1], **options)


def _eager(query: Any, key: Any, value: Any, is_causal: bool = False) -> Any:
    scores = query @ key.mT * query.shape[-1] ** -0.5
    if is_causal:
        scores = scores + scores.new_full(scores.shape[-2:], -float("inf")).triu(1)
    return scores.softmax(-1) @ value


PEERS = [Peer("eager", _eager), *attention.PEERS]
