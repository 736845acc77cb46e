"""The site as a reader meets it. `visit` also fails a test on any console error."""

import os
import re
import subprocess
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from triton_katas import catalog, runner
from triton_katas.evidence.examples import scripts
from triton_katas.site import course
from triton_katas.submission.starter import starter

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
UNFOLD = """async () => {
    document.querySelectorAll("details").forEach((fold) => { fold.open = true; });
    await document.fonts.ready;
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
}"""
# The middle 70% of a label's box is ink.
COLLIDING_LABELS = """() => [...document.querySelectorAll(".k-pic__ticks")].flatMap((ticks) => {
    const boxes = [...ticks.children].map((label) => label.getBoundingClientRect());
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.3 * a.height;
    return boxes.filter((a, i) => boxes.slice(0, i).some((b) => meet(a, b)));
})"""
# Contrast is the slow rule, and problem pages share their colours: it runs on one of each kind.
EACH_KIND = ["", "problems/", "problems/matmul/", "guides/errors/", "speed/", "reference/package/"]
EACH_KIND += ["drop-ins/", "problems/fast_glu/", "playground/", "practice/iota_bug_1/"]


def serious_violations(page, **rules):
    options = {"resultTypes": ["violations"], "rules": rules}
    return [
        (violation["id"], [node["html"][:160] for node in violation["nodes"][:3]])
        for violation in Axe().run(page, options=options).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


def test_a_page_fits_a_phone_and_is_accessible(visit, address):
    page = visit(address, **PHONE)
    page.evaluate(UNFOLD)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(COLLIDING_LABELS) == []
    assert serious_violations(page, **{"color-contrast": {"enabled": False}}) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("kind", EACH_KIND)
def test_each_kind_of_page_is_accessible_on_a_desktop(visit, kind, scheme):
    page = visit(kind, color_scheme=scheme)
    page.evaluate(UNFOLD)
    assert serious_violations(page) == []


def test_the_index_lists_the_problems_and_filters_by_difficulty(visit):
    page = visit("problems/", java_script_enabled=False)
    for level in ("all", *catalog.DIFFICULTIES):
        page.get_by_label(level.capitalize(), exact=True).check()
        chosen = [
            problem for problem in catalog.exercises() if level in ("all", problem.difficulty)
        ]
        shown = page.locator(".k-index a:visible").all_inner_texts()
        assert shown == [problem.title for problem in chosen]
        assert page.locator("article h2:visible").count() == len(course.shelves(chosen))


def test_the_colour_switch_is_remembered(visit):
    page = visit("problems/")
    page.get_by_title("Switch to dark mode").click()
    page.reload()
    assert page.locator("body").get_attribute("data-md-color-scheme") == "slate"


def test_copy_gives_an_example_without_its_marks(visit):
    page = visit("guides/errors/", permissions=["clipboard-read", "clipboard-write"])
    page.locator('[data-example="errors/power_of_2"]').get_by_title("Copy to clipboard").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.strip() == scripts.read("errors/power_of_2")[0].code.strip()


def test_the_answer_is_folded_and_the_output_is_not(visit):
    page = visit("problems/gemv/", java_script_enabled=False)
    assert page.locator("#starter-code").is_visible()
    assert not page.locator("#solution-code").is_visible()
    assert not page.locator("#note-1").is_visible()
    assert page.locator(".k-output samp").inner_text() == "True"
    assert page.locator(".k-record").first.is_visible()


def test_copy_and_download_give_exactly_the_file_and_it_runs(visit, tmp_path):
    solution = catalog.find("matmul").solution()
    page = visit("problems/matmul/", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("tab", name="Solution").click()
    page.get_by_role("button", name="Note 1", exact=True).click()  # an open note is not copied
    assert page.locator(".k-popup").inner_text().strip()
    page.get_by_role("button", name="Copy solution.py").click()
    (tmp_path / "solution.py").write_text(page.evaluate("navigator.clipboard.readText()"))
    assert (tmp_path / "solution.py").read_text() == solution
    page = visit("problems/matmul/", java_script_enabled=False)  # where the starter is a listing
    page.get_by_text("Show the solution").click()
    for name, text in (("matmul.py", starter(solution)), ("solution.py", solution)):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Download {name}").click()
        assert download.value.suggested_filename == name
        assert download.value.path().read_text() == text
    mode = {"TRITON_INTERPRET": "0" if runner.gpu_available() else "1"}
    command = [sys.executable, "solution.py"]
    assert subprocess.check_output(command, cwd=tmp_path, env=os.environ | mode) == b"True\n"


@pytest.mark.parametrize("slug", ["fast_glu", "fast_gemv"])  # the second has a starter of its name
def test_a_drop_in_opens_with_copy_and_download_of_exactly_its_file(visit, slug):
    solution, label = catalog.find(slug).solution(), f"the drop-in {slug}.py"
    page = visit(f"problems/{slug}/", permissions=["clipboard-read", "clipboard-write"], **PHONE)
    copy = page.get_by_role("button", name=f"Copy {label}")
    expect(copy).to_be_in_viewport()
    expect(page.locator(".k-take code")).to_have_text(f"katas add {slug}")
    copy.click()
    assert page.evaluate("navigator.clipboard.readText()") == solution
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download {label}").click()
    assert download.value.suggested_filename == f"{slug}.py"
    assert download.value.path().read_text() == solution


def test_a_lessons_copy_button_says_what_it_lacks_and_leads_to_its_drop_in(visit):
    page = visit("problems/gemv/")
    page.get_by_role("tab", name="Solution").click()
    copy = page.get_by_role("button", name="Copy solution.py")
    expect(copy).to_have_accessible_description(re.compile("Gradients: None"))
    page.locator("#solution-caveat").get_by_role("link", name="fast_gemv").click()
    page.wait_for_url("**/problems/fast_gemv/")
