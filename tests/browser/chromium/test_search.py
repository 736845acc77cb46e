"""A problem's name, or a pasted error, gives its page first."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from triton_katas import catalog

TOP_RESULT = ".md-search-result__item:first-child > a:last-of-type"
MESSAGES = """entries => entries.map(error => {
    let heading = error.closest(".k-example");
    while (heading.tagName != "H3") heading = heading.previousElementSibling;
    return [heading.id, error.textContent];
})"""
# Asks a worker as the theme does. Returns the place of each query's best result.
BEST = """async (queries) => {
    const { base, search } = JSON.parse(document.getElementById("__config").textContent);
    const worker = new Worker(search);
    const ask = (message) => new Promise((answer) => {
        worker.onmessage = ({ data }) => answer(data.data);
        worker.postMessage(message);
    });
    const index = await (await fetch(`${base}/search/search_index.json`)).json();
    await ask({ type: 0, data: { ...index, options: { suggest: false } } });
    const best = [];
    for (const data of queries) best.push((await ask({ type: 2, data })).items[0]?.[0].location);
    return best;
}"""


def missed(page, wanted):
    """`wanted` has pairs of a place and a query. Return those that lead elsewhere."""
    best = page.evaluate(BEST, [query for _, query in wanted])
    pairs = zip(wanted, best, strict=True)
    return [(place, got, query[-300:]) for (place, query), got in pairs if got != place]


def test_a_paste_leads_to_its_entry(visit):
    page = visit("", permissions=["clipboard-read", "clipboard-write"])
    message = "CompilationError: at 9:4:\n    x[0] = 1\n    ^\nNameError('offsets is not defined')"
    page.evaluate("text => navigator.clipboard.writeText(text)", message)
    page.get_by_role("textbox", name="Search").press("ControlOrMeta+v")
    page.locator(TOP_RESULT).click()
    page.wait_for_url("**/guides/errors/*#not-defined")


def test_typing_a_name_leads_to_its_problem(visit):
    page = visit("guides/errors/")
    page.get_by_role("textbox", name="Search").press_sequentially("gemv")
    page.locator(f'{TOP_RESULT}[href*="problems/gemv/"]').click()
    page.wait_for_url("**/problems/gemv/**")


def test_part_of_a_title_finds_its_problem(visit):
    page = visit("")
    page.get_by_role("textbox", name="Search").press_sequentially("matrix-vector")
    top = page.locator(".md-search-result__item:nth-child(-n+3)")
    top.locator('> a[href*="problems/gemv/"]').first.click()
    page.wait_for_url("**/problems/gemv/**")


def test_each_slug_title_and_usual_name_gives_its_page_first(visit):
    names = [(p.slug, name) for p in catalog.problems() for name in (p.slug, p.title)]
    names += [("int8_matmul", "quantization"), ("grouped_gemm", "MoE"), ("flash_attention", "GQA")]
    names += [("matmul_split_k", "splitk"), ("paged_decode", "kv cache"), ("rms_norm", "RMSNorm")]
    names += [("cross_entropy", "CrossEntropyLoss"), ("flash_attention", "flash attention")]
    assert missed(visit(""), [(f"problems/{slug}/", name) for slug, name in names]) == []


def test_the_index_holds_no_starter_solution_or_hint(site):
    docs = json.loads((site / "search/search_index.json").read_text())["docs"]
    texts = {doc["location"]: doc["text"] for doc in docs if doc["location"][:9] == "problems/"}
    assert "problems/matmul/#statement" in texts
    assert [place for place, text in texts.items() if "import triton" in text] == []
    assert [place for place, text in texts.items() if place.endswith("#hints") and text] == []


def test_each_message_of_the_index_finds_its_entry(visit):
    page = visit("guides/errors/")
    messages = page.eval_on_selector_all(".k-example__error", MESSAGES)
    assert len(dict(messages)) >= 45
    # Our memory check's own message has one entry, whichever example it stops.
    messages = [("out-of-bounds" if "MemoryFault" in t else a, t) for a, t in messages]
    messages += [(anchor, text.rpartition("^\n")[2]) for anchor, text in messages if "^\n" in text]
    assert missed(page, [(f"guides/errors/#{anchor}", text) for anchor, text in messages]) == []


@pytest.mark.parametrize("interpret", ["0", "1"], ids=["compiled", "interpreted"])
def test_a_whole_traceback_from_another_kernel_finds_its_entry(visit, tmp_path, interpret):
    command = [sys.executable, Path(__file__).with_name("tracebacks.py"), tmp_path]
    found = json.loads(
        subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": interpret})
    )
    assert len(found) >= 20  # the interpreter lets a few of the faults through
    wanted = [(f"guides/errors/#{anchor}", text.replace("\n", " ")) for anchor, text in found]
    assert missed(visit(""), wanted) == []
