"""What can be told from the built files alone: links, anchors and weight."""

import functools
import gzip
import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from triton_katas import catalog


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.loads = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if "id" in found:
            self.ids.append(found["id"])
        if "src" in found or (tag == "link" and found.get("rel") in ("stylesheet", "icon")):
            self.loads.append(found.get("src") or found["href"])
        elif tag == "a" and "href" in found:
            self.links.append(found["href"])


read = functools.cache(Page)


def leads_somewhere(site, source, link):
    url = urlsplit(link)
    target = (source.parent / unquote(url.path)).resolve() if url.path else source
    target = target / "index.html" if target.is_dir() else target
    if not (target.is_file() and target.is_relative_to(site)):
        return False
    if target == site / "playground/index.html" and url.fragment.startswith("code="):
        return True  # test_playground.py reads each of these
    return not url.fragment or unquote(url.fragment) in read(target).ids


def test_links_and_anchors_lead_somewhere(site, address):
    source = site / address / "index.html"
    page = read(source)
    local = [link for link in page.links if not urlsplit(link).scheme] + page.loads
    assert [link for link in local if not leads_somewhere(site, source, link)] == []
    assert sorted({name for name in page.ids if page.ids.count(name) > 1}) == []


def test_a_problem_page_weighs_under_400_kb_compressed(site):
    search_worker = list(site.glob("assets/javascripts/workers/search*.js"))
    for problem in catalog.problems():
        source = site / "problems" / problem.slug / "index.html"
        files = [source, *search_worker, *(source.parent / link for link in read(source).loads)]
        assert sum(len(gzip.compress(file.read_bytes(), 6)) for file in files) < 400_000, source


def test_llms_txt_leads_to_every_solution(site):
    links = re.findall(r"\]\((.+?)\)", (site / "llms.txt").read_text(encoding="utf-8"))
    assert [link for link in links if not leads_somewhere(site, site / "llms.txt", link)] == []
    assert {f"problems/{problem.slug}/solution.py" for problem in catalog.problems()} <= set(links)
