"""The playground's editor, and the links that open a script in it."""

import base64
import zlib
from html import escape

from triton_katas.evidence.examples import scripts
from triton_katas.site import editor_box

_ABSENT = (
    "<p>This copy of the site was built without the editor, which "
    '<a href="reference/browser.md#building-it">needs npm once</a>.</p>'
)


def editor(example: str) -> str:
    """Return the editor as HTML, with one of `examples/` to start from."""
    if not editor_box.is_built():
        return _ABSENT
    box = editor_box.box(
        "script.py",
        scripts.read(example)[0].code,
        slug="playground",
        buttons={"run": "Run", "share": "Share"},
        label="Your script",
        keys="Run (Ctrl/Cmd+Enter) shows what your script prints, what each launch costs, and a "
        "picture. Share copies a link that holds the code.",
        root="",
    )
    no_script = '<p class="k-editor__no-script">The playground needs JavaScript.</p>'
    return f'<div class="k-play">{no_script}{box}</div>'


def fragment(code: str) -> str:
    """Return what `docs/assets/editor/sharing.js` reads back as this code."""
    return "#code=" + base64.urlsafe_b64encode(zlib.compress(code.encode(), 9)).decode().rstrip("=")


def link(code: str, name: str) -> str:
    """Return a link that opens the code, from a page one folder deep. Nothing without an editor."""
    if not editor_box.is_built():
        return ""
    return (
        f'<a class="k-example__open" href="../playground.md{fragment(code)}" data-search-exclude'
        f' aria-label="Playground: open {escape(name)}">Playground</a>'
    )
