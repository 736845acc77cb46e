"""Says how a problem is tested, from its spec."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape

from triton_katas import spec
from triton_katas.catalog import Problem
from triton_katas.site import markup

LAYOUTS = {
    "transposed": "has its last two axes swapped in memory",
    "sliced": "is every other element of a larger tensor",
    "padded": "has a gap after each row",
    "offset": "starts one element past an aligned address",
    "broadcast": "has a stride of 0 on its first axis",
    "far": "has a stride so long that a 32-bit offset wraps",
}


def section(problem: Problem) -> str:
    """Return what the grader checks, the reason for its tolerance, and every case."""
    judged = spec.load(problem.spec_path).spec
    cases = judged.cases
    on_gpu = sum(case.gpu_only for case in cases)
    summary = (
        f"Your `run()` must return `True`. Then [the grader](../reference/check.md) calls "
        f"`{problem.slug}` on its own data, in {markup.count(len(cases), 'case')}"
        + (f" ({on_gpu} only on a GPU)." if on_gpu else ".")
    )
    return f"{summary} {judged.tolerance.strip()}\n\n{markup.fold('Show the cases', _list(cases))}"


def _list(cases: Sequence[spec.Case]) -> str:
    groups = defaultdict(list)
    for case in cases:
        path = f" (must launch {', '.join(case.launches)})" if case.launches else ""
        groups[_demand(case)].append(f"<span>{escape(case.name + path)}</span>")
    items = "".join(f"<dt>{key}</dt><dd>{' '.join(names)}</dd>" for key, names in groups.items())
    listed = f'<dl class="k-cases" data-search-exclude>{items}</dl>'
    used = {layout for case in cases for layout in case.layouts}
    if meanings := [f"*{name}* {meaning}" for name, meaning in LAYOUTS.items() if name in used]:
        listed += f"\n\nA tensor marked {'; '.join(meanings)}."
    if any(case.advisory for case in cases):
        listed += "\n\nOur solution must pass an advisory case. Your file only gets a warning."
    return listed


def _demand(case: spec.Case) -> str:
    if case.raises is not None:
        demand = "Must raise an error that names the cause"
    elif case.verify is not None:
        demand = "Must pass a check of its own"
    elif case.grad is not None:
        demand = "Must match the reference's gradients"
    else:
        demand = "Must match the reference" + " in slices" * bool(case.slices)
    return demand + ", on a GPU only" * case.gpu_only + " (advisory)" * case.advisory
