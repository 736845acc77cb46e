"""The editor's section of a problem page, and the files that it loads."""

import functools
import json
import os
import sys
from collections.abc import Mapping, Sequence
from html import escape

from triton_katas.browser import bundle, language_facts, runtime
from triton_katas.catalog import Problem
from triton_katas.errors import KatasError
from triton_katas.grader.verdict import OUTCOMES
from triton_katas.submission.drills import Drill
from triton_katas.submission.starter import starter

EDITOR_VARIABLE = "KATAS_EDITOR"

_FOLDER = "assets/editor"
_ABSENT = (
    "This copy of the site was built without the editor, which "
    "[needs npm once](../reference/browser.md#building-it). Use the starter below."
)
_JUDGED = f' data-judged data-outcomes="{"|".join(OUTCOMES)}"'
_BUTTONS = {"stop": "Stop", "reset": "Reset", "download": "Download", "open": "Open a file"}


def files(problems: Sequence[Problem]) -> dict[str, bytes]:
    """Return what the editor loads, by its path in the site; nothing if it is left out.

    A file's path holds a digest of its content, so that a browser can keep it for good.
    """
    if not (fetched := _fetched()):
        return {}
    language = json.dumps(language_facts.names()).encode()
    contents = fetched | {"python.zip": bundle.bundle(problems), "language.json": language}
    notices = contents.pop("LICENSES.txt") + b"\nTriton\n\n" + bundle.triton_licence()
    urls = {name: f"runtime/{runtime.digest(data)}/{name}" for name, data in contents.items()}
    index = {name: {"url": url, "size": len(contents[name])} for name, url in urls.items()}
    return {
        f"{_FOLDER}/runtime.json": json.dumps(index).encode(),
        f"{_FOLDER}/LICENSES.txt": notices,
        **{f"{_FOLDER}/{url}": contents[name] for name, url in urls.items()},
    }


def is_built() -> bool:
    """Tell whether this build has the editor."""
    return bool(_fetched())


def section(problem: Problem) -> str:
    """Return a problem's editor."""
    if not is_built():
        return _ABSENT
    editor = box(
        f"{problem.slug}.py",
        starter(problem.solution()),
        slug=problem.slug,
        buttons={"check": "Check", "run": "Run"},
        label="Your solution",
        keys="Check judges your file (Ctrl/Cmd+Enter). Run shows what it prints, as written.",
        attributes=_JUDGED,
    )
    return (
        '<p class="k-editor__no-script">The editor needs JavaScript. Use the starter below.</p>\n\n'
        + editor
    )


def of_drill(drill: Drill) -> str:
    """Return a drill's editor. Its draft is apart from the problem's, under the drill's name."""
    return box(
        f"{drill.name}.py",
        drill.source(),
        slug=drill.name,
        buttons={"check": "Check", "run": "Run", "explain": "Explain"},
        label="Your solution",
        keys="Check judges your file (Ctrl/Cmd+Enter), and Explain gives the line and the cause "
        "too. Run shows what it prints, as written.",
        attributes=f'{_JUDGED} data-drill-of="{drill.slug}"',
    )


def box(
    name: str,
    text: str,
    *,
    slug: str,
    buttons: Mapping[str, str],
    label: str,
    keys: str,
    root: str = "../",
    attributes: str = "",
) -> str:
    """Return an editor as a plain text area, which `docs/assets/editor/bench.js` brings to life.

    Its draft is stored under `slug`. `buttons` are labels by action, the main one first, and `keys`
    says what they do. `root` leads from the page's Markdown file to `docs/`.
    """
    code = escape(text).replace("\n", "&#10;")  # on one line, so that Markdown leaves it alone
    controls = "".join(
        f'<button type="button" class="k-button{" k-button--primary" * (number == 0)}"'
        f' data-do="{action}" disabled>{words}</button>'
        for number, (action, words) in enumerate({**buttons, **_BUTTONS}.items())
    )
    return (
        f'<div class="k-editor" data-slug="{slug}" data-search-exclude{attributes}'
        f' data-starter="{runtime.digest(text.encode())}"><div class="k-file">'
        f'<div class="k-file__bar"><span class="k-file__name">{name}</span>'
        '<span class="k-editor__saved"></span></div>'
        f'<div class="k-editor__code"><textarea aria-label="{label}" wrap="off"'
        ' aria-describedby="editor-keys" spellcheck="false" autocapitalize="off"'
        f' autocomplete="off">{code}</textarea></div>'
        f'<div class="k-editor__buttons">{controls}</div></div>'
        '<div class="k-editor__notices" role="alert"></div>'
        '<div class="k-editor__progress" hidden><progress aria-label="Progress"></progress>'
        "<span></span></div>"
        '<section class="k-editor__results" aria-label="Results" tabindex="0">'
        '<p class="k-editor__stale" aria-live="polite"></p>'
        '<div class="k-verdict" role="status"></div>'
        '<div class="k-editor__printed"></div><div class="k-editor__picture"></div>'
        f'<p class="k-editor__keys" id="editor-keys">{keys} Esc, then Tab, leaves the editor. '
        f'Your code <a href="{root}reference/browser.md">runs in this browser</a> and is sent '
        'nowhere.</p><div class="k-editor__earlier"></div></section></div>'
    )


def _fetched() -> dict[str, bytes]:
    return _fetched_once(os.environ.get(EDITOR_VARIABLE, ""), str(runtime.folder()))


@functools.cache
def _fetched_once(setting: str, folder: str) -> dict[str, bytes]:
    if setting not in ("", "off", "required"):
        raise KatasError(f"{EDITOR_VARIABLE} must be `off` or `required`, not {setting!r}")
    if setting == "off":
        return {}
    try:
        bundle.triton_licence()
        return runtime.files()
    except KatasError as error:
        if setting == "required":
            raise KatasError(f"the editor is required, but {error}") from None
        # Not a logged warning, which would fail a strict build.
        print(f"The site is built WITHOUT the editor: {error}", file=sys.stderr, flush=True)
        return {}
