"""What the tests do to an editor, and what they read from it."""

import re

from playwright.sync_api import expect

from triton_katas import catalog

PROBLEM = catalog.find("iota")
SOLUTION = PROBLEM.solution()
PAGE = "problems/iota/"
PATIENCE = 180_000  # milliseconds


def box(page):
    return page.get_by_role("textbox", name="Your solution")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def status(page, start):
    """Wait for the check to end, and return its verdict, which must begin like this."""
    found = page.get_by_role("status")
    expect(found).to_have_text(re.compile("^(?!Checking|Running)."), timeout=PATIENCE)
    expect(found).not_to_contain_text("Looking for the cause", timeout=PATIENCE)
    assert found.inner_text().startswith(start), found.inner_text()
    return found.inner_text()


def check(page, source, start):
    box(page).fill(source)
    press(page, "Check")
    return status(page, start)


def opened(visit, **options):
    page = visit(PAGE, **options)
    page.locator(".k-editor").scroll_into_view_if_needed()
    page.wait_for_selector(".cm-content")
    return page


def printed(page):
    """Return what the file printed, by its title."""
    parts = page.locator(".k-editor__printed figure").all()
    return {p.locator("figcaption").inner_text(): p.locator("pre").inner_text() for p in parts}


def run(page, source, start):
    box(page).fill(source)
    press(page, "Run")
    return status(page, start)
