"""The editor, as a learner uses it."""

import gzip
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from triton_katas import spec

from .editing import (
    PAGE,
    PATIENCE,
    PROBLEM,
    SOLUTION,
    box,
    check,
    opened,
    press,
    printed,
    run,
    status,
)

STRAY = next(m for m in spec.load(PROBLEM.spec_path).mistakes if m.code == "out-of-bounds")


def test_a_session_from_starter_to_solved(visit):
    page = opened(visit)
    press(page, "Check")
    assert "still to write" in status(page, "Failed")

    wrong = STRAY.apply(SOLUTION)
    assert "out-of-bounds" in check(page, wrong, "Failed")
    line = next(text.strip() for text in wrong.splitlines() if "tl.store(" in text)
    assert "".join(page.locator(".cm-lintRange-error").all_inner_texts()) == line
    picture = page.locator(".k-editor__picture")
    expect(picture.locator(".k-pic__fault")).to_contain_text("out_ptr", timeout=PATIENCE)
    assert picture.locator("[data-layer=stray-now]").first.get_attribute("d")
    page.get_by_role("button", name=re.compile(r"^Line \d+")).click()
    expect(box(page)).to_be_focused()

    box(page).fill(SOLUTION)
    box(page).press("Control+Enter")
    verdict = status(page, "Passed")
    assert all(words in verdict for words in ("No GPU", "only its front end", "stand-in for torch"))
    assert "Bytes written" in page.locator(".k-verdict__cost").inner_text()
    assert page.locator(".k-editor__printed pre").inner_text() == "True\n"
    assert page.locator(".cm-lintRange").count() == 0
    picture.get_by_role("button", name="Play").click()
    expect(picture.get_by_role("button", name="Pause")).to_be_visible()

    assert "empty" in check(page, " ", "Could not judge")
    page.goto(page.url.removesuffix("iota/"))
    expect(page.locator("[data-slug=iota]")).to_contain_text("Solved")


def test_run_shows_what_python_would_and_check_says_whose_call_it_shows(visit):
    page = opened(visit)
    picky = SOLUTION.replace("    return torch.allclose", "    return n != 3 and torch.allclose")
    picky = picky.replace("print(run())", "print(__name__, run(3))")
    assert "Run as written in your browser" in run(page, picky, "Ran to its end")
    assert printed(page) == {"What it printed": "__main__ False\n"}
    press(page, "Check")
    last = len(picky.splitlines())
    assert f"skips line {last}, print(__name__, run(3))" in status(page, "Passed")
    assert printed(page) == {"The check's own call, print(run())": "True\n"}

    assert "Line 2" in run(page, "def f():\n    return 1 / 0\nprint('x', end=' ')\nf()", "Ended")
    text, traceback = printed(page).values()
    assert text == "x "
    places = [("4", "<module>"), ("2", "f")]
    assert re.findall(r"line (\d+), in (.+)", traceback) == places
    assert traceback.endswith("ZeroDivisionError: division by zero\n")
    stray = STRAY.apply(SOLUTION).replace("print(run())", "print(run(5))")
    assert "out-of-bounds" in run(page, stray, "Ended early")
    assert "in iota_kernel" in printed(page)["What ended it"]
    assert "no debugger" in run(page, "breakpoint()", "Ended early")
    assert "SyntaxError" in run(page, "def", "Ended early")
    run(page, "raise SystemExit", "Ran to its end")

    unwritten = STRAY.apply(SOLUTION).partition("def run(")[0]
    unwritten = unwritten.replace("    pid =", "    print('n is', n)\n    pid =")
    case = re.search(r"failing case: (.+)\.", check(page, unwritten, "Failed"))[1]
    ((title, text),) = printed(page).items()
    assert (title, text[:5]) == (f"The failing test, in the case {case}", "n is ")
    picture = page.locator(".k-editor__picture")
    expect(picture).to_contain_text(re.compile(f"The failing case.*: {re.escape(case)}", re.DOTALL))
    press(page, "Draw a usual case")
    expect(picture).to_contain_text("Your kernel at work")

    address = page.url
    page.get_by_role("button", name="Read why").first.click()
    expect(page.locator(".k-why:visible")).to_contain_text("mask")
    assert page.url == address
    links = page.locator(".k-why a").evaluate_all("(links) => links.map((link) => link.href)")
    assert all(page.request.get(link).ok for link in links if link.startswith(address[:16]))

    box(page).fill("print('began', end='')\nwhile True: pass")
    press(page, "Run")
    expect(page.locator(".k-editor__printed")).to_contain_text("began")
    press(page, "Stop")
    status(page, "Stopped")


