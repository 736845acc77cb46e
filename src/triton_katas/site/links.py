"""Resolves links to Markdown files that executed blocks print, which MkDocs never sees."""

import logging
import posixpath
import re

from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page

_log = logging.getLogger("mkdocs.plugins.katas")
_LINK = re.compile(r'(<a\s[^>]*?href=")([^":#]+\.md)(?=[#"])')


def resolve(html: str, page: Page, files: Files) -> str:
    """Return a page's HTML with each remaining link to a `.md` file pointing at its page."""

    def link(match: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page.file.src_uri), match[2]))
        if (target := files.get_file_from_path(path)) is not None:
            return match[1] + target.url_relative_to(page.file)
        if f"]({match[2]}" not in (page.markdown or ""):  # else MkDocs has warned of it
            _log.warning("docs/%s: a printed link leads nowhere: %s", page.file.src_uri, match[2])
        return match[0]

    return _LINK.sub(link, html)
