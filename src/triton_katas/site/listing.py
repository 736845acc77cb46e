"""Shows a file, with buttons that copy and download exactly its text."""

import re
from collections.abc import Mapping, Sequence
from html import escape

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from triton_katas.catalog import Problem
from triton_katas.submission.starter import starter

_LINES = re.compile(r'(?<=-code">)<span class="k-line".*?(?=</code>)', re.S)
_GAP = "<k-lines></k-lines>"


def downloads(problem: Problem) -> dict[str, str]:
    """Return the files that are published beside the problem's page, by name."""
    solution = problem.solution()
    blank = {f"{problem.slug}.py": starter(solution)} if problem.is_exercise else {}
    return {"solution.py": solution, **blank}


def starter_section(problem: Problem) -> str:
    """Return where the starter is, and the commands that write and judge it."""
    name = f"{problem.slug}.py"
    return (
        'Fill in each `TODO` of <a href="#code">the starter</a>. To work in your own editor, '
        f'<a href="{name}" download>download it</a> or run `katas start {problem.slug}`. '
        f"`katas check {name}` judges it, with or without a GPU "
        "([set-up](../getting-started.md))."
    )


def starter_box(problem: Problem) -> str:
    """Return the starter's listing, which stands in wherever the editor cannot."""
    return file_box(f"{problem.slug}.py", starter(problem.solution()), "starter")


def file_box(
    name: str,
    text: str,
    anchor: str,
    notes: Mapping[int, Sequence[int]] | None = None,
    *,
    address: str = "",
    caveat: str = "",
) -> str:
    """Return a file's listing under a bar with its name, Copy and Download.

    Line 7 gets the id `<anchor>-7`, and a mark for each of the code notes `notes[7]`. The file is
    published at `address`, or else its name. `caveat` is HTML for whoever is about to copy it.
    """
    lines = "".join(
        line(html, _marks((notes or {}).get(number, ())), f"{anchor}-{number}")
        for number, html in enumerate(highlighted(text), start=1)
    )
    name = escape(name)
    note = caveat and f'<p class="k-file__note" id="{anchor}-caveat">{caveat}</p>'
    return (
        f'<div class="k-file" id="{anchor}-file" data-search-exclude>'
        f'<div class="k-file__bar"><span class="k-file__name">{name}</span>'
        f"{buttons(name, anchor, address or name, name, note and f'{anchor}-caveat')}</div>{note}"
        f'<div class="highlight no-copy"><pre><code id="{anchor}-code">{lines}</code></pre></div>'
        "</div>"
    )


def set_aside(markdown: str) -> tuple[str, list[str]]:
    """Return a page without the lines of its listings, and those lines.

    They are most of its tags, which Markdown and the search index would each take seconds to parse.
    """
    return _LINES.sub(_GAP, markdown), _LINES.findall(markdown)


def put_back(html: str, aside: Sequence[str]) -> str:
    """Return the rendered page with the lines that were `set_aside`."""
    return "".join(a + b for a, b in zip(html.split(_GAP), [*aside, ""], strict=True))


def line(html: str, marks: str = "", anchor: str = "") -> str:
    """Return a highlighted line of a listing. If it must wrap, it does so under its own indent."""
    text = re.sub(r"<[^>]+>", "", html)
    indent = len(text) - len(text.lstrip(" "))
    attributes = f' id="{anchor}"' * bool(anchor) + f' style="--indent:{indent}"' * bool(indent)
    return f'<span class="k-line"{attributes}>{marks}{html}\n</span>'


def buttons(name: str, anchor: str, address: str, label: str, described_by: str = "") -> str:
    """Return Copy and Download for the listing at `anchor`. Either gives the file `name`."""
    described = described_by and f' aria-describedby="{described_by}"'
    return (
        f'<button type="button" class="k-button k-copy" aria-label="Copy {label}"{described}'
        f' data-clipboard-target="#{anchor}-code">Copy</button>'
        f'<a class="k-button" href="{address}" download="{name}"'
        f' aria-label="Download {label}"{described}>Download</a>'
    )


def highlighted(text: str) -> list[str]:
    """Return each line of Python source as HTML."""
    html: str = highlight(text, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))
    return html.removesuffix("\n").split("\n")


def _marks(notes: Sequence[int]) -> str:
    # The number is drawn by CSS, so that it is no part of the text that people copy.
    marks = "".join(
        f'<a class="k-mark" href="#note-{note}" data-note="{note}" aria-label="Note {note}"></a>'
        for note in notes
    )
    return marks and f'<span class="k-marks">{marks}</span>'
