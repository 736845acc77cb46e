"""No draft is ever lost."""

import json

import pytest
from playwright.sync_api import expect

from triton_katas import catalog
from triton_katas.submission.starter import starter

STARTER = starter(catalog.find("iota").solution())
PAGE = "problems/iota/"
KEY = "triton-katas:problem:iota"
# As the first release wrote it. Every later one must read it.
ENTRY = {
    "format": 1,
    "text": "# old",
    "starter": "0123456789abcdef",
    "saved": "2026-12-25T10:00:00.000Z",
    "solved": "2026-12-25T10:00:00.000Z",
    "earlier": [{"text": "# older", "saved": None, "why": "Before Reset"}],
}
EXPORT = {"kind": "triton-katas-progress", "format": 1, "problems": {"iota": ENTRY}}


@pytest.fixture
def visit(visit):
    """Typing would start Python, which takes seconds and which nothing here needs."""

    def without_python(address):
        page = visit(address)
        page.context.route(
            "**/worker.js", lambda route: route.fulfill(content_type="text/javascript")
        )
        return page

    return without_python


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def write(page, text):
    page.locator(".k-editor").scroll_into_view_if_needed()
    page.wait_for_selector(".cm-content")
    page.get_by_role("textbox", name="Your solution").fill(text)
    expect(page.locator(".cm-content")).to_have_text(text[:100])


def downloaded(page, name="Download"):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_text()


def choose(page, name, content):
    with page.expect_file_chooser() as chooser:
        press(page, name)
    chooser.value.set_files({"name": "<i>file", "mimeType": "text/plain", "buffer": content})


def stored(page):
    return page.evaluate("(key) => localStorage.getItem(key)", KEY)


def texts(page):
    entry = json.loads(stored(page))
    return [entry["text"], *(old["text"] for old in entry["earlier"])]


def seeded(visit, value, address=PAGE):
    page = visit(address)
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", [KEY, value])
    page.reload()
    return page


def alert(page):
    return expect(page.get_by_role("alert"))


def test_a_reload_keeps_the_draft_and_reset_can_be_undone(visit):
    page = visit(PAGE)
    assert downloaded(page) == STARTER
    write(page, "# mine é")
    page.reload()
    assert downloaded(page) == "# mine é"
    press(page, "Reset")
    assert downloaded(page) == STARTER
    press(page, "Undo")
    assert downloaded(page) == "# mine é"
    press(page, "Reset")
    page.reload()
    assert downloaded(page) == STARTER
    page.get_by_text("Earlier drafts").click()
    press(page, "Restore")
    assert downloaded(page) == "# mine é"


def test_opening_a_file_keeps_the_draft_and_a_bad_file_changes_nothing(visit):
    page = visit(PAGE)
    write(page, "# mine")
    for content, why in ((b"\xff\xfe#\0", "UTF-8"), (b"", "empty"), (b"#" * 2**21, "larger")):
        choose(page, "Open a file", content)
        alert(page).to_contain_text(why)
    assert texts(page) == ["# mine"]
    choose(page, "Open a file", b"\xef\xbb\xbf# theirs\r\n")
    alert(page).to_contain_text("Opened <i>file")
    assert texts(page) == ["# theirs\n", "# mine"]


def test_two_tabs_keep_both_drafts(visit):
    first = visit(PAGE)
    second = first.context.new_page()
    second.goto(first.url)
    write(first, "# first")
    alert(second).to_contain_text("Another tab")
    write(second, "# second")
    alert(first).to_contain_text("Another tab")
    assert texts(first) == ["# second", "# first"]
    first.reload()
    assert downloaded(first) == "# first"
    press(first, "Load that one")
    assert downloaded(first) == "# second"


@pytest.mark.parametrize("away", [False, True])
def test_a_draft_that_a_later_tab_edits_away_is_kept_for_the_first(visit, away):
    first = visit(PAGE)
    address = first.url
    write(first, "# A")
    if away:
        first.goto(address.removesuffix("iota/"))
    second = first.context.new_page()
    second.goto(address)
    write(second, "# B")
    if away:
        first.goto(address)
    alert(first).to_contain_text("both are kept")
    assert texts(first) == ["# B", "# A"]
    expect(first.locator(".k-editor__saved")).to_have_text("Kept in Earlier drafts")
    first.reload()
    assert (downloaded(first), downloaded(second)) == ("# A", "# B")


def test_undo_outlasts_typing_and_keeps_what_was_typed(visit):
    page = visit(PAGE)
    write(page, "# mine")
    press(page, "Reset")
    page.keyboard.type("# note ")
    press(page, "Undo")
    assert texts(page)[:2] == ["# mine", f"# note {STARTER}"]
    alert(page).to_be_empty()


