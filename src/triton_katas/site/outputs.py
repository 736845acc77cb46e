"""Shows what a snippet printed. A page's markdown-exec block calls `show`.

The build runs all snippets at once before it renders, so that no block waits for another.
"""

from html import escape

from triton_katas import catalog, runner
from triton_katas.evidence import snippet_runs
from triton_katas.plumbing.terminal import printable
from triton_katas.site import markup, record_cards


def block(problem: catalog.Problem) -> str:
    """Return the markdown-exec block that runs the solution and shows its output."""
    return (
        '```python exec="on" html="on"\n'
        "from triton_katas.site import outputs\n\n"
        f"print(outputs.show({problem.slug!r}))\n"
        "```"
    )


def show(slug: str) -> str:
    """Return what the solution printed in this build and where it ran, as HTML."""
    problem = catalog.find(slug)
    result = snippet_runs.run(problem)
    command = "TRITON_INTERPRET=1 " * (result.ran_on == runner.INTERPRETER) + "python solution.py"
    return (
        f'<div class="k-card k-output" data-output="{problem.slug}" data-search-exclude>'
        f'<div class="k-card__head">Output of this build {_where(result.ran_on)}</div>'
        f'<div class="k-output__command">$ {command}</div>'
        f"<pre><samp>{escape(printable(result.output.rstrip()))}</samp></pre>"
        f"{record_cards.provenance(result.ran_on, result.torch, result.triton, result.date)}</div>"
    )


def line(problem: catalog.Problem) -> str:
    """Return the same in one line, with what the GPU records say, to stand under every tab."""
    result = snippet_runs.run(problem)
    return (
        '<p class="k-ran" data-search-exclude><a href="#output">The solution printed '
        f"<samp>{escape(printable(result.output.strip()))}</samp></a> {_where(result.ran_on)} "
        f'<a class="k-ran__record" href="#output">{record_cards.badge(problem)}</a></p>'
    )


def _where(ran_on: str) -> str:
    if ran_on == runner.INTERPRETER:
        return markup.badge("Interpreter, no GPU")
    return markup.badge(f"Ran on {ran_on}", "good")
