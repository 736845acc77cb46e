"""Serves the built site on loopback, under a sub-path, for the tests in each browser."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from triton_katas import catalog

SITE = catalog.root() / "site"
PREFIX = "/some/where/"
DRILLS = ("iota_bug_1", "matmul_bias_cheaper_1")  # the others' pages differ only in their words


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        if not self.path.startswith(PREFIX):
            return self.send_error(404)
        return super().send_head()

    def translate_path(self, path):
        return super().translate_path(path.removeprefix(PREFIX[:-1]))

    def log_message(self, *_):
        pass


def pytest_generate_tests(metafunc):
    """A test that takes `address` runs once for each page of the site, and two drills'."""
    if "address" in metafunc.fixturenames:
        folders = sorted(page.parent.relative_to(SITE) for page in SITE.rglob("index.html"))
        folders = [f for f in folders if f.parent.name != "practice" or f.name in DRILLS]
        metafunc.parametrize("address", [f"{folder.as_posix()}/" for folder in folders])


@pytest.fixture(scope="session")
def site():
    """The built site's folder."""
    if not (SITE / "index.html").is_file():
        pytest.fail("there is no site/: `nox -s browser` builds it first", pytrace=False)
    return SITE


@pytest.fixture(scope="session")
def site_url(site):
    """The site's address, with its closing slash."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=site)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()
