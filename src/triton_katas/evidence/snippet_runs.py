"""Runs each solution once a build. Nothing here is kept on disk."""

import functools
from pathlib import Path

from triton_katas import catalog, runner
from triton_katas.runner.snippet import SnippetRun, run_snippet


def run(problem: catalog.Problem) -> SnippetRun:
    """Return this build's run of the solution: on a GPU if there is one, else interpreted."""
    return _run(problem.solution_path, problem.solution())


@functools.cache
def _run(path: Path, text: str) -> SnippetRun:
    """The text is part of the key, so that `serve` reruns only a snippet that was edited."""
    if not (gpu := runner.gpu_available()):
        # A backward pass or a custom operator would import Dynamo, for seconds in each child.
        slow = ["torch._dynamo"] * ("torch.autograd" in text or "torch.library" in text)
        runner.preload("interpreter", "triton_katas.interpreter.launching.interception", *slow)
    return run_snippet(path, gpu=gpu)


forget = _run.cache_clear
