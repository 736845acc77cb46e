"""The markup of a problem page's two panes. `workspace.css` and `workspace.js` act on it.

With no script the tabs are links, and every panel is shown.
"""

from collections.abc import Mapping
from html import escape


def page(top: str, evidence: str, panels: Mapping[str, str], bench: str) -> str:
    """Return the Markdown of a page. `panels` has the Markdown under each tab, by its name."""
    links = "".join(f'<a href="#{_anchor(name)}">{escape(name)}</a>' for name in panels)
    tabs = (
        '<nav class="k-tabs" aria-label="Parts of this page" data-search-exclude>'
        f'<div class="k-tabs__list">{links}</div>'
        '<a class="k-tabs__code" href="#code">Code</a></nav>'
    )
    shown = [
        _box("section", f'class="k-panel" id="{_anchor(name)}"{" data-open" * (place == 0)}', text)
        for place, (name, text) in enumerate(panels.items())
    ]
    header = _box("header", 'class="k-top"', top)
    reading = _box("div", 'class="k-reading"', header, evidence, tabs, *shown)
    code = _box("section", 'class="k-bench" id="code" aria-label="Code" tabindex="-1"', bench)
    return _box("div", 'class="k-work"', reading, code) + "\n"


def _anchor(tab: str) -> str:
    return "tab-" + tab.lower().replace(" ", "-")


def _box(tag: str, attributes: str, *blocks: str) -> str:
    """Wrap Markdown in a tag, which is a comment until `overrides/main.html` bares it.

    Inside a real tag, Markdown would parse the parts' HTML too, and misnest what is on one line.
    """
    return "\n\n".join([f"<!--k:<{tag} {attributes}>:k-->", *blocks, f"<!--k:</{tag}>:k-->"])
