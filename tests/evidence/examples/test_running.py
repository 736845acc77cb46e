"""An example shows what it really printed, and any ending but the declared one is refused."""

import sys
import time
from pathlib import Path

import pytest

from triton_katas import runner
from triton_katas.errors import KatasError
from triton_katas.evidence.examples import endings, scripts
from triton_katas.site import includes

KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def fill(out_ptr):
    tl.store(out_ptr + tl.arange(0, {lanes}), 7)

out = torch.zeros(4, device="cuda")
fill[(1,)](out)
print("sum", out.sum().item())
"""


def test_output_is_shown_as_text_with_where_it_ran(guide):
    guide.write("# run: cpu\nprint('<b>', 6 * 7, '\\x1b[2J')")
    html = guide.html()
    assert "<samp>&lt;b&gt; 42 \\x1b[2J</samp>" in html
    assert "Ran with no GPU" in html
    assert "# run" not in html


@pytest.mark.gpu_if_any
def test_anywhere_means_the_gpu_if_there_is_one(guide):
    guide.write("# run: anywhere" + KERNEL.format(lanes=4))
    html = guide.html()
    assert "<samp>sum 28.0</samp>" in html
    assert ("Interpreter with our checks" in html) != runner.gpu_available()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("# run: cpu\nraise ValueError('no luck')", "must succeed, but it raised:\nValueError: no"),
        ("# run: cpu, fails with: boom\nprint('boom')", "must fail with 'boom', but it succeeded"),
        ("# run: cpu, fails with: boom\n1 / 0", "ZeroDivisionError"),
        ("# run: cpu\nprint(1); raise SystemExit(0)", r"sys.exit\(0\)"),
        ("# run: cpu, fails with: crashed\nimport ctypes; ctypes.string_at(0)", "crashed"),
        ("# run: cpu\nwhile True: print('more')", "printed more than"),
        ("# run: cpu\npass", "printed nothing"),
        ("# run: compiler\nprint(1)", "no kernel was compiled"),
        ("# run: checked" + KERNEL.format(lanes=8), "it.py, line 5: MemoryFault"),
        ("# run: cpu\n# run fixed: cpu\nprint(1)\n# fix: 1 / 0", r"demo/it \(fixed\) failed"),
    ],
    ids=lambda value: "script" if value.startswith("#") else value[:20],
)
def test_an_undeclared_ending_is_refused(guide, script, cause):
    guide.write(script)
    with pytest.raises(KatasError, match=cause) as refusal:
        guide.html()
    assert "demo/it" in str(refusal.value)


@pytest.mark.parametrize(("bound", "runs"), [("3.6", 1), ("3.10", 2)])
def test_a_run_can_be_for_older_tritons_only(guide, bound, runs):
    guide.write(f"# run: cpu\n# run: checked, fails with: boom (before Triton {bound})\nprint(1)")
    assert [run.error for run in guide.runs()] == ["", "boom"][:runs]


def test_a_picture_is_drawn_from_the_script_and_must_not_fault(guide):
    guide.write("# run: picture" + KERNEL.format(lanes=4))
    picture = guide.html().partition("</div>\n\n")[2]
    assert "k-pic__launch" in picture
    assert "sum 28" not in picture
    guide.write("# run: picture" + KERNEL.format(lanes=8))
    with pytest.raises(KatasError, match="line 5"):
        guide.html()


def test_a_hang_is_refused(guide, monkeypatch):
    monkeypatch.setattr(endings, "LIMITS", runner.Limits(seconds=0.2))
    guide.write("# run: cpu\nimport time; time.sleep(600)")
    with pytest.raises(KatasError, match="still running"):
        guide.html()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("print(1)", "must start with"),
        ("# run: cpu\nprint(1)\n# run: gpu", "must start with"),
        ("# run: moon\nprint(1)", "PLACE is one of"),
        ("# run: cpu fails\nprint(1)", "cannot read"),
        ("# run: gpu\n# run: gpu-alone\nprint(1)", "twice"),
        ("# run: cpu\nprint(", "not valid Python"),
        ("# run: cpu\nprint(1)  # wrong\n# fix: print(2)", "need each other"),
        ("# run: cpu\n# run fixed: cpu\nprint(1)", "need each other"),
    ],
)
def test_a_malformed_example_is_refused(guide, script, cause):
    guide.write(script)
    with pytest.raises(KatasError, match=cause):
        guide.runs()


@pytest.mark.parametrize(
    "line",
    [
        "{{ example demo/absent }}",
        "{{ example ../it }}",
        "{{example demo/it}}",
        "{{ example demo/it open }}",
        "  {{ example demo/it }}",
        "See {{ example demo/it }}",
    ],
)
def test_a_malformed_line_is_refused(guide, line):
    guide.write("# run: cpu\nprint(1)")
    guide.page.write_text(f"Text.\n\n{line}\n")
    with pytest.raises(KatasError, match=r"docs/page\.md|no examples/demo/absent\.py"):
        guide.html()


def test_a_page_can_quote_the_line(guide):
    text = "Write `{{ example a/b }}`:\n\n```text\n{{ example a/b }}\n```\n"
    guide.page.write_text(text)
    assert guide.html() == text


def test_the_fix_replaces_the_wrong_lines_and_is_run(guide):
    guide.write("""
        # run: cpu, fails with: by zero
        # run fixed: cpu
        for n in [0]:
            print(6 // n)  # wrong
            # fix: print(6 // (n + 2))
    """)
    assert guide.runs()[1].code == "for n in [0]:\n    print(6 // (n + 2))\n"
    broken, fixed = guide.html().split("The fix")
    assert "ZeroDivisionError" in broken
    assert "<samp>3</samp>" in fixed


def test_a_solution_is_imported_by_its_slug(guide):
    guide.write("def twice(x): return 2 * x", "snippets/twice/solution.py")
    guide.write("# run: cpu\nfrom twice import twice\nprint(twice(21))")
    assert "<samp>42</samp>" in guide.html()
    assert "katas add twice" in guide.html()


def test_no_folder_of_this_machine_is_shown(guide):
    guide.write("""
        # run: cpu, fails with: OSError
        import os, torch, triton_katas
        print(__file__, torch.__file__, triton_katas.__file__, os.__file__)
        print("3 GB/s, a / b, https://example.org/a/b")
        raise OSError(f"at '{__file__}'")
    """)
    html = guide.html()
    assert "<samp>it.py torch/__init__.py triton_katas/__init__.py os.py\n" in html
    assert "3 GB/s, a / b, https://example.org/a/b</samp>" in html
    assert "at &#x27;it.py&#x27;" in html
    assert sys.prefix not in html


def test_only_compilations_outlive_a_build(guide, monkeypatch):
    guide.write("# run: checked\n# run: compiler" + KERNEL.format(lanes=4))
    places, call = [], runner.Child.call
    monkeypatch.setattr(runner.Child, "call", lambda *args: places.append(args[-1]) or call(*args))
    assert guide.html() == guide.html()
    assert sorted(places) == ["checked", "checked", "compiler"]
    includes.prepare({"page.md": guide.page}, guide.root)  # as `serve` does after an edit elsewhere
    assert len(places) == 3
    guide.write("# run: compiler" + KERNEL.format(lanes=3))
    with pytest.raises(KatasError, match="power of 2"):
        guide.html()


def test_timings_run_with_nothing_beside_them(monkeypatch):
    places = ["gpu-alone", "gpu", "anywhere", "gpu-alone", "gpu"]
    examples = [scripts.Example(f"demo/{number}", Path(), ()) for number in range(len(places))]
    events = []

    def note(run, gpu):
        events.append((run.place, "began"))
        time.sleep(0.05)  # long enough for another thread to begin, if there is one
        events.append((run.place, "ended"))

    monkeypatch.setattr(endings, "run_one", note)
    runs = [scripts.Run(*pair, False, "") for pair in zip(examples, places, strict=True)]
    list(endings.run_all(runs, gpu=True))
    assert events[6:] == [("gpu-alone", "began"), ("gpu-alone", "ended")] * 2