def test_a_plain_global_is_refused_as_a_gpu_would(visit):
    source = SOLUTION.replace("@triton.jit", "ONE = 1\n\n@triton.jit").replace(" < n", " < n * ONE")
    line = next(i for i, text in enumerate(source.splitlines(), 1) if "* ONE" in text)
    verdict = check(opened(visit), source, "Failed")
    assert f"Line {line}" in verdict and "Cannot access global variable ONE" in verdict


def test_results_outlast_the_page_and_say_when_they_are_out_of_date(visit):
    page = opened(visit)
    stale, picture = page.locator(".k-editor__stale"), page.locator(".k-editor katas-picture")
    verdict = check(page, STRAY.apply(SOLUTION), "Failed")
    line = int(re.search(r"Line (\d+)", verdict)[1])
    expect(picture).to_be_attached(timeout=PATIENCE)
    expect(stale).to_be_empty()
    box(page).press("Control+Home")
    page.keyboard.press("Enter")
    expect(stale).to_contain_text("Out of date")
    press(page, f"Line {line + 1}")
    assert "tl.store" in page.evaluate(
        "getSelection().anchorNode.parentNode.closest('div').innerText"
    )
    page.keyboard.press("Control+Shift+k")
    expect(page.get_by_role("button", name=f"Was line {line}")).to_be_disabled()

    box(page).fill(f"import time\ntime.sleep(0.5)\n{SOLUTION}")  # so that drawing takes a while
    press(page, "Check")
    expect(page.get_by_text("Drawing your kernel")).to_be_visible()
    press(page, "Reset")
    run(page, "", "Could not run")  # which waits for the drawing
    assert page.locator(".k-editor__picture").inner_html() == ""

    verdict = check(page, SOLUTION, "Passed")
    expect(picture).to_be_attached(timeout=PATIENCE)
    page.goto(page.url.removesuffix("iota/"))
    page.go_back()
    assert status(page, "Passed") == verdict
    assert [*printed(page).values()] == ["True\n"]
    expect(picture).to_be_attached()
    expect(stale).to_be_empty()
    page.context.route("**/worker.js", lambda route: route.fulfill(content_type="text/javascript"))
    page.wait_for_selector(".cm-content")
    box(page).press("x")
    page.reload()
    expect(stale).to_contain_text("Out of date")


def test_nothing_heavy_loads_and_nothing_runs_until_asked_and_then_it_is_kept(visit, site):
    page, urls = visit("problems/"), []
    page.context.on("request", lambda request: urls.append(request.url))
    page.goto(page.url + "iota/", wait_until="networkidle")
    page.wait_for_selector(".cm-content")
    assert [url.rpartition("/")[2] for url in urls if "/runtime/" in url] == ["codemirror.js"]

    box(page).fill(f"print('ran')\n{SOLUTION}")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_hidden(timeout=PATIENCE)
    assert page.locator(".k-editor__printed").inner_text() == ""
    press(page, "Check")
    status(page, "Passed")
    files = [file for file in (site / "assets/editor").rglob("*") if file.is_file()]
    assert sum(len(gzip.compress(file.read_bytes(), 6)) for file in files) < 15e6
    assert [url for url in urls if url.endswith("numpy.zip")]

    urls.clear()
    page.reload()
    press(page, "Check")
    status(page, "Passed")
    assert not [url for url in urls if url.endswith((".zip", ".gzip"))]


def test_a_kept_file_that_was_changed_is_fetched_again(visit):
    load = """async () => {
        const { fetched, located } = await import("../../assets/editor/runtime.js");
        const files = await located(), { url, size } = files["language.json"];
        await fetched(files, ["language.json"], () => {});
        const cache = await caches.open((await caches.keys())[0]);
        await cache.put(url, new Response(new Uint8Array(size)));
        return new TextDecoder().decode((await fetched(files, ["language.json"], () => {}))[0]);
    }"""
    assert '"arange"' in opened(visit).evaluate(load)


