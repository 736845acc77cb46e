"""What the picture shows, read back from its HTML."""

import gzip
import json
import re

import pytest

from triton_katas import catalog, cli
from triton_katas.site import picture_box

HEAD = "import torch, triton, triton.language as tl\n"
COPY = f"""{HEAD}
@triton.jit
def copy(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)  # </script><b>
    tl.store(out_ptr + i, x, mask=i < n)

def run(n=10):
    BLOCK = 8
    x = torch.ones(n, device="cuda")
    copy[(triton.cdiv(n, BLOCK),)](x, torch.empty_like(x), n, BLOCK)
"""
FOUR_AXES = f"""{HEAD}
@triton.jit
def fill(x_ptr):
    rows, columns = tl.arange(0, 4)[:, None], tl.arange(0, 2)[None, :]
    tl.atomic_add(x_ptr + tl.program_id(0) * 6 + rows * 2 + columns, 1.0, mask=rows < 3)

for _ in range(9):
    fill[(4,)](torch.zeros(2, 2, 3, 2, device="cuda"))
"""


def launches(html):
    found = re.findall(r'<script type="application/json">(.*?)</script>', html)
    return [
        {each["name"]: each["steps"] for each in json.loads(text)["programs"]} for text in found
    ]


def cells(path):
    boxes = [map(int, box) for box in re.findall(r"M(\d+) (\d+)h(\d+)v(\d+)", path)]
    return {(y + i, x + j) for x, y, w, h in boxes for i in range(h) for j in range(w)}


def box(rows, columns):
    return {(row, column) for row in rows for column in columns}


@pytest.fixture
def trace(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(source, *options):
        (tmp_path / "my kernel.py").write_text(source)
        status = cli.main(["trace", "my kernel.py", *options])
        out = tmp_path / "my kernel.trace.html"
        return status, out.read_text() if out.exists() else None, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("problem", catalog.exercises(), ids=lambda problem: problem.slug)
def test_every_problem_has_a_small_legible_picture_that_spoils_nothing(problem):
    html = picture_box.figure(problem)
    assert len(launches(html)[0]) > 1
    assert "k-flat" not in html, "its cells are too small for their signs"
    assert '<details class="k-pic__source">' in html and "tl." not in html.split("<details")[0]
    assert len(gzip.compress(html.encode())) < 30_000


def test_the_last_tile_of_a_matmul():
    (programs,) = launches(picture_box.figure(catalog.find("matmul")))
    *loop, store = programs["(1, 1)"]
    assert [step["tensor"] for step in loop] == [0, 1] * 3
    assert cells(loop[4]["on"]) == box(range(4, 7), range(8, 10))
    assert cells(loop[4]["on"] + loop[4]["off"]) == box(range(4, 8), range(8, 12))
    assert cells(store["on"]) == box(range(4, 7), range(4, 6))
    lines = catalog.find("matmul").solution().splitlines()
    assert "tl.store" in lines[store["line"] - 1]


def test_a_script_is_drawn_into_one_file(trace):
    status, html, _ = trace(COPY)
    load, _ = launches(html)[0]["1"]
    assert (status, cells(load["on"])) == (0, box([0], [8, 9]))
    assert cells(load["off"]) == box([0], range(10, 16))
    assert "&lt;/script&gt;&lt;b&gt;" in html and not re.search(r'(src|href)="(?!data:)', html)


def test_sizes_and_blocks_can_be_set(trace):
    assert len(launches(trace(COPY, "--set", "n=18", "BLOCK=4")[1])[0]) == 5
    status, _, printed = trace(COPY, "--set", "BLOK=4")
    assert status == 2 and "BLOK" in printed


def test_a_stray_store_is_shown_where_it_happened(trace):
    status, html, printed = trace(COPY.replace("x, mask=i < n)", "x)"))
    store = launches(html)[0]["1"][-1]
    assert (status, cells(store["stray"]), store["line"]) == (1, box([0], range(10, 16)), 7)
    assert "Stopped on line 7" in html and "line 7" in printed


def test_a_race_is_shown_where_it_happened(trace):
    status, html, _ = trace(
        COPY.replace("* BLOCK +", "* 6 +").replace("+ i, x,", "+ i, i % 3 + n,")
    )
    assert (status, cells(launches(html)[0]["1"][-1]["stray"])) == (1, box([0], [6, 7]))


def test_four_axes_become_panels_and_launches_are_capped(trace):
    _, html, printed = trace(FOUR_AXES)
    touched = [cells(steps[0]["on"]) for steps in launches(html)[0].values()]
    assert touched == [box(range(3), [3 * panel, 3 * panel + 1]) for panel in range(4)]
    assert len(launches(html)) == 6 and "first 6 launches" in printed and "[1, 0]" in html


def test_a_solution_is_drawn_at_the_size_of_its_page(trace):
    problem = catalog.find("matmul")
    assert launches(trace(problem.solution())[1]) == launches(picture_box.figure(problem))


def test_only_its_own_files_are_overwritten(trace, tmp_path):
    assert trace(COPY)[0] == trace(COPY)[0] == 0
    (tmp_path / "my kernel.trace.html").write_text("mine")
    assert trace(COPY)[:2] == (2, "mine")
    assert trace(COPY, "--out", "my kernel.py")[0] == 2
    assert (tmp_path / "my kernel.py").read_text() == COPY


@pytest.mark.parametrize(
    ("source", "words"),
    [("def (", "line 1"), (HEAD, "nothing to draw"), ("1 / 0", "line 1: ZeroDivisionError")],
)
def test_a_file_with_nothing_to_draw(trace, source, words):
    status, html, printed = trace(source)
    assert (status, html) == (2, None) and words in printed


def test_empty_tensors(trace):
    status, html, _ = trace(FOUR_AXES.replace("(2, 2, 3, 2,", "(0, 2, 3, 2,"))
    assert status == 1 and launches(html)[0]["0"][0]["stray"]


def test_blocks_that_cannot_shrink_get_a_larger_ragged_size(trace):
    source = COPY.replace("copy", "iota_kernel").replace("BLOCK = 8", "")
    _, html, _ = trace(source.replace("n, BLOCK)", "n, 256)"))
    *_, last = programs = launches(html)[0].values()
    assert len(programs) >= 3 and last[0]["off"]


def test_a_page_opens_on_its_own_kernel():
    html = picture_box.figure(catalog.find("flash_attention_backward"))
    assert re.search(r"checked><span>\d\. flash_attention_backward_kernel", html)
