"""What the search knows beyond the pages' words. `docs/assets/search/worker.js` reads it."""

import json
from collections.abc import Sequence
from html import escape

from triton_katas.catalog import Problem
from triton_katas.grader.further_reading import ERRORS, letters


def files(problems: Sequence[Problem]) -> dict[str, str]:
    """Return the script that holds it, by its path in the site."""
    names = {
        f"problems/{problem.slug}/": [escape(name, quote=False) for name in problem.names]
        for problem in problems
        if problem.names
    }
    errors = [(letters(piece), anchor) for anchor, pieces in ERRORS.items() for piece in pieces]
    known = json.dumps({"names": names, "errors": errors})
    return {"assets/search/known.js": f"const KNOWN = {known};\n"}
