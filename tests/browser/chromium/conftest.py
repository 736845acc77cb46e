"""Opens the built site in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# The first draws pages alike, and opens no window around them, which would take as long again.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def chromium():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.fail(f"none of {', '.join(BROWSERS)} is on PATH", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium, site_url):
    """Open an address of the site in a new profile; keywords go to `new_context`.

    The test fails if a page logs an error, misses a file, or asks for anything outside the site.
    """
    contexts, faults = [], []

    def on_request(request):
        if not request.url.startswith((site_url, "data:", "blob:")):
            faults.append(f"a request left the site: {request.url}")

    def on_console(message):
        if message.type == "error":
            faults.append(f"{message.text} at {message.location.get('url')}")

    def open_page(address, **options):
        context = chromium.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)
        contexts.append(context)
        context.set_default_timeout(60_000)
        context.on("request", on_request)
        context.on("console", on_console)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        page = context.new_page()
        page.goto(site_url + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
