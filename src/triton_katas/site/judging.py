"""Says how a problem is tested, from its spec."""

from triton_katas import spec
from triton_katas.catalog import Problem
from triton_katas.site import markup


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
    rows = [(case.name, _demand(case), _remarks(case)) for case in cases]
    listed = markup.table(("Case", "Must", "Note"), rows)
    if any(case.advisory for case in cases):
        listed += "\n\nOur solution must pass an advisory case. Your file only gets a warning."
    return f"{summary} {judged.tolerance.strip()}\n\n{markup.fold('Show the cases', listed)}"


def _demand(case: spec.Case) -> str:
    if case.raises is not None:
        return "raise a clear error"
    if case.verify is not None:
        return "pass a check of its own"
    if case.grad is not None:
        return "match the reference's gradients"
    return "match the reference" + (", in slices" if case.slices else "")


def _remarks(case: spec.Case) -> str:
    remarks = [f"launches {name}" for name in case.launches]
    if case.gpu_only:
        remarks.append("GPU only")
    if case.advisory:
        remarks.append("advisory")
    return "; ".join(remarks)
