"""A finding in the terminal gives an address that opens, whatever has been published or built."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown import Markdown

from triton_katas import catalog
from triton_katas.cli import explanations
from triton_katas.errors import Code
from triton_katas.grader import further_reading
from triton_katas.site import wheel

RACES = "guides/debugging/#races"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """The project's pages, with no site built or published."""
    (root := tmp_path / "a checkout").mkdir()
    for folder in ("docs", "snippets"):
        (root / folder).symlink_to(catalog.root() / folder)
    monkeypatch.setenv(catalog.ROOT_VARIABLE, str(root))
    monkeypatch.delenv(wheel.SITE_URL_VARIABLE, raising=False)
    return root


def opened(address):
    """Return the line that a `file://` address leads to."""
    file, line = re.fullmatch(r"file://(\S+)(?: \(line (\d+)\))?", address).groups()
    return Path(unquote(file)).read_text().split("\n")[int(line or 1) - 1]


def test_with_no_site_every_finding_leads_to_its_heading_in_the_source():
    pages = {further_reading.link(code, "") for code in Code}
    pages |= {f"guides/errors/#{anchor}" for anchor in further_reading.ERRORS}
    for see in pages:
        line = opened(explanations.address(see))
        if anchor := see.partition("#")[2]:
            assert f'id="{anchor}"' in Markdown(extensions=["attr_list", "toc"]).convert(line), see
    assert explanations.address("problems/iota/#pitfall-any").endswith("/docs/problems/iota.md")


@pytest.mark.parametrize("site", ["https://example.org/katas", "https://example.org/katas/"])
def test_a_published_site_comes_first(monkeypatch, site):
    monkeypatch.setenv(wheel.SITE_URL_VARIABLE, site)
    assert explanations.address(RACES) == f"https://example.org/katas/{RACES}"


def test_a_built_site_is_used_only_if_it_has_the_section(root):
    (page := root / "site/guides/debugging/index.html").parent.mkdir(parents=True)
    page.write_text("<h1>Debugging</h1> This page was left out of a partial build.")
    assert ".md (line " in explanations.address(RACES)
    assert explanations.address("guides/debugging/").endswith(".md")
    page.write_text('<h1 id="debugging">Debugging</h1><h3 id="races">Races</h3>')
    assert explanations.address(RACES) == f"{page.as_uri()}#races"
    assert explanations.address("guides/debugging/") == page.as_uri()


@pytest.mark.parametrize(
    ("url", "site"),
    [
        (
            "https://example.org/wheel/wheel/triton_katas-1-py3-none-any.whl",
            "https://example.org/wheel",
        ),
        ("https://example.org/releases/triton_katas-1-py3-none-any.whl", None),
        ("https://example.org/katas.git", None),
        ("file:///tmp/wheel/triton_katas-1-py3-none-any.whl", None),
    ],
)
def test_only_the_url_of_a_sites_wheel_names_a_site(tmp_path, url, site):
    (record := tmp_path / "triton_katas-1.dist-info").mkdir()
    assert wheel.home_site(tmp_path) is None
    (record / "direct_url.json").write_text(json.dumps({"url": url}))
    assert wheel.home_site(tmp_path) == site


def test_the_terminal_has_the_address_and_json_the_relative_page(katas):
    out = katas("check", "--problem", "iota", text="def (")[1]
    assert opened(re.search(r"See (.*)", out)[1]).startswith("#")
    (finding,) = json.loads(katas("check", "--json", text="def (")[1])["findings"]
    assert finding["see"] == further_reading.link(Code.SYNTAX_ERROR, "")
