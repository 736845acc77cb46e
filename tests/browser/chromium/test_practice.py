"""A drill's page: what it withholds, where its draft goes, and how it counts."""

import json

from playwright.sync_api import expect

from triton_katas import catalog
from triton_katas.submission import drills

from .editing import box, check, press, status

EVERY = drills.of(*catalog.problems())
BUG = drills.named("iota_bug_2", EVERY)
# As the first release wrote it.
LESSON = {
    "format": 1,
    "text": "# my lesson",
    "starter": "0123456789abcdef",
    "saved": "2026-12-25T10:00:00.000Z",
    "solved": None,
    "earlier": [],
}


def tally(bugs, cheaper):
    total = {kind: sum(drill.kind == kind for drill in EVERY) for kind in drills.KINDS}
    return (
        f"Lessons: 0 of {len(catalog.lessons())} done in this browser. "
        f"Bugs: {bugs} of {total['bug']} found. Kernels: {cheaper} of {total['cheaper']} made"
    )


def test_a_bug_is_hunted_explained_and_counted_beside_the_lessons_draft(visit, site_url):
    page = visit(f"practice/{BUG.name}/")
    page.evaluate("(e) => localStorage['triton-katas:problem:iota'] = JSON.stringify(e)", LESSON)
    expect(page.get_by_text("the last program stores all")).to_be_hidden()
    page.wait_for_selector(".cm-content")
    # The page knows its drill, with or without the file's mark.
    said = check(page, BUG.source().replace("# Drill:", "#"), "Failed")
    assert "Smallest failing case: n=1." in said and "Explain gives them" in said
    assert "mask" not in said
    assert page.locator(".k-verdict [data-line], .cm-lintRange, .k-editor__picture *").count() == 0
    press(page, "Explain")
    assert "mask" in status(page, "Failed")
    expect(page.locator(".k-verdict [data-line]")).to_be_visible()
    expect(page.locator(".k-editor__picture")).to_contain_text("The failing case")
    check(page, BUG.fixed(), "Passed")

    page.goto(f"{site_url}practice/")
    expect(page.locator(f"[data-slug={BUG.name}]")).to_contain_text("Solved")
    expect(page.locator(".k-progress")).to_contain_text(tally(1, 0))
    with page.expect_download() as download:
        press(page, "Export")
    exported = json.loads(download.value.path().read_text())
    assert (exported["format"], exported["problems"]["iota"]) == (1, LESSON)
    assert exported["problems"][BUG.name]["text"] == BUG.fixed()
    page.goto(f"{site_url}problems/iota/")
    expect(box(page)).to_contain_text("# my lesson")


def test_imported_drills_count_on_the_index_of_problems(visit):
    solved = LESSON | {"solved": LESSON["saved"]}
    problems = {"iota": LESSON, "iota_bug_1": solved, "transpose_cheaper_1": solved}
    file = json.dumps({"kind": "triton-katas-progress", "format": 1, "problems": problems})
    page = visit("problems/")
    with page.expect_file_chooser() as chooser:
        press(page, "Import")
    chooser.value.set_files({"name": "p.json", "mimeType": "text/plain", "buffer": file.encode()})
    expect(page.locator(".k-progress")).to_contain_text(tally(1, 1))
    expect(page.locator("[data-slug=iota]")).to_contain_text("Draft")


def test_with_no_script_the_answer_is_folded_and_the_file_can_be_downloaded(visit):
    page = visit(f"practice/{BUG.name}/", java_script_enabled=False)
    assert page.get_by_text("As it stands, its own test, run(), returned True").is_visible()
    assert not page.locator(".k-diff").is_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="download the file").last.click()
    assert download.value.path().read_text() == BUG.source()
