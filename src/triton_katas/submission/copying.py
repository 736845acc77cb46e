"""What someone who copies a solution needs to know: what to import, and what a lesson lacks."""

import ast

from triton_katas.catalog import Problem


def exports(problem: Problem) -> list[str]:
    """Return the names to import from the solution: its slug, then a drop-in's other `fast_...`."""
    others = [
        node.name
        for node in (ast.parse(problem.solution()).body if problem.is_drop_in else ())
        if isinstance(node, ast.FunctionDef) and not node.decorator_list
        if node.name.startswith("fast_") and node.name != problem.slug
    ]
    return [problem.slug, *others]


def import_line(problem: Problem, *package: str) -> str:
    """Return the statement that imports from `<slug>.py`, which is in these nested folders."""
    return f"from {'.'.join([*package, problem.slug])} import {', '.join(exports(problem))}"


def lacks(lesson: Problem) -> str:
    """Return, as Markdown, what a lesson's file lacks for use in a model."""
    return (
        f"Gradients: {lesson.facts.get('gradients', 'not stated.')} A lesson's file is written to "
        "be read, and is not tested under `torch.compile` or autocast."
    )
