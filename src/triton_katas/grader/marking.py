"""Turns a problem's verdict into a drill's: holds the cost to par, and keeps the answer back."""

from dataclasses import replace

from triton_katas.errors import Code
from triton_katas.grader.cost.ledger import LABELS, Cost, spell
from triton_katas.grader.findings import SMALLEST_CASE, Cause, Finding
from triton_katas.grader.verdict import Verdict
from triton_katas.plumbing.advice import Advice
from triton_katas.submission.drills import BUG, Drill
from triton_katas.submission.file import Submission

# What is told of a fault whose own words would name the access. `None` keeps its first line, which
# is about the output alone. Any other finding, such as a syntax error, is shown whole.
WITHHELD = {
    Code.OUT_OF_BOUNDS: "a load or store lies outside its tensor.",
    Code.RACE: "the result depends on the order in which the programs run.",
    Code.WRONG_VALUES: None,
    Code.WRONG_GRADIENT: None,
    Code.UNWRITTEN_OUTPUT: None,
}


def withholds_causes(drill: Drill | None, explain: bool) -> bool:
    """Return whether a failure's cause would be kept back, and so need not be sought."""
    return drill is not None and drill.kind == BUG and not explain


def marked(verdict: Verdict, drill: Drill | None, file: Submission, explain: bool) -> Verdict:
    """Return the verdict on `file` as an answer to `drill`. With `explain`, it keeps no secret."""
    if drill is None:
        return verdict
    verdict = replace(verdict, drill=drill.name)
    if drill.kind != BUG:
        return _held_to_par(verdict, drill, file, explain) if verdict.passed else verdict
    if explain or not any(error.code in WITHHELD for error in verdict.errors):
        return verdict
    # A warning may stand on the bug's line too.
    return replace(verdict, findings=[*map(_symptom, verdict.errors)], withheld=True)


def _symptom(error: Finding) -> Finding:
    if error.code not in WITHHELD:
        return error
    first, *rest = error.message.split("\n")
    case = [line for line in rest if line.startswith(SMALLEST_CASE)]
    lines = [WITHHELD[error.code] or first, *case, Advice.EXPLAIN.words()]
    return Finding(error.code, "\n".join(lines))


def _held_to_par(verdict: Verdict, drill: Drill, file: Submission, explain: bool) -> Verdict:
    warnings = [finding for finding in verdict.findings if finding.code != Code.WASTEFUL]
    if verdict.cost is None or verdict.cost.call.dtype:
        message = (
            "the file is right, but its cost could not be counted.\n"
            f"Par is counted on a call of the launcher `{drill.slug}`, as the drill has it."
        )
        return replace(verdict, findings=[Finding(Code.CANNOT_JUDGE, message), *warnings])
    cost = verdict.cost.with_par(drill.par)
    uncounted = [
        f"The par for “{LABELS[key]}”, which only the compiler counts."
        for key, limit in cost.par.items()
        if limit is None
    ]
    verdict = replace(verdict, cost=cost, unchecked=(*verdict.unchecked, *uncounted))
    if not cost.over_par():
        return verdict
    over = Finding(Code.OVER_PAR, _shortfall(cost))
    if not explain:
        over = replace(over, message=f"{over.message}\n{Advice.EXPLAIN.words()}")
    else:
        over = over.blaming(_largest_waste(verdict) or _edits_left(drill, file))
    return replace(verdict, findings=[over, *warnings], withheld=not explain)


def _largest_waste(verdict: Verdict) -> Cause | None:
    found = (f for f in verdict.findings if f.code == Code.WASTEFUL)
    return next((Cause(f.line, f"Largest waste: {f.message}") for f in found if f.line), None)


def _edits_left(drill: Drill, file: Submission) -> Cause | None:
    """Blame the drill's own lines that the file still has, for a waste that no warning names."""
    planted = set(drill.source().split("\n")) - set(drill.fixed().split("\n"))
    left = [n for n, line in enumerate(file.source.split("\n"), start=1) if line in planted]
    if not left:
        return None
    others = f"\nSee also: line {', '.join(map(str, left[1:]))}." if left[1:] else ""
    return Cause(left[0], f"Likely cause: {drill.why}{others}")


def _shortfall(cost: Cost) -> str:
    yours = cost.yours.to_json()
    counts = [
        f"{LABELS[key]}: {spell(yours[key])}, and par is {cost.spell_par(key)}."
        for key in cost.over_par()
    ]
    return "\n".join(["the file is right, but costs more than par.", *counts])
