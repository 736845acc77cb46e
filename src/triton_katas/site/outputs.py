"""Runs the snippets for a build, and shows what they printed.

A page's markdown-exec block calls `show`. The build calls `run` for all problems at once before it
renders them, so that the blocks need not wait for one another. Nothing here is kept on disk.
"""

from html import escape
from pathlib import Path

from triton_katas import catalog, runner
from triton_katas.runner.snippet import SnippetRun, run_snippet
from triton_katas.site import evidence, markup
from triton_katas.terminal import printable

# By the solution's path and text, so that `serve` reruns only a snippet that was edited.
_runs: dict[tuple[Path, str], SnippetRun] = {}


def forget() -> None:
    """Make every snippet run again."""
    _runs.clear()


def is_due(problem: catalog.Problem) -> bool:
    """Return whether the solution, as it stands, has yet to run."""
    return (problem.solution_path, problem.solution()) not in _runs


def run(problem: catalog.Problem) -> SnippetRun:
    """Return this build's run of the solution: on a GPU if there is one, else interpreted.

    Raises:
        KatasError: Its `run()` did not return `True`. The message has its name and the cause.
    """
    key = (problem.solution_path, problem.solution())
    if key not in _runs:
        _runs[key] = run_snippet(problem.solution_path, gpu=runner.gpu_available())
    return _runs[key]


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
    return card(catalog.find(slug))


def card(problem: catalog.Problem) -> str:
    """Return `show`'s HTML for a problem at hand."""
    result = run(problem)
    if runner.gpu_available():
        label, command = markup.badge("Ran on a GPU", "good"), "python solution.py"
    else:
        label = markup.badge("Interpreter, no GPU")
        command = "TRITON_INTERPRET=1 python solution.py"
    return (
        f'<div class="k-card k-output" data-output="{problem.slug}" data-search-exclude>'
        f'<div class="k-card__head">Output of this build {label}</div>'
        f'<div class="k-output__command">$ {command}</div>'
        f"<pre><samp>{escape(printable(result.output.rstrip()))}</samp></pre>"
        f"{evidence.provenance(result.ran_on, result.torch, result.triton, result.date)}</div>"
    )
