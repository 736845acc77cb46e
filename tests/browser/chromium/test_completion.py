"""The editor completes the names of `triton.language`."""

from playwright.sync_api import expect

from .editing import box, opened

CHOSEN = ".cm-tooltip-autocomplete [aria-selected]"


def typed(page, text):
    box(page).fill("")
    page.keyboard.type(text)


def test_a_name_is_completed_with_its_signature(visit):
    page = opened(visit)
    typed(page, "x = tl.ara")
    expect(page.locator(CHOSEN)).to_have_text("arange(start, end)")
    expect(page.locator(".k-signature p")).to_contain_text("interval")
    page.keyboard.press("Tab")
    page.keyboard.type(" + tl.math.rsq")
    expect(page.locator(CHOSEN)).to_have_text("rsqrt(x)")
    page.keyboard.press("Enter")
    expect(page.locator(".cm-line")).to_have_text(["x = tl.arange + tl.math.rsqrt"])
    page.locator(".cm-line").hover(position={"x": 80, "y": 8})
    expect(page.locator(".k-signature > code")).to_have_text("tl.arange(start, end)")


def test_the_list_takes_no_key_that_was_meant_for_the_code(visit):
    page = opened(visit)
    typed(page, "t = tl.float32")
    expect(page.locator(CHOSEN)).to_have_text("float32")
    page.keyboard.press("Enter")
    page.keyboard.type("tl.sum")
    expect(page.locator(CHOSEN)).to_contain_text("sum(input, axis=None")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    page.keyboard.type("# note")
    assert page.locator(".cm-line").all_text_contents() == ["t = tl.float32", "tl.sum  # note"]
