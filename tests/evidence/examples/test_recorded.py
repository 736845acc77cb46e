"""With no GPU, a page shows the labelled record, or says that it is missing or outdated."""

import json

import pytest

from triton_katas import runner
from triton_katas.errors import KatasError
from triton_katas.evidence.examples import endings, recorded

SCRIPT = "# run: gpu\nfrom twice import twice\nprint(twice(21))  # why\n"
SOLUTION = "snippets/twice/solution.py"


@pytest.fixture
def stored(guide, monkeypatch):
    """The file of a made-up record of `SCRIPT`, seen from a machine with no GPU."""
    monkeypatch.setattr(runner, "gpu_available", lambda: False)
    guide.write("def twice(x): return 2 * x", SOLUTION)
    guide.write(SCRIPT)
    result = endings.Result("Test GPU", "2.0", "3.0", "2001-02-03", "<kept>", "", "gpu")
    file = guide.root / "examples/records/test-gpu.json"
    recorded._write(file, {"demo/it": (guide.runs()[0].fingerprint(), result)})
    return file


def test_a_current_record_is_shown_as_a_record(guide, stored):
    guide.write(SCRIPT.replace("# why", "# another comment"))
    html = guide.html()
    for text in ("Recorded on Test GPU", "torch 2.0, Triton 3.0, 2001-02-03", "&lt;kept&gt;"):
        assert text in html


@pytest.mark.parametrize(
    "edit",
    [
        (SCRIPT.replace("21", "22"),),
        (SCRIPT.replace("gpu", "gpu, fails with: boom"),),
        ("def twice(x): return x + x", SOLUTION),
    ],
    ids=["code", "ending", "solution"],
)
def test_an_outdated_record_is_not_shown(guide, stored, edit):
    guide.write(*edit)
    html = guide.html()
    assert "GPU record outdated" in html
    assert "kept" not in html


def test_an_edit_to_the_fix_outdates_only_the_fixed_run(guide):
    prints = []
    for value in (2, 3):
        guide.write(f"# run: gpu\n# run fixed: gpu\nprint(1)  # wrong\n# fix: print({value})")
        prints.append([run.fingerprint() for run in guide.runs()])
    assert [old == new for old, new in zip(*prints, strict=True)] == [True, False]


def test_a_missing_record_is_said_to_be(guide, stored):
    stored.unlink()
    assert "No GPU record" in guide.html()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not a valid record"),
        ('{"format_version": 1, "runs": {"demo/it": {}}}', "not a valid record"),
        ('{"format_version": 1, "runs": {"demo/it": {"output": null}}}', "`output` cannot be null"),
        ('{"format_version": 2}', "upgrade"),
    ],
)
def test_a_damaged_record_is_named(guide, stored, text, cause):
    stored.write_text(text)
    with pytest.raises(KatasError, match=f"test-gpu.json.*{cause}"):
        guide.html()


def test_recording_needs_a_gpu_and_changes_nothing_without_one(guide, stored):
    before = stored.read_bytes()
    with pytest.raises(KatasError, match="needs a GPU"):
        recorded.record(root=guide.root)
    assert stored.read_bytes() == before


@pytest.mark.gpu
def test_recording_stores_what_is_due_and_drops_what_fails(guide, monkeypatch):
    guide.write("# run: gpu\nimport torch\nprint(torch.ones(3, device='cuda').sum().item())")
    guide.write("# run: gpu-alone\n1 / 0", "examples/demo/broken.py")
    for due in (2, 1):
        lines = []
        assert recorded.record(lines.append, guide.root) == ["demo/broken"]
        assert len(lines) == due
    (file,) = (guide.root / "examples/records").iterdir()
    assert [*json.loads(file.read_text())["runs"]] == ["demo/it"]
    assert "Ran on " in guide.html()
    monkeypatch.setattr(runner, "gpu_available", lambda: False)
    assert "Recorded on " in guide.html()
    assert "<samp>3.0</samp>" in guide.html()


def test_a_build_leaves_a_record_only_example_alone_even_with_a_gpu(guide, monkeypatch):
    monkeypatch.setattr(runner, "gpu_available", lambda: True)
    guide.write("# run: gpu-record\n1 / 0")
    assert "No build runs it" in guide.html()
