"""One build of the site: a method for each of MkDocs's events, which `hooks` passes on."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from triton_katas import catalog, runner
from triton_katas.errors import KatasError
from triton_katas.evidence import snippet_runs
from triton_katas.evidence.examples import endings
from triton_katas.plumbing.terminal import printable
from triton_katas.site import (
    blocks,
    destination,
    editor_box,
    frame,
    includes,
    links,
    listing,
    maths,
    navigation,
    outputs,
    practice_pages,
    search,
    wheel,
)

REQUIRE_GPU_VARIABLE = "KATAS_REQUIRE_GPU"
ONLY_VARIABLE = "KATAS_ONLY"

_guard = blocks.Guard()
_rendered: dict[str, object] = {}  # what each page was last rendered from


@contextmanager
def _reported() -> Iterator[None]:
    """Have MkDocs print our errors without a traceback, and fail."""
    try:
        yield
    except KatasError as error:
        raise PluginError(printable(str(error))) from None


class Build:
    """Finds the problems beside `mkdocs.yml`, and fills in the navigation and the assets."""

    @_reported()
    def __init__(self, config: MkDocsConfig, serving: bool) -> None:
        self.root = root = Path(config.config_file_path).resolve().parent
        os.environ[catalog.ROOT_VARIABLE] = str(root)  # for executed blocks and child processes
        if not serving:  # only `serve` may keep a snippet's output from one build to the next
            snippet_runs.forget()
            endings.forget()
            _rendered.clear()
        self.listings: dict[str, list[str]] = {}
        self.docs, self.problems = root / "docs", catalog.problems(root)
        self.only = {
            f"{name}.md" if (self.docs / f"{name}.md").is_file() else _page(catalog.find(name))
            for name in os.environ.get(ONLY_VARIABLE, "").replace(",", " ").split()
        }
        self.chosen = [problem for problem in self.problems if self._wants(_page(problem))]
        if os.environ.get(REQUIRE_GPU_VARIABLE, "0") not in ("", "0"):
            if self.only:
                raise KatasError(f"--require-gpu builds the whole site: unset {ONLY_VARIABLE}")
            if not runner.gpu_available():
                raise KatasError("--require-gpu was given, but torch finds no GPU here")
        config.nav = navigation.nav(self.docs, self.problems)
        self.assets = sorted(f"assets/{file.name}" for file in self.docs.glob("assets/*"))
        config.extra_css += [name for name in self.assets if name.endswith(".css")]
        config.extra_javascript += [name for name in self.assets if name.endswith(".js")]
        if self.only:
            config.validation.links.anchors = logging.DEBUG
        _guard.install(config.mdx_configs.get("pymdownx.superfences", {}).get("custom_fences", []))

    @_reported()
    def on_files(self, files: Files, config: MkDocsConfig) -> None:
        """Run the snippets, generate the pages, only then run the examples, and add downloads."""
        downloads: dict[str, str | bytes] = {**editor_box.files(self.problems)}
        made = frame.pages(self.chosen, self.problems)
        self.pages = {_page(problem): made[problem.slug] for problem in self.chosen}
        self._add_drills(files, config)
        written = {path.relative_to(self.docs).as_posix(): path for path in self.docs.rglob("*.md")}
        wanted = {page: path for page, path in written.items() if self._wants(page)}
        self.examples = includes.prepare(wanted, self.root)
        for problem in self.problems:
            for name, text in listing.downloads(problem).items():
                downloads[f"problems/{problem.slug}/{name}"] = text
        if self._wants("getting-started.md"):
            downloads |= wheel.files(self.root)
        downloads |= search.files(self.problems)
        about = (config.site_name, config.site_description or "", config.site_url or "")
        downloads["llms.txt"] = navigation.llms_txt(self.docs, self.problems, *about)
        for path, content in downloads.items():
            files.append(File.generated(config, path, content=content))
        # `--dirty` skips a page whose .md file is older than its HTML, but pages have other
        # inputs. The executed blocks of one that is no problem's may read any file.
        shell = (config.nav, self.assets, _stamps(self.root / "overrides"))
        anything = (_stamps(self.root / "snippets"), _stamps(self.docs))
        for file in files.documentation_pages():
            page = file.src_uri
            inputs = (shell, self.pages.get(page, anything), self.examples.get(page))
            if _rendered.get(page) != inputs:
                Path(file.abs_dest_path).unlink(missing_ok=True)
            _rendered[page] = inputs

    def on_page_markdown(self, markdown: str, page: Page, **_: object) -> str:
        """Put a problem's prose into the frame, and the examples into any page."""
        if "idea" in page.meta:
            page.meta["description"] = page.meta["idea"].replace("`", "").replace('"', "'")
        if not self._wants(path := page.file.src_uri) and path not in self.pages:
            return f"This page was left out of a partial build, by `{ONLY_VARIABLE}`."
        whole = includes.expand(self.pages.get(path, markdown), self.examples.get(path, {}))
        lighter, self.listings[path] = listing.set_aside(whole)
        return lighter

    @_reported()
    def on_page_content(self, html: str, page: Page, files: Files, **_: object) -> str:
        """Fail if an executed block did, then finish its links and render the maths."""
        _guard.check(page.file.src_uri, html)
        return maths.render(page.file.src_uri, links.resolve(html, page, files))

    def on_post_page(self, html: str, page: Page, **_: object) -> str:
        return listing.put_back(html, self.listings.get(page.file.src_uri, []))

    @_reported()
    def on_post_build(self, config: MkDocsConfig) -> None:
        """Fail if a page lacks its snippet's output, and mark the folder as a built site."""
        for problem in self.chosen:
            page = Path(config.site_dir, "problems", problem.slug, "index.html")
            if not page.is_file() or outputs.show(problem.slug) not in page.read_text("utf-8"):
                raise KatasError(
                    f"the snippet {problem.slug} was never run by its page: "
                    f"is markdown-exec among the plugins, and docs/{_page(problem)} not excluded?"
                )
        destination.write_manifest(Path(config.site_dir))

    def _add_drills(self, files: Files, config: MkDocsConfig) -> None:
        """Add a page for each drill. In the navigation, they would lengthen every other page."""
        drills, aside = practice_pages.offered(self.problems), InclusionLevel.NOT_IN_NAV
        self.pages |= practice_pages.pages(self.chosen, drills)
        for path, content in practice_pages.files(drills).items():
            files.append(File.generated(config, path, content=content, inclusion=aside))

    def _wants(self, page: str) -> bool:
        return not self.only or page in self.only


def _page(problem: catalog.Problem) -> str:
    return f"problems/{problem.slug}.md"


def _stamps(folder: Path) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}
