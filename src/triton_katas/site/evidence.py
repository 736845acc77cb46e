"""Shows a problem's GPU records. One that is outdated, failed or missing is called just that."""

from html import escape

from triton_katas import records
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.site import markup

FACTS = ("dtypes", "layouts", "determinism", "gradients")


def badge(problem: Problem) -> str:
    """Return the label that sums up the problem's records."""
    found = records.load(problem)
    if any(record.current and not record.verified for record in found):
        return markup.badge("Failed on a GPU", "bad")
    if any(record.verified for record in found):
        return markup.badge("GPU verified", "good")
    return markup.badge("GPU record outdated" if found else "No GPU record", "warn")


def record_cards(problem: Problem) -> str:
    """Return a card for each record, to stand beside the live output."""
    missing = _card(
        markup.badge("Missing", "warn"), "No run of this solution's cases on a GPU is recorded."
    )
    return "\n".join(map(_record_card, records.load(problem))) or missing


def facts_section(problem: Problem) -> str:
    """Return the table for those who copy the solution.

    Raises:
        KatasError: The front matter lacks one of `FACTS`.
    """
    if missing := [name for name in FACTS if not problem.facts.get(name)]:
        raise KatasError(f"docs/problems/{problem.slug}.md: `facts` lacks {', '.join(missing)}")
    passed = [escape(record.gpu) for record in records.load(problem) if record.verified]
    rows = {name.capitalize(): text for name, text in problem.facts.items()}
    rows["GPUs it ran on"] = ", ".join(passed) or "None is recorded for this version of the code."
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
    where = provenance(record.gpu, record.torch, record.triton, record.date)
    checks = markup.count(len(record.results), "check")
    if not record.current:
        text = "The code or its cases changed after this run, so it does not vouch for them."
        return _card(markup.badge("Outdated", "warn"), text, where)
    if record.verified:
        text = f"This code passed {len(record.results)} of {checks}: its run() and every case."
        return _card(markup.badge("Verified", "good"), text, where)
    failed = [result.name for result in record.results if not result.passed]
    text = f"This code failed {len(failed)} of {checks}: {'; '.join(failed)}."
    return _card(markup.badge("Failed", "bad"), text, where)


def _card(label: str, text: str, where: str = "") -> str:
    return (
        f'<div class="k-card k-record" data-search-exclude>'
        f'<div class="k-card__head">GPU record {label}</div><p>{escape(text)}</p>{where}</div>'
    )
