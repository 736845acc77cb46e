"""The contract's results for a drop-in, as they ran."""

from html import escape

from triton_katas.catalog import Problem
from triton_katas.records import Status, contracts
from triton_katas.records.contracts import ContractRecord
from triton_katas.site import markup

_MANUAL = "[the contract](../reference/contract.md)"
_WORDS = {
    Status.PASSED: ("Contract passed", "good"),
    Status.FAILED: ("Contract failed", "bad"),
    Status.OUTDATED: ("Contract record outdated", "warn"),
    Status.MISSING: ("No contract record", "warn"),
}


def badge(problem: Problem) -> str:
    """Return the label that sums up the problem's contract records."""
    return markup.badge(*_WORDS[contracts.status(problem)])


def section(problem: Problem) -> str:
    """Return each clause's result. A failure is shown first, and the other runs are folded."""
    found = sorted(contracts.load(problem), key=lambda each: (not each.current, each.passed))
    command = f"`katas contract {problem.slug}`"
    if not found:
        return (
            f"{markup.badge('Not recorded', 'warn')} No run of {_MANUAL} on a GPU is recorded for "
            f"this file. {command} runs it on yours."
        )
    others = "".join(
        f'<details class="k-fold"><summary>{_tally(each)}</summary>{_clauses(each)}</details>'
        for each in found[1:]
    )
    return (
        f"Every drop-in is held to {_MANUAL}, and {command} repeats it.\n\n"
        f"<div data-search-exclude><p>{_tally(found[0])}</p>{_clauses(found[0])}{others}</div>"
    )


def _tally(record: ContractRecord) -> str:
    passed = sum(result.passed for result in record.results)
    where = f"{record.gpu}, torch {record.torch}, Triton {record.triton}, {record.date}"
    tally = f"{passed} of {markup.count(len(record.results), 'clause')} passed on {escape(where)}."
    if record.current:
        return tally
    return f"{markup.badge('Outdated', 'warn')} Before the file or its checks changed, {tally}"


def _clauses(record: ContractRecord) -> str:
    rows = []
    for result in record.results:
        word, tone = ("Passed", "good") if result.passed else ("Failed", "bad")
        promise = markup.inline(contracts.CLAUSES.get(result.clause, result.clause))
        rows.append(
            f"<li>{markup.badge(word, tone if record.current else 'plain')} "
            f"<span>{promise} <small>{markup.inline(result.detail)}</small></span></li>"
        )
    return f'<ul class="k-clauses">{"".join(rows)}</ul>'
