"""Discovers the pages, for the site's navigation and for `llms.txt`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mkdocs.utils import meta

from triton_katas.catalog import Problem
from triton_katas.site import course, listing

_LAST = 1000  # the order of a page that gives none


@dataclass(frozen=True, order=True)
class Page:
    """A page that is no problem. Its front matter may give `order`, `title` and `description`."""

    order: float
    path: str
    title: str
    description: str


def discover(docs: Path, folder: str) -> list[Page]:
    """Return the pages in one folder of `docs`, in order."""
    found = []
    for file in (docs / folder).glob("*.md"):
        text, front = meta.get_data(file.read_text(encoding="utf-8-sig"))
        heading = re.search(r"^# +(.+)$", text, re.MULTILINE)
        title = front.get("title") or (heading[1].replace("`", "") if heading else file.stem)
        path = file.relative_to(docs).as_posix()
        found.append(Page(front.get("order", _LAST), path, title, front.get("description", "")))
    return sorted(found)


def nav(docs: Path, problems: list[Problem]) -> list[Any]:
    """Return the value of MkDocs's `nav` setting."""
    tracks = [
        {track: [{problem.title: f"problems/{problem.slug}.md"} for problem in members]}
        for track, members in course.tracks(problems).items()
    ]
    top = [{page.title: page.path} for page in discover(docs, ".")]
    folders = [
        {folder.capitalize(): [{page.title: page.path} for page in pages]}
        for folder in ("guides", "reference")
        if (pages := discover(docs, folder))
    ]
    # Home and Get started, which are first in order, stand before the problems.
    course_entry = {"Problems": [{"All problems": "problems/index.md"}, *tracks]}
    drop_ins = [{each.title: f"problems/{each.slug}.md"} for each in problems if each.is_drop_in]
    shelf = [{"Drop-ins": [{"All drop-ins": "drop-ins/index.md"}, *drop_ins]}] if drop_ins else []
    practice = [{page.title: page.path} for page in discover(docs, "practice")]
    return [*top[:2], course_entry, *practice, *shelf, *folders[:1], *top[2:], *folders[1:]]


def llms_txt(docs: Path, problems: list[Problem], name: str, summary: str, base: str) -> str:
    """Return the site's map for language models. `base` is its address, or empty, for links."""
    lines = [f"# {name}", "", f"> {summary}"]
    for heading, members in course.shelves(problems).items():
        lines += ["", f"## {heading}", ""]
        for problem in members:
            url = f"{base}problems/{problem.slug}/"
            files = zip(("solution", "starter"), listing.downloads(problem), strict=False)
            links = ", ".join(f"[{word}]({url}{file})" for word, file in files)
            replaces = f" It replaces `{problem.replaces}`." * problem.is_drop_in
            lines.append(f"- [{problem.title}]({url}): {problem.idea}{replaces} ({links})")
    for folder in (".", "practice", "guides", "reference"):
        lines += ["", f"## {'Overview' if folder == '.' else folder.capitalize()}", ""]
        for page in discover(docs, folder):
            url = base + re.sub(r"(/?index)?\.md$", "/", page.path).lstrip("/")
            note = f": {page.description}" if page.description else ""
            lines.append(f"- [{page.title}]({url or './'}){note}")
    return "\n".join(lines) + "\n"