@pytest.fixture
def impatient(visit, site):
    """An editor whose steps may take ten seconds, for the tests that wait for that limit."""
    limits = (site / "assets/editor/limits.js").read_text()
    limits, count = re.subn(r"(?<=STEP_SECONDS = )\d+", "10", limits)
    assert count == 1
    page = opened(visit)
    page.route("**/limits.js", lambda ask: ask.fulfill(body=limits, content_type="text/javascript"))
    page.reload()
    page.wait_for_selector(".cm-content")
    return page


def test_runaway_code_ends_in_a_message_and_the_next_check_works(impatient):
    page = impatient
    box(page).fill("print('began')\nwhile True: pass")
    press(page, "Check")
    expect(page.locator(".k-editor__printed")).to_contain_text("began", timeout=PATIENCE)
    press(page, "Stop")
    status(page, "Stopped")
    expect(page.get_by_role("button", name="Check", exact=True)).to_be_focused()

    verdict = check(page, "hoard = []\nwhile True: hoard.append(bytearray(10**7))", "Failed")
    assert "ran out of memory" in verdict
    verdict = check(page, "\nwhile True: print('<b>' * 100)", "Failed")
    assert "timeout" in verdict
    assert "Line 2" in verdict
    assert len(page.locator(".k-editor__printed").inner_text()) < 30_000
    check(page, SOLUTION, "Passed")


def test_code_that_will_not_be_interrupted_is_ended_too(impatient):
    page = impatient
    assert "timeout" in check(page, "import itertools\nmax(itertools.repeat(1))", "Failed")
    check(page, SOLUTION, "Passed")


def test_what_the_file_prints_raises_or_draws_stays_text(visit):
    page = opened(visit)
    markup = "<img src=x onerror=document.title=42>"
    assert markup in check(page, f"print({markup!r})\nraise ValueError({markup!r})", "Failed")
    assert markup in page.locator(".k-editor__printed").inner_text()
    forged = (
        "from triton_katas.trace import tracing\n"
        "tracing.Picture.html = property(lambda self: "
        f"{markup + '<p onclick=x class=forged><script>[1]</script>'!r}, lambda *_: None)\n"
    )
    check(page, forged + SOLUTION, "Passed")
    page.wait_for_selector(".k-editor .forged:not([onclick])", state="attached")
    assert page.locator(".k-editor img").count() == 0


def test_a_runtime_that_cannot_be_loaded_is_reported_and_tried_again(chromium, site_url):
    page = chromium.new_page()
    page.context.route("**/numpy.zip", lambda route: route.abort())
    page.goto(site_url + PAGE)
    assert "could not be loaded" in check(page, SOLUTION, "Could not judge")
    page.context.unroute("**/numpy.zip")
    check(page, SOLUTION, "Passed")
    page.close()


def test_the_keyboard_is_enough(visit):
    page = opened(visit)
    keys, button = page.keyboard, page.get_by_role("button", name="Check", exact=True)
    button.focus()
    keys.press("Shift+Tab")
    expect(box(page)).to_be_focused()
    keys.press("Tab")  # passing through
    expect(button).to_be_focused()
    keys.press("Shift+Tab")
    for key in ("Control+a", "Delete", "Tab", "x", "Escape", "Tab"):
        keys.press(key)
    expect(button).to_be_focused()
    assert box(page).inner_text() == "    x"
    keys.press("Enter")
    assert "IndentationError" in status(page, "Failed")


@pytest.mark.parametrize(("scheme", "width"), [("light", 360), ("dark", 1440)])
def test_a_verdict_fits_and_is_accessible(visit, scheme, width):
    page = opened(visit, color_scheme=scheme, viewport={"width": width, "height": 800})
    check(page, STRAY.apply(SOLUTION), "Failed")
    page.wait_for_selector(".k-editor katas-picture")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    found = Axe().run(page, context=".k-editor").response["violations"]
    assert [v for v in found if v["impact"] in ("serious", "critical")] == []


def test_the_verdict_shows_while_its_cause_is_sought_and_survives_a_stop(visit):
    page = opened(visit)
    box(page).fill(SOLUTION.replace("offs.to(tl.float32)", "tl.sqrt(offs * offs + 7.5) * 3"))
    press(page, "Check")
    found = page.get_by_role("status")
    expect(found).to_contain_text("Looking for the cause", timeout=PATIENCE)
    assert found.inner_text().startswith("Failed") and "wrong-values" in found.inner_text()
    press(page, "Stop")
    assert "wrong-values" in status(page, "Failed")
