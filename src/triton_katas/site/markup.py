"""Small pieces of markup that the parts of a page share."""

import re
from collections.abc import Iterable, Sequence
from html import escape


def fold(summary: str, markdown: str, kind: str = "k-fold") -> str:
    """Return `markdown` folded away behind `summary`, which is plain text."""
    return (
        f'<details class="{kind}" markdown="1">\n<summary>{escape(summary)}</summary>\n\n'
        f"{markdown}\n\n</details>"
    )


def badge(text: str, tone: str = "plain") -> str:
    """Return a small label. The tones are `plain`, `good`, `warn` and `bad`."""
    return f'<span class="k-badge k-badge--{tone}">{escape(text)}</span>'


def inline(text: str) -> str:
    """Return text whose only markup is `code`, as HTML."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def dotted(name: str) -> str:
    """Return a name such as `torch.nn.functional.silu` as HTML that wraps after a dot."""
    return escape(name).replace(".", ".<wbr>")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{escape(text)}</th>" for text in heads)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(text)}</td>" for text in row) + "</tr>\n" for row in rows
    )
    return (
        f"<table data-search-exclude><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>"
    )


def count(number: int, noun: str) -> str:
    """Return, for example, `1 case` or `3 cases`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
