"""A problem's page as a place to work: panes, tabs and anchors, on a screen and on paper."""

import pytest
from playwright.sync_api import expect

from .editing import PAGE, SOLUTION, box, check

PANELS = ".k-panel:visible"


@pytest.mark.parametrize(("width", "height"), [(1440, 900), (1280, 720)])
def test_statement_editor_and_verdict_are_in_view_together(visit, width, height):
    page = visit(PAGE, viewport={"width": width, "height": height})
    page.wait_for_selector(".cm-content")
    for part in ("#statement", ".k-ran samp", ".k-editor__buttons", ".k-editor__results"):
        expect(page.locator(part)).to_be_in_viewport()
    reading, bench = (page.locator(part).bounding_box() for part in (".k-reading", ".k-bench"))
    assert reading["x"] + reading["width"] <= bench["x"]
    expect(page.locator("#starter-code")).to_be_hidden()

    page.locator(PANELS).evaluate("panel => { panel.scrollTop = 9999; }")
    assert page.locator(".k-bench").bounding_box() == bench
    check(page, SOLUTION, "Passed")
    expect(page.locator(".k-verdict__head")).to_be_in_viewport()
    expect(box(page)).to_be_in_viewport()
    assert page.evaluate("scrollY") == 0


def test_the_solution_is_one_click_away_and_the_keyboard_walks_the_tabs(visit):
    page = visit("problems/matmul/")
    page.get_by_role("tab", name="Solution").click()
    expect(page.get_by_role("button", name="Copy solution.py")).to_be_in_viewport()
    page.keyboard.press("ArrowRight")
    page.reload()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Pitfalls")
    expect(page.locator(PANELS)).to_have_id("tab-pitfalls")


@pytest.mark.parametrize("width", [1440, 390])
def test_an_anchor_opens_the_tab_that_holds_it(visit, width):
    page = visit("problems/matmul/#pitfalls", viewport={"width": width, "height": 844})
    expect(page.locator("#pitfalls")).to_be_in_viewport()
    anchors = page.eval_on_selector_all(".k-panel h2[id]", "all => all.map((h) => h.id)")
    assert {"statement", "hints", "solution", "walkthrough", "speed"} <= set(anchors)
    for anchor in anchors:
        page.evaluate("hash => { location.hash = hash; }", anchor)
        expect(page.locator(f"#{anchor}")).to_be_in_viewport()


def test_paper_and_a_browser_without_scripts_get_every_tab(visit):
    plain, paper = visit(PAGE, java_script_enabled=False), visit(PAGE)
    paper.emulate_media(media="print")
    tabs = plain.locator(".k-tabs__list a").count()
    for page in (plain, paper):
        assert page.locator(PANELS).count() == tabs > 3
        expect(page.locator("#starter-code")).to_be_visible()
        expect(page.locator(".k-editor")).to_be_hidden()


def test_the_divider_moves_by_keyboard_and_is_remembered(visit):
    page = visit(PAGE)
    before = page.locator(".k-reading").bounding_box()["width"]
    page.get_by_role("separator", name="Width of the reading side").press("ArrowRight")
    page.reload()
    assert page.locator(".k-reading").bounding_box()["width"] == pytest.approx(before + 72, abs=1)
