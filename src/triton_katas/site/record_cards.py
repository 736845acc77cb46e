"""Shows a problem's GPU records. One that is outdated, failed or missing is called just that."""

from html import escape

from triton_katas import catalog, records
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.records import Status
from triton_katas.site import markup

FACTS = ("dtypes", "layouts", "determinism", "gradients")
# What a status is called for a whole problem, and on one record's card; and its tone.
_WORDS = {
    Status.PASSED: ("GPU verified", "Verified", "good"),
    Status.FAILED: ("Failed on a GPU", "Failed", "bad"),
    Status.OUTDATED: ("GPU record outdated", "Outdated", "warn"),
    Status.MISSING: ("No GPU record", "Missing", "warn"),
}


def badge(problem: Problem) -> str:
    """Return the label that sums up the problem's records."""
    label, _, tone = _WORDS[records.status(records.load(problem))]
    return markup.badge(label, tone)


def cards(problem: Problem) -> str:
    """Return a card for each record, to stand beside the live output."""
    missing = _card(Status.MISSING, "No run of this solution's cases on a GPU is recorded.")
    return "\n".join(map(_record_card, records.load(problem))) or missing


def facts_section(problem: Problem) -> str:
    """Return the table for those who copy the solution."""
    if missing := [name for name in FACTS if not problem.facts.get(name)]:
        raise KatasError(f"docs/problems/{problem.slug}.md: `facts` lacks {', '.join(missing)}")
    passed = [escape(record.gpu) for record in records.load(problem) if record.verified]
    rows = {name.capitalize(): text for name, text in problem.facts.items()}
    rows["GPUs it ran on"] = ", ".join(passed) or "None is recorded for this version of the code."
    if better := catalog.drop_ins_for(problem):
        rows["For a model"] = ", ".join(f"[`{each.slug}`]({each.slug}.md)" for each in better)
    body = "\n".join(
        f'<tr markdown="1"><th scope="row">{escape(name)}</th><td markdown="span">{text}</td></tr>'
        for name, text in rows.items()
    )
    return f'<table class="k-facts" markdown="1"><tbody markdown="1">\n{body}\n</tbody></table>'


def provenance(device: str, torch: str, triton: str, date: str) -> str:
    """Return the lines that say where and when a result was made."""
    rows = {"Device": device, "Versions": f"torch {torch}, Triton {triton}", "Date": date}
    items = "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in rows.items())
    return f'<dl class="k-provenance">{items}</dl>'


def _record_card(record: records.Record) -> str:
    checks = markup.count(len(record.results), "check")
    failed = [result.name for result in record.results if not result.passed]
    status, passed = records.status([record]), len(record.results) - len(failed)
    text = {
        Status.PASSED: f"This code passed {passed} of {checks}: its run() and every case.",
        Status.FAILED: f"This code failed {len(failed)} of {checks}: {'; '.join(failed)}.",
    }.get(status, record.doubt)
    return _card(status, text, provenance(record.gpu, record.torch, record.triton, record.date))


def _card(status: Status, text: str, where: str = "") -> str:
    label = markup.badge(*_WORDS[status][1:])
    return (
        f'<div class="k-card k-record" data-search-exclude>'
        f'<div class="k-card__head">GPU record {label}</div><p>{escape(text)}</p>{where}</div>'
    )
