"""The real guides: their examples, their anchors, and the claims that no example shows."""

import re
import runpy

import markdown
import numpy as np
import pytest

from triton_katas import catalog
from triton_katas.errors import Code
from triton_katas.evidence.examples import endings, scripts
from triton_katas.grader import further_reading
from triton_katas.site import includes
from triton_katas.spec import tolerances

ROOT = catalog.root()
INDEX = (ROOT / "docs/guides/errors.md").read_text()
ENTRIES = dict(re.findall(r"^### [^\n]*\{ #([\w-]+) \}\n(.*?)(?=^##|\Z)", INDEX, re.S | re.M))

KERNEL = """# run: compiler, fails with: {message}
import torch, triton, triton.language as tl

@triton.jit
def kernel(ptr, n):
    offs = tl.arange(0, 4)
    {line}

kernel[(1,)](torch.zeros(16, device="cuda"), 5)
"""


def failing_run(anchor):
    (line,) = includes.included("guides/errors.md", ENTRIES[anchor])
    return scripts.read(line[1])[0]


def test_every_example_is_well_formed_and_on_a_page():
    lines = [
        x for file in ROOT.glob("docs/**/*.md") for x in includes.included(file, file.read_text())
    ]
    assert sorted({line[1] for line in lines}) == scripts.names()
    assert all(scripts.read(name) for name in scripts.names())


def test_every_link_of_a_finding_leads_to_a_heading():
    links = [further_reading.link("crash", text[0]) for text in further_reading.ERRORS.values()]
    for link in {*links, *(further_reading.link(code, "") for code in Code)}:
        page, _, anchor = link.rpartition("/")
        text = (ROOT / "docs" / f"{page}.md").read_text()
        html = markdown.markdown(text, extensions=["attr_list", "toc"])
        assert not anchor or f'id="{anchor[1:]}"' in html, link


def test_the_table_and_the_index_have_the_same_entries():
    assert set(ENTRIES) == set(further_reading.ERRORS)
    assert len(ENTRIES) >= 15


@pytest.mark.parametrize(
    "anchor",
    [pytest.param(x, marks=[pytest.mark.gpu] * failing_run(x).needs_gpu) for x in ENTRIES],
)
def test_the_real_message_leads_to_its_own_entry(anchor):
    run = failing_run(anchor)
    if not run.error:
        pytest.skip("this Triton accepts the example")
    error = endings.run_one(run, gpu=run.needs_gpu).error
    assert further_reading.link("crash", error) == f"guides/errors/#{anchor}"


def as_the_grader_words_it(path):
    from triton_katas import interpreter

    interpreter.pretend_cuda()
    try:
        with interpreter.watch() as watch:
            runpy.run_path(path)
    except Exception as error:
        return "crash", str(error)
    return watch.notices[0].code, watch.notices[0].message


@pytest.mark.parametrize(
    "anchor", ["grid-not-a-tuple", "missing-argument", "cpu-tensor", "not-defined", "power-of-2"]
)
def test_our_own_wording_leads_to_the_same_entry(in_child, anchor):
    finding = in_child(as_the_grader_words_it, str(failing_run(anchor).example.path))
    assert further_reading.link(*finding) == f"guides/errors/#{anchor}"


@pytest.mark.parametrize(
    ("anchor", "message", "line"),
    [
        ("power-of-2", "Shape element 0 must be a power of 2", "tl.zeros((6,), tl.int32)"),
        ("not-constexpr", "must have type `constexpr[int]`", "tl.zeros((n,), tl.int32)"),
        ("pointer-not-a-block", "Mask argument cannot be block", "tl.load(ptr, mask=offs < n)"),
        ("tensor-index", "__setitem__ is not supported in triton", "offs[0] = 1"),
    ],
)
def test_the_other_wordings_that_an_entry_quotes_are_real(guide, anchor, message, line):
    guide.write(KERNEL.format(message=message, line=line))
    error = endings.run_one(guide.runs()[0], gpu=False).error
    assert message in ENTRIES[anchor]
    assert further_reading.link("compile-error", error) == f"guides/errors/#{anchor}"


def taught_tolerance(path, dtype):
    import torch

    a, b = (torch.randn(shape).to(getattr(torch, dtype)) for shape in [(5, 70), (70, 3)])
    allowed = runpy.run_path(path)["allowed_error"](a, b)
    return a.double().numpy(), b.double().numpy(), allowed.numpy()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_guide_teaches_the_tolerance_that_the_grader_uses(in_child, dtype):
    a, b, taught = in_child(taught_tolerance, str(ROOT / "examples/allclose/tolerance.py"), dtype)
    expect = tolerances.Expect(a @ b, tolerances.sum_slack(np.abs(a) @ np.abs(b), 70))
    np.testing.assert_allclose(taught, expect.bound(dtype), rtol=1e-12)
