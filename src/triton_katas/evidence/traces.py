"""Traces each solution for its page's picture."""

from triton_katas import interpreter, runner, spec
from triton_katas.catalog import Problem
from triton_katas.evidence.cache import cached
from triton_katas.trace import FEW_SMS


def picture(problem: Problem) -> tuple[str, ...]:
    """Return the solution's picture as HTML, and what was run for it."""
    return tuple(cached(_picture, problem))


def _picture(problem: Problem) -> tuple[str, str]:
    runner.preload("interpreter", __name__, "triton_katas.trace.tracing")
    return runner.Child("interpreter", "its picture could not be drawn").call(_draw, problem)


def _draw(problem: Problem) -> tuple[str, str]:
    from triton_katas.trace import tracing

    loaded = spec.load(problem.spec_path).spec
    interpreter.pretend_cuda(sms=loaded.trace.sms or FEW_SMS)
    drawn = tracing.of_solution(problem.solution(), problem.slug, loaded)
    return drawn.html, drawn.ran
