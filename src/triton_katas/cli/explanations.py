"""Turns a finding's page, which is relative to the site's root, into an address that opens."""

import os
import re
from pathlib import Path

from triton_katas import catalog
from triton_katas.records.reach import PACKAGE
from triton_katas.site import wheel

_CODE_OR_HEADING = re.compile(r"^```.*?^```|^#+ +([^\n]+)$", re.DOTALL | re.MULTILINE)


def address(see: str) -> str:
    """Return the page on a published site, else on one built here, else its Markdown source."""
    if site := os.environ.get(wheel.SITE_URL_VARIABLE) or wheel.home_site(PACKAGE.parent):
        return f"{site.rstrip('/')}/{see}"
    page, mark, anchor = see.partition("#")
    built = catalog.root() / "site" / page / "index.html"
    # An old build may lack the section, and a partial one has placeholders, with no heading's id.
    if (f'id="{anchor}"' if anchor else "<h1 id=") in _text(built):
        return built.as_uri() + mark + anchor
    source = catalog.root() / "docs" / f"{page.rstrip('/')}.md"
    line = _line_of(anchor, _text(source))
    return source.as_uri() + (f" (line {line})" if line else "")


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _line_of(anchor: str, markdown: str) -> int | None:
    for match in _CODE_OR_HEADING.finditer(markdown):
        if match[1] and _anchor(match[1]) == anchor:
            return markdown.count("\n", 0, match.start()) + 1
    return None


def _anchor(heading: str) -> str:
    if given := re.search(r"\{ *#([\w-]+)[^{}]*\}$", heading):
        return given[1]
    return "-".join(re.findall(r"\w+", re.sub(r"[^\w\s-]", "", heading.lower())))
