"""The playground: running, sharing, and the guides' links to it."""

import json

from playwright.sync_api import expect

from triton_katas.evidence.examples import scripts
from triton_katas.site.playground import fragment

from .editing import PATIENCE, press, printed, status

PAGE = "playground/"
STORED = "JSON.parse(localStorage.getItem('triton-katas:problem:playground'))"
PLAY_ALL = """async (sources) => {
    const { Grader } = await import("../assets/editor/grader.js");
    const [grader, answers] = [new Grader(), []];
    for (const source of sources) answers.push(await grader.call("worker.play", { source }));
    return answers;
}"""
EVERY_LINK = """async () => {
    const { codeIn } = await import("../../assets/editor/sharing.js");
    const opened = (b) => [...b.querySelectorAll(".k-example__open")].map((a) => codeIn(a.href));
    const boxes = [...document.querySelectorAll(".k-example")];
    return Promise.all(boxes.map(async (b) => [b.dataset.example, await Promise.all(opened(b))]));
}"""


def box(page):
    page.wait_for_selector(".cm-content")
    return page.get_by_role("textbox", name="Your script")


def follow(page, code):
    """Go to a link from within the playground, which then loads anew."""
    with page.expect_event("load"):
        page.evaluate("hash => { location.hash = hash; }", fragment(code))
    return box(page)


def test_it_runs_counts_and_draws_a_script(visit):
    page = visit(PAGE)
    box(page).press("Control+Enter")
    status(page, "Ran to its end.")
    assert printed(page)["What it printed"].startswith("00 00 00 00 01")
    cost = page.locator(".k-verdict__cost")
    expect(cost.locator("caption")).to_contain_text("owner_kernel on line 19, grid (3, 3)")
    expect(cost.get_by_role("row", name="Bytes written")).to_have_text(f"Bytes written{'200' * 2}")
    expect(page.locator("katas-picture")).to_be_visible(timeout=PATIENCE)

    box(page).fill(scripts.read("errors/global_variable")[0].code)
    press(page, "Run")
    assert "Cannot access global variable" in status(page, "Ran here, but a GPU would refuse it")
    box(page).fill(scripts.read("programming_model/blocks")[0].code)
    press(page, "Run")
    assert "prints anything" in status(page, "Ran to its end, with 1 warning")


def test_a_shared_link_holds_the_code_and_no_server_sees_it(visit):
    text = "print('naïve <b>π</b>')  # 100% & more\n"
    page = visit(PAGE, permissions=["clipboard-read", "clipboard-write"])
    box(page).fill(text)
    press(page, "Share")
    link = page.get_by_role("textbox", name="Link to this code").input_value()
    assert page.evaluate("navigator.clipboard.readText()") == link
    address, _, code = link.partition("#")
    assert address == page.url
    box(page).press("x")
    expect(page.get_by_role("textbox", name="Link to this code")).to_have_count(0)

    other = visit(f"{PAGE}#{code}")
    expect(box(other)).to_have_text(text.strip())
    expect(other.get_by_role("alert")).to_contain_text("came in a link")
    assert other.workers == [w for w in other.workers if "search" in w.url]
    expect(other.get_by_role("status", include_hidden=True)).to_be_empty()


def test_a_link_never_replaces_the_draft_and_its_edits_are_kept(visit):
    page = visit(PAGE)
    box(page).fill("mine = 1")
    follow(page, "theirs = 2").press("Control+End")
    page.keyboard.type("34")
    page.reload()
    expect(box(page)).to_have_text("theirs = 234")
    press(page, "Reset")
    expect(box(page)).to_have_text("theirs = 2")
    expect(follow(page, "third = 3")).to_have_text("third = 3")
    entry = page.evaluate(STORED)
    assert entry["text"] == "mine = 1"
    assert [old["text"] for old in entry["earlier"]] == ["theirs = 234"]
    page.get_by_role("link", name="Back to your draft").click()
    expect(box(page)).to_have_text("mine = 1")


def test_a_link_that_cannot_be_opened_says_why(visit):
    cut, huge = fragment("print('a link that was cut')")[:-9], fragment(" " * 2**21)
    for bad, why in ((cut, "cut short"), ("#code=%%", "damaged"), (huge, "over 1 MiB")):
        page = visit(PAGE + bad)
        expect(page.get_by_role("alert")).to_contain_text(why)
        expect(box(page)).to_contain_text("owner_kernel")


def test_every_example_of_the_guides_links_to_its_code_and_its_fix(visit, site):
    page, seen = visit("guides/errors/"), set()
    page.get_by_role("link", name="Playground: open power_of_2.py with the fix").click()
    expect(box(page)).to_contain_text("next_power_of_2")
    for guide in site.glob("guides/*/"):
        page.goto(page.url.split(PAGE)[0].split("guides/")[0] + f"guides/{guide.name}/")
        for name, codes in page.evaluate(EVERY_LINK):
            texts = [run.code for run in sorted(scripts.read(name), key=lambda run: run.fixed)]
            assert codes == list(dict.fromkeys(texts))
            seen.add(name)
    assert seen == set(scripts.names())


def test_what_runs_with_no_gpu_runs_there_or_says_what_the_browser_lacks(visit):
    runs = [run for name in scripts.names() for run in scripts.read(name)]
    fails = {run.code for run in runs if run.error}
    sound = {run.code: run.name for run in runs if not (run.needs_gpu or run.code in fails)}
    answers = dict(zip(sound.values(), visit(PAGE).evaluate(PLAY_ALL, [*sound]), strict=True))
    stopped = {name: answer for name, answer in answers.items() if answer["status"]}
    assert list(stopped) == ["allclose/defaults", "profiling/compiled"], json.dumps(stopped)
    assert "not available in the browser" in stopped["allclose/defaults"]["findings"][0]["message"]
    assert "which a browser lacks" in stopped["profiling/compiled"]["findings"][0]["message"]
