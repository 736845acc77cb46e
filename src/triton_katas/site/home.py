"""The generated parts of the home page."""

import ast
from html import escape

from triton_katas import catalog
from triton_katas.site import course, listing, markup, outputs, picture_box, record_cards


def specimen(slug: str) -> str:
    """Return one problem's kernel, its picture, and its output beside its records, as HTML."""
    problem = catalog.find(slug)
    solution = problem.solution()
    kernel = next(
        node
        for node in ast.parse(solution).body
        if isinstance(node, ast.FunctionDef) and node.name == problem.kernel
    )
    lines = listing.highlighted(solution)[kernel.decorator_list[0].lineno - 1 : kernel.end_lineno]
    code = "".join(map(listing.line, lines))
    return (
        '<div class="k-specimen" data-search-exclude><div class="k-file">'
        f'<div class="k-file__bar"><span class="k-file__name">snippets/{slug}/solution.py</span>'
        f'<a href="problems/{slug}.md">{escape(problem.title)}</a></div>'
        f'<div class="highlight no-copy"><pre><code>{code}</code></pre></div></div>'
        f'<div class="k-specimen__picture">{picture_box.figure(problem)}</div>'
        f'<div class="k-evidence">{outputs.show(problem.slug)}{record_cards.cards(problem)}</div>'
        "</div>"
    )


def tracks() -> str:
    """Return a card for each track, as HTML."""
    cards = "".join(
        f'<a class="k-card k-track" href="problems/index.md#{track.lower()}">'
        f'<span class="k-card__head">{track} '
        f"{markup.badge(markup.count(len(members), 'lesson'))}</span>"
        f"<span>{' · '.join(problem.slug for problem in members)}</span></a>"
        for track, members in course.tracks(catalog.problems()).items()
    )
    return f'<div class="k-tracks" data-search-exclude>{cards}</div>'


def drop_ins() -> str:
    """Return a card for each drop-in, with what it replaces, as HTML."""
    cards = "".join(
        f'<a class="k-card k-track" href="problems/{problem.slug}.md">'
        f'<span class="k-card__head">{problem.slug}</span>'
        f"<span>{markup.dotted(problem.replaces)}</span></a>"
        for problem in catalog.drop_ins()
    )
    return f'<div class="k-tracks k-tracks--small" data-search-exclude>{cards}</div>'
