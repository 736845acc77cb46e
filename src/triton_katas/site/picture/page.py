"""The picture on a problem's page."""

from html import escape
from pathlib import Path

from triton_katas import interpreter, runner, spec
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.fingerprint import fingerprint
from triton_katas.site.cache import cached, code_key
from triton_katas.site.picture import FEW_SMS


def figure(problem: Problem) -> str:
    """Return the picture of the solution, with a line that says what ran and where.

    Raises:
        KatasError: The solution does not run at the spec's `trace` size.
    """

    def compute() -> str:
        arguments = {"source": problem.solution(), "slug": problem.slug, "path": problem.spec_path}
        outcome = runner.run_job(f"{__name__}:_draw", arguments, mode="interpreter")
        if outcome.status != "returned":
            raise KatasError(f"its picture could not be drawn: {outcome.detail}")
        return str(outcome.value)

    code = code_key("site.picture", "interpreter", "grader.tensors")
    return str(cached("picture", [problem.solution(), fingerprint(problem), code], compute))


def section(problem: Problem) -> str:
    """Return the picture, and the command that draws the reader's own."""
    own = f"`katas trace {problem.slug}.py` draws this picture for your own kernel."
    return f"{figure(problem)}\n\n{own}"


def _draw(source: str, slug: str, path: Path) -> str:
    from triton_katas.site.picture import tracing

    loaded = spec.load(path).spec
    interpreter.pretend_cuda(sms=loaded.trace.sms or FEW_SMS)
    picture = tracing.of_solution(source, slug, loaded)
    note = f"Traced from the solution in the CPU interpreter: {escape(picture.ran)}."
    return f'{picture.html}\n\n<p class="k-pic__note" data-search-exclude>{note}</p>'
