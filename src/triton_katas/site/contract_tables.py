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
    """Return each clause's result. A failure comes first, else the fullest run; the rest fold."""
    found = contracts.load(problem)
    found.sort(key=lambda each: (not each.current, each.passed, -len(each.results)))
    command = f"`katas contract {problem.slug}`"
    if not found:
        return (
            f"{markup.badge('Not recorded', 'warn')} No run of {_MANUAL} on a GPU is recorded for "
            f"this file. {command} runs it on yours."
        )
    tried = {result.clause for each in found if each.current for result in each.results}
    (tally, clauses), *rest = ((_tally(each, tried), _clauses(each, tried)) for each in found)
    others = "".join(
        f'<details class="k-fold"><summary>{summary}</summary>{body}</details>'
        for summary, body in rest
    )
    return (
        f"Every drop-in is held to {_MANUAL}, and {command} repeats it.\n\n"
        f"<div data-search-exclude><p>{tally}</p>{clauses}{others}</div>"
    )


def _skipped(record: ContractRecord, tried: set[str]) -> list[str]:
    """Return the clauses that other runs `tried`, and this one did not."""
    own = {result.clause for result in record.results}
    return [clause for clause in contracts.CLAUSES if clause in tried - own]


def _tally(record: ContractRecord, tried: set[str]) -> str:
    passed = sum(result.passed for result in record.results)
    where = f"{record.gpu}, torch {record.torch}, Triton {record.triton}, {record.date}"
    tally = f"{passed} of {markup.count(len(record.results), 'clause')} passed on {escape(where)}."
    if skipped := _skipped(record, tried):
        tally += f" It did not try {len(skipped)} more."
    if record.current:
        return tally
    return f"{markup.badge('Outdated', 'warn')} Before the file or its checks changed, {tally}"


def _clauses(record: ContractRecord, tried: set[str]) -> str:
    rows = []
    for result in record.results:
        word, tone = ("Passed", "good") if result.passed else ("Failed", "bad")
        rows.append(_row(result.clause, word, tone if record.current else "plain", result.detail))
    rows += [_row(clause, "Not tried", "warn", "") for clause in _skipped(record, tried)]
    return f'<ul class="k-clauses">{"".join(rows)}</ul>'


def _row(clause: str, word: str, tone: str, detail: str) -> str:
    promise = markup.inline(contracts.CLAUSES.get(clause, clause))
    text = f"<span>{promise} <small>{markup.inline(detail)}</small></span>"
    return f"<li>{markup.badge(word, tone)} {text}</li>"
