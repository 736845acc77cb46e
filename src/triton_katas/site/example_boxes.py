"""Shows an example as HTML: its code, each output with where it ran, and then its fix."""

from collections.abc import Mapping, Sequence
from html import escape

from triton_katas.evidence.examples import recorded
from triton_katas.evidence.examples.endings import Result
from triton_katas.evidence.examples.scripts import Example, Run
from triton_katas.plumbing.terminal import printable
from triton_katas.site import listing, markup, playground

_LABELS = {
    "cpu": "Ran with no GPU",
    "interpreter": "Triton's interpreter, no GPU",
    "checked": "Interpreter with our checks, no GPU",
    "compiler": "Compiler for {device}, not run",
}
_TRACED = '<p class="k-pic__note" data-search-exclude>Traced in the CPU interpreter.</p>'
_LINES = {" ": "span", "-": "del", "+": "ins"}


def example(runs: Sequence[Run], results: Mapping[Run, Result], *, folded: bool) -> str:
    """Return the example that declares these runs. One with no result shows its GPU record."""

    texts = [run for run in runs if run.place != "picture"]
    pictures = [f"\n\n{results[run].output}\n{_TRACED}" for run in runs if run not in texts]

    def outputs(*, fixed: bool) -> str:
        return "".join(_outputs(run, results.get(run)) for run in texts if run.fixed == fixed)

    script = runs[0].example
    html = f'<div class="k-example__code">{_code(script, folded)}</div>{outputs(fixed=False)}'
    if fixed := outputs(fixed=True):
        html += f'<div class="k-example__code">{_fix(script)}</div>{fixed}'
    return f'<div class="k-example" data-example="{script.name}">{html}</div>{"".join(pictures)}'


def _code(script: Example, folded: bool) -> str:
    title = f"<code>{escape(script.path.name)}</code>"
    if slugs := script.solutions():
        title += f" <span>needs <code>katas add {' '.join(slugs)}</code></span>"
    marks = [line[0] for line in script.lines if line[0] != "+"]
    lines = zip(marks, listing.highlighted(script.code()), strict=True)
    code = _block("".join(_line(*line) for line in lines), "highlight")
    bar = f'class="k-example__bar" data-search-exclude>{title}'
    opener = playground.link(script.code(), script.path.name)
    if folded:  # a link may not stand in a summary
        return f"<details><summary {bar}</summary>{code}</details>{opener}"
    return f"<p {bar}</p>{code}{opener}"


def _fix(script: Example) -> str:
    marks = "".join(line[0] for line in script.lines)
    # Where lines are only added, the line before them shows where.
    changes = [
        line for i, line in enumerate(script.lines) if line[0] != " " or marks[i:][:2] == " +"
    ]
    lines = "".join(_line(line[0], listing.highlighted(line[1:])[0]) for line in changes)
    bar = '<p class="k-example__bar" data-search-exclude><strong>The fix</strong></p>'
    opener = playground.link(script.code(fixed=True), f"{script.path.name} with the fix")
    return bar + _block(lines, "highlight no-copy k-example__diff") + opener


def _line(mark: str, html: str) -> str:
    return f"<{_LINES[mark]}>{html}</{_LINES[mark]}>\n"


def _block(lines: str, classes: str) -> str:
    return f'<div class="{classes}"><pre data-search-exclude><code>{lines}</code></pre></div>'


def _outputs(run: Run, live: Result | None) -> str:
    if live is not None:
        return _output(live, _LABELS.get(live.place, "Ran on {device}"))
    current, outdated = recorded.load(run)
    if current:
        return "".join(_output(result, "Recorded on {device}") for result in current)
    label, reason = (
        ("GPU record outdated", "The code changed after its run on a GPU was recorded.")
        if outdated
        else ("No GPU record", "No run on a GPU is recorded.")
    )
    why = "No build runs it." if run.place == "gpu-record" else "This build had no GPU."
    return _result(markup.badge(label, "warn"), f"{reason} {why}")


def _output(result: Result, label: str) -> str:
    if result.place == "compiler" and not result.error:
        label = "Compiles for {device}, not run"
    tone = "good" if result.place.startswith("gpu") else "plain"
    badge = markup.badge(label.format(device=result.ran_on), tone)
    printed = result.output.rstrip()
    text = _text(printed, "data-search-exclude") + _text(result.error, 'class="k-example__error"')
    return _result(badge, f"torch {result.torch}, Triton {result.triton}, {result.date}", text)


def _text(text: str, attribute: str) -> str:
    return f"<pre {attribute}><samp>{escape(printable(text))}</samp></pre>" if text else ""


def _result(badge: str, note: str, text: str = "") -> str:
    head = f"<p data-search-exclude>{badge} <small>{escape(note)}</small></p>"
    return f'<div class="k-example__result">{head}{text}</div>'