def test_an_earlier_draft_can_be_read_with_what_is_its_own_marked(visit):
    earlier = [{"text": "# old\n# <i>older</i>", "saved": None, "why": None}]
    page = seeded(visit, before := json.dumps(ENTRY | {"earlier": earlier}))
    page.get_by_text("Earlier drafts").click()
    press(page, "View")
    preview = page.locator(".k-editor__earlier pre")
    assert preview.inner_text() == "# old\n# <i>older</i>\n"
    assert preview.locator("mark").all_inner_texts() == ["# <i>older</i>\n"]
    assert stored(page) == before


def test_a_changed_starter_is_announced_and_the_draft_stays(visit):
    page = seeded(visit, json.dumps(ENTRY))
    alert(page).to_contain_text("The starter has changed")
    assert downloaded(page) == "# old"
    press(page, "Reset")
    alert(page).not_to_contain_text("The starter has changed")
    assert texts(page) == [None, "# old", "# older"]


def test_an_entry_that_cannot_be_read_is_not_thrown_away(visit):
    page = seeded(visit, '{"text": "# cut sh')
    write(page, "# new")
    assert texts(page) == ["# new", '{"text": "# cut sh']
    page = seeded(visit, newer := json.dumps({"format": 2, "code": "# future"}))
    write(page, "# new")
    alert(page).to_contain_text("newer version")
    assert stored(page) == newer


FILL = """() => {
    for (let size = 2 ** 22, count = 0; size >= 1; size /= 2)
        try { for (;;) localStorage.setItem(`filler ${count++}`, "x".repeat(size)); } catch {}
}"""
BLOCK = """() => Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("denied", "SecurityError"); },
}) && null"""


@pytest.mark.parametrize(("spoil", "word"), [(FILL, "full"), (BLOCK, "blocked")])
def test_storage_that_fails_is_reported(visit, spoil, word):
    page = visit(PAGE)
    write(page, "# short")
    page.evaluate(spoil)
    write(page, longer := "# " + "long " * 15 + "text")
    alert(page).to_contain_text(f"not saved: this browser's storage is {word}")
    assert downloaded(page) == longer
    page.once("dialog", lambda dialog: dialog.accept())
    with page.expect_event("dialog"):  # leaving asks first
        page.reload()
    assert downloaded(page) == "# short"


def test_a_reset_that_could_not_be_saved_does_not_cost_the_draft_later(visit):
    page = visit(PAGE)
    write(page, "# mine")
    page.evaluate(FILL)
    press(page, "Reset")
    alert(page).to_contain_text("not saved")
    page.evaluate("localStorage.removeItem('filler 0')")
    write(page, "# next")
    assert texts(page) == ["# next", "# mine"]
    alert(page).not_to_contain_text("not saved")


def test_export_and_import_carry_everything_and_replace_nothing(visit):
    page = seeded(visit, json.dumps(ENTRY), "problems/")
    exported = downloaded(page, "Export")
    assert json.loads(exported) == EXPORT

    page = visit("problems/")
    choose(page, "Import", exported.encode())
    expect(page.locator("[data-slug=iota]")).to_contain_text("Solved")
    assert json.loads(stored(page)) == ENTRY

    page = seeded(visit, json.dumps(ENTRY | {"text": "# here", "solved": None}), "problems/")
    expect(page.locator("[data-slug=iota]")).to_contain_text("Draft")
    choose(page, "Import", exported.encode())
    alert(page).to_contain_text("Earlier drafts")
    assert texts(page) == ["# here", "# old", "# older"]


def test_a_solved_drop_in_is_marked_and_exported_but_is_no_part_of_the_count(visit):
    both = EXPORT | {"problems": {"fast_gemv": ENTRY, "iota": ENTRY}}
    page = visit("problems/")
    choose(page, "Import", json.dumps(both).encode())
    expect(page.locator("[data-slug=fast_gemv]")).to_contain_text("Solved")
    expect(page.locator(".k-progress")).to_contain_text(f"1 of {len(catalog.lessons())} done")
    assert json.loads(downloaded(page, "Export")) == both


def test_a_bad_import_changes_nothing(visit):
    page = seeded(visit, before := json.dumps(ENTRY | {"text": "# here"}), "problems/")
    spoiled = [{"gemv": ENTRY | {"text": 3}}, {"gemv": None}, {"__proto__": ENTRY}]
    files = [EXPORT | {"problems": {"iota": ENTRY} | more} for more in spoiled]
    for content in ("{", "null", "[]", *map(json.dumps, [*files, EXPORT | {"format": 2}])):
        page.reload()
        choose(page, "Import", content.encode())
        alert(page).to_contain_text("Nothing was changed")
        assert stored(page) == before
