"""Shows each known mistake: its fix, whether it fooled `run()`, and what the grader said."""

import difflib
from html import escape

from triton_katas.catalog import Problem
from triton_katas.evidence.mistake_runs import Pitfall, pitfalls
from triton_katas.site import markup

_LINE_KINDS = {"-": ("del", "k-diff__old"), "+": ("ins", "k-diff__new")}
_FAILURES: dict[object, str] = {"error": "raised an error", "crash": "crashed"}


def section(problem: Problem) -> str:
    """Return the problem's known mistakes, each as it really ran."""
    key = "Each diff is the fix: it goes from the mistake (`-`) to the solution (`+`)."
    return "\n\n".join([key, *map(_pitfall, pitfalls(problem))])


def diff(wrong: str, right: str) -> str:
    """Return the fix as HTML, with one line around it, so that the green lines are right."""
    before, after = ([line for line in text.splitlines() if line] for text in (wrong, right))
    lines = list(difflib.unified_diff(before, after, n=1))[3:]
    code = [line[1:] for line in lines if line[1:].strip() and not line.startswith("@@")]
    indent = min((len(line) - len(line.lstrip()) for line in code), default=0)
    shown = []
    for line in lines:
        tag, kind = _LINE_KINDS.get(line[0], ("span", "k-diff__same"))
        text = "  ⋮" if line.startswith("@@") else f"{line[0]} {line[1 + indent :]}"
        shown.append(f'<{tag} class="{kind}">{escape(text)}\n</{tag}>')
    return f'<pre class="k-diff" tabindex="0"><samp>{"".join(shown)}</samp></pre>'


def ending(pitfall: Pitfall) -> str:
    """Return what plain `run()` did and where, as HTML."""
    did = _FAILURES.get(pitfall.result, f"returned <code>{pitfall.result}</code>")
    return f"{did} on the {escape(pitfall.ran_on)}"


def _pitfall(pitfall: Pitfall) -> str:
    badge = markup.badge("Fooled", "bad") if pitfall.result is True else markup.badge("Not fooled")
    more = f' <a href="../../{escape(pitfall.said.see)}">What this error means</a>.'
    return f"""<div class="k-pitfall" id="{pitfall.mistake.anchor}" markdown="1">

**{pitfall.mistake.name}.** {pitfall.mistake.why}

<div data-search-exclude>
{diff(pitfall.source, pitfall.fixed)}
<p>{badge} Before the fix, plain <code>run()</code> {ending(pitfall)}.
<code>katas check</code> said this, in the CPU interpreter of Triton
{escape(pitfall.said.triton)}.{more}</p>
<pre class="k-pitfall__finding"><samp>{escape(pitfall.said.finding)}</samp></pre>
</div>

</div>"""
