"""The section "What the compiler made of it"."""

from html import escape
from typing import Any

from triton_katas.catalog import Problem
from triton_katas.interpreter import TARGETS
from triton_katas.site import markup
from triton_katas.site.compiled import reports

HEADS = ("Target", "Registers", "Spills", "Shared memory", "Matrix instruction")


def section(problem: Problem) -> str:
    """Return a table for each kernel, with a row for each target."""
    report = reports.current(problem)
    calls = " and ".join(escape(name) for name in report["calls"])
    blocks = [
        f"<p data-search-exclude>{markup.badge('Compiled, not run', 'warn')} "
        f"By Triton {escape(report['triton'])}, for the launch at {calls}. "
        "Registers and spills are for one thread, and shared memory is for one program.</p>"
    ]
    for kernel, rows in by_kernel(report).items():
        blocks.append(f"<p data-search-exclude><code>{escape(kernel)}</code>{_settings(rows)}</p>")
        blocks.append(f'<div class="k-compiled">{markup.table(HEADS, map(cells, rows))}</div>')
        blocks += [
            f"<p>Not for {row['target']}: {escape(row['refusal'])}</p>"
            for row in rows
            if row["refusal"]
        ]
    return "\n\n".join(blocks)


def by_kernel(report: reports.Report) -> dict[str, list[dict[str, Any]]]:
    """Return the report's rows for each kernel, in the order of launch."""
    kernels: dict[str, list[dict[str, Any]]] = {}
    for row in report["rows"]:
        kernels.setdefault(row["kernel"], []).append(row)
    return kernels


def cells(row: dict[str, Any]) -> list[str]:
    """Return one row of the table, as plain text."""
    target = TARGETS[row["target"]]
    name = f"{target.name} ({target.card})"
    if row["shared"] is None:
        return [name, "does not compile", "", "", ""]
    shared = _size(row["shared"]) + (f" of {_size(target.shared)}" if row["shared"] else "")
    return [name, str(row["registers"]), _size(row["spills"]), shared, row["matrix"] or "none"]


def _size(count: int) -> str:
    return "none" if not count else f"{count} B" if count < 1024 else f"{count / 1024:.3g} KB"


def _settings(rows: list[dict[str, Any]]) -> str:
    """Name the constants, once for each group of targets that shares them."""
    groups: dict[str, list[str]] = {}
    for row in rows:
        pairs = [f"{k}={v}" for k, v in row["constants"].items() if (k, v) != ("num_ctas", "1")]
        groups.setdefault(", ".join(pairs), []).append(row["target"])
    parts = [
        escape(text) + (f" on {', '.join(targets)}" if len(groups) > 1 else "")
        for text, targets in groups.items()
        if text
    ]
    tuned = ", the first of its autotune configs that fits" * any(row["tuned"] for row in rows)
    return f" with {'; '.join(parts)}{tuned}:" if parts else ":"
