"""Pitfalls that ran: each known mistake, whether it fooled `run()`, and what the grader said."""

import difflib
import io
import tokenize
from functools import partial
from html import escape
from typing import Any

from triton_katas import grader, runner, spec
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.fingerprint import fingerprint
from triton_katas.grader.report import render
from triton_katas.runner.devices import INTERPRETER, describe
from triton_katas.site import markup
from triton_katas.site.cache import cached, code_key

_PATIENCE = 600  # seconds: a busy builder must not turn a verdict into a time-out
_LINE_KINDS = {"-": ("del", "k-diff__old"), "+": ("ins", "k-diff__new")}


def section(problem: Problem) -> str:
    """Return the problem's known mistakes, each as it really ran.

    Raises:
        KatasError: The grader does not reject one for the reason that it names.
    """
    solution = problem.solution()
    # A comment that is true of the solution's line is seldom true of the mistaken one.
    right = _uncommented(solution)
    code = code_key("grader", "interpreter", "site.pitfalls")
    inputs = [fingerprint(problem), code]
    parts = ["Each diff is the fix: it goes from the mistake (`-`) to the solution (`+`)."]
    for mistake in spec.load(problem.spec_path).mistakes:
        source = _uncommented(mistake.apply(solution))
        judge = partial(_finding, problem, mistake, source)
        finding = cached("pitfalls", [*inputs, source, mistake.code, mistake.says], judge)
        # Kept apart: only this half depends on the GPU, and only the other on the spec.
        run = cached(
            "plain-runs", [code, source, runner.gpu_available()], partial(_plain_run, source)
        )
        parts.append(_pitfall(mistake, diff(source, right), finding | run))
    return "\n\n".join(parts)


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


def _uncommented(source: str) -> str:
    """Return `source` without its comments, and with every line where it was."""
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    return "\n".join(lines)


def _finding(problem: Problem, mistake: spec.Mistake, source: str) -> dict[str, Any]:
    settings = grader.Settings(_PATIENCE, gpu=False, run_first=False)
    errors = grader.check_source(source, problem, settings).errors
    if not errors or errors[0].code != mistake.code or mistake.says not in errors[0].message:
        got = f"says {errors[0].code}: {errors[0].message}" if errors else "passes it"
        raise KatasError(
            f"{problem.slug}: the mistake {mistake.name!r} should be rejected as {mistake.code}, "
            f"but the grader {got}"
        )
    message = render(errors[0], source, f"{problem.slug}.py")
    return {"message": message, "see": errors[0].see}


def _plain_run(source: str, repaired: bool = True) -> dict[str, str]:
    """Call `run()` as a learner would, on the GPU if there is one."""
    places = [INTERPRETER]
    outcome = runner.run_job(
        f"{__name__}:_call_run",
        {"source": source, "repaired": repaired},
        mode="gpu" if runner.gpu_available() else "interpreter",
        limits=runner.Limits(_PATIENCE),
        on_event=places.append,
    )
    if outcome.status == "returned" and outcome.value is None:
        # Our memory checks stopped it, where Triton's own interpreter goes on.
        return _plain_run(source, repaired=False)
    endings = {"returned": outcome.value, "raised": "error", "crashed": "crash"}
    if outcome.status not in endings:
        raise KatasError(f"a known mistake's run() did not end: {outcome.detail}")
    return {"ending": endings[outcome.status], "ran_on": places[-1]}


def _call_run(source: str, repaired: bool) -> str | None:
    import torch

    from triton_katas import interpreter
    from triton_katas.grader.submission import Submission

    runner.emit(ran_on := describe().ran_on)
    if repaired and ran_on == INTERPRETER:
        interpreter.install()
    submission = Submission(source, "<mistake>")
    submission.load()
    torch.manual_seed(0)
    try:
        return str(bool(submission.module.run()))
    except interpreter.Fault:
        return None


def _pitfall(mistake: spec.Mistake, changes: str, result: dict[str, Any]) -> str:
    ending = {"error": "raised an error", "crash": "crashed"}.get(
        result["ending"], f"returned <code>{escape(result['ending'])}</code>"
    )
    fooled = result["ending"] == "True"
    badge = markup.badge("Fooled", "bad") if fooled else markup.badge("Not fooled")
    more = (
        f' <a href="../../{escape(result["see"])}">What this error means</a>.'
        if result["see"]
        else ""
    )
    return f"""<div class="k-pitfall" markdown="1">

**{mistake.name}.** {mistake.why}

<div data-search-exclude>
{changes}
<p>{badge} Before the fix, plain <code>run()</code> {ending} on the {escape(result["ran_on"])}.
<code>katas check</code>, with no GPU, said this.{more}</p>
<pre class="k-pitfall__finding"><samp>{escape(result["message"])}</samp></pre>
</div>

</div>"""
