"""What Get started says to install, for each kind of build. The browser tests do install it."""

import html
import re
import shlex

import pytest

from triton_katas import catalog
from triton_katas.errors import KatasError
from triton_katas.site import installing, wheel

REPOSITORY = "https://example.org/git/katas"


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The least that passes for a checkout."""
    pytest.importorskip("hatchling", reason="building a wheel needs hatchling")
    (tmp_path / "src/triton_katas").mkdir(parents=True)
    (tmp_path / "pyproject.toml").write_text('[project]\nversion = "7"')
    monkeypatch.setenv(catalog.ROOT_VARIABLE, str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("checkout", "site", "repository", "source"),
    [
        (True, "", "", "./triton_katas-7-py3-none-any.whl"),
        (True, "https://a.example/", REPOSITORY, "https://a.example/wheel/{}"),
        (True, "https://a.example/q&a(1)", "", "https://a.example/q&a(1)/wheel/{}"),
        (False, "https://a.example/", REPOSITORY, f"git+{REPOSITORY}"),
        (False, "https://a.example/", "", "."),
    ],
)
def test_the_line_installs_what_the_site_has(root, monkeypatch, checkout, site, repository, source):
    monkeypatch.setenv(wheel.SITE_URL_VARIABLE, site)
    monkeypatch.setenv(installing.REPO_URL_VARIABLE, repository)
    if not checkout:
        (root / "pyproject.toml").unlink()
    steps = installing.steps("torch==1")
    line = re.search("^pip .*", html.unescape(re.sub("<.*?>", "", steps)), re.MULTILINE)[0]
    name = "triton_katas-7-py3-none-any.whl"
    assert line == shlex.join(["pip", "install", source.format(name), "torch==1"])
    links = {f"../wheel/{name}" * checkout, repository} - {""}
    assert set(re.findall('href="(.*?)"', steps)) == links
    assert ("data-download" in steps) == (checkout and not site)


def test_a_wheel_that_cannot_be_built_fails_the_build(root):
    with pytest.raises(KatasError, match=r"(?s)did not build.*project\.name"):
        wheel.files(root)


def test_the_pins_are_those_that_the_tests_run_on():
    page = (catalog.root() / "docs/getting-started.md").read_text()
    pins = re.search("^PINS = (.*)", (catalog.root() / "noxfile.py").read_text(), re.MULTILINE)[1]
    assert re.search('pins="(.*)"', page)[1].split() == re.findall('"(.*?)"', pins)
