"""Lays a finding out as a compiler would."""

import textwrap

from triton_katas.grader.findings import Finding

_LONGEST_LINE = 200


def render(finding: Finding, source: str, name: str) -> str:
    """Return the finding as plain text, with its line of `source`, the file called `name`."""
    headline, _, rest = finding.message.partition("\n")
    place = f"{name}:{finding.line}" if finding.line else name
    parts = [f"{place}: {finding.severity}[{finding.code}]: {headline}"]
    lines = source.split("\n")
    if finding.line and finding.line <= len(lines):
        parts.append(f"{finding.line:>5} | {lines[finding.line - 1].strip()[:_LONGEST_LINE]}")
    if rest:
        parts.append(textwrap.indent(rest, " " * 8))
    return "\n".join(parts)
