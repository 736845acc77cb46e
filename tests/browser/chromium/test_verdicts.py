"""Every solution, starter, known mistake and sample, judged in Chromium by one warm worker."""

import runpy
from pathlib import Path

import pytest

from triton_katas import catalog, grader, spec
from triton_katas.submission import drills
from triton_katas.submission.starter import starter

PROBLEMS = {problem.slug: problem for problem in catalog.exercises()}
STYLES = runpy.run_path(str(Path(__file__).parents[2] / "grader" / "styles.py"))
SAMPLES = sorted(STYLES["SAMPLES"].glob("*/*.py"))
# What `katas check` learns by compiling, past the front end. The interpreter finds some of it.
NEEDS_THE_COMPILER = {"shared-memory", "grid-limit", "cpu-tensor", "no-allocator"}

START = """async () => {
    const { Grader } = await import("./assets/editor/grader.js");
    const { PICTURE_SECONDS: seconds } = await import("./assets/editor/limits.js");
    const grader = new Grader();
    window.judge = async ([slug, source, drawn, search, drill]) => {
        let output = "";
        const on = { printed: (text) => { output += text; } };
        const verdict = await grader.call("worker.check", { slug, source, search, drill }, { on });
        const args = { slug, source, failing: verdict.failing };
        const picture = drawn && await grader.call("worker.draw", args, { seconds });
        return { ...verdict, output, picture };
    };
}"""

each_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


@pytest.fixture(scope="session")
def judge(chromium, site_url):
    page = chromium.new_page()
    page.goto(site_url)
    page.evaluate(START)
    yield lambda slug, source, picture=False, search=0, drill="": page.evaluate(
        "(job) => judge(job)", [slug, source, picture, search, drill]
    )
    page.close()


def codes(verdict):
    return [finding["code"] for finding in verdict["findings"]]


@each_problem
def test_the_solution_passes_with_no_finding_and_is_drawn(judge, problem):
    """No finding also means that its `run()` was judged, backward pass and all."""
    verdict = judge(problem.slug, problem.solution(), picture=True)
    assert verdict["findings"] == []
    assert (verdict["passed"], verdict["output"]) == (True, "True\n")
    assert "<katas-picture>" in verdict["picture"].get("html", verdict["picture"])


@each_problem
def test_the_starter_fails(judge, problem):
    verdict = judge(problem.slug, starter(problem.solution()))
    assert (verdict["status"], set(codes(verdict))) == (1, {"not-implemented"}), verdict


@pytest.mark.parametrize(
    ("problem", "mistake"),
    [
        pytest.param(problem, mistake, id=f"{slug}-{number}")
        for slug, problem in PROBLEMS.items()
        for number, mistake in enumerate(spec.load(problem.spec_path).mistakes, 1)
    ],
)
def test_the_mistake_is_rejected_for_its_reason(judge, problem, mistake):
    """tests/snippets holds `katas check` to the same code and words."""
    verdict = judge(problem.slug, mistake.apply(problem.solution()))
    if mistake.code in NEEDS_THE_COMPILER and verdict["passed"]:
        pytest.skip("only the compiler finds it")
    assert (verdict["status"], codes(verdict)[:1]) == (1, [mistake.code]), verdict
    assert mistake.says in verdict["findings"][0]["message"]


@pytest.mark.parametrize(
    "drill", [d for d in drills.of(*PROBLEMS.values()) if d.par], ids=lambda drill: drill.name
)
def test_a_wasteful_file_is_right_and_over_par(judge, drill):
    verdict = judge(drill.slug, drill.source(), drill=drill.name)
    assert (verdict["status"], codes(verdict)) == (1, ["over-par"]), verdict
    assert verdict["costs"][0]["table"][0] == ["", "Yours", "Par", "Solution"]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_gets_the_findings_of_katas_check(judge, path):
    problem = PROBLEMS[path.stem.partition("__")[0]]
    search = 3 if f"{path.parent.name}/{path.stem}" in STYLES["BEYOND_ONE_EDIT"] else 15
    local = grader.check_file(path, problem, grader.Settings(600, gpu=False, search=search))
    repaired = any("With that change" in error.message for error in local.errors)
    verdict = judge(local.problem, path.read_text(), search=28 if repaired else 0)
    expected = [finding for finding in local.findings if finding.code not in NEEDS_THE_COMPILER]
    expected = [finding for finding in expected if "ptxas" not in finding.message]
    expected = [finding for finding in expected if "32 bits: program" not in finding.message]
    found = [(f["code"], f["line"], f["severity"]) for f in verdict["findings"]]
    assert found == [(f.code, f.line, f.severity) for f in expected], verdict
    assert verdict["passed"] == all(finding.severity != "error" for finding in expected)
    for theirs, ours in zip(expected, verdict["findings"], strict=True):
        if theirs.severity == "error":  # the browser was given no time for a warning's cause
            assert theirs.message.partition("Likely")[2] == ours["message"].partition("Likely")[2]
    assert "ran out of memory" not in str(verdict["findings"])  # as an edit of the file may
    if local.cost and verdict["passed"]:
        assert verdict["cost"]["yours"]["bytes_read"] == local.cost.yours.to_json()["bytes_read"]


@pytest.mark.parametrize("style", STYLES["RIGHT"].values(), ids=STYLES["RIGHT"])
def test_a_right_file_in_a_learners_style_passes(judge, style):
    verdict = judge(grader.identify(style.source()).slug, style.source())
    assert verdict["passed"], verdict


@pytest.mark.parametrize("style", STYLES["WRONG"].values(), ids=STYLES["WRONG"])
def test_a_wrong_file_in_a_learners_style_fails(judge, style):
    verdict = judge(grader.identify(style.source()).slug, style.source())
    if style.code in NEEDS_THE_COMPILER and verdict["passed"]:
        pytest.skip("only the compiler finds it")
    assert codes(verdict)[:1] == [style.code], verdict


def with_first_in(function, slug, code):
    """Return a solution whose `function` begins with this line, and the line's number."""
    lines = PROBLEMS[slug].solution().splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith(f"def {function}("))
    at = next(i for i in range(start, len(lines)) if lines[i].endswith(":")) + 1
    return "\n".join([*lines[:at], f"    {code}", *lines[at:]]), at + 1


GAPS = {
    "a function": "torch.linalg.svd(torch.eye(2))",
    "a method": "torch.ones(2).cummax(0)",
    "an option": "torch.div(torch.ones(2), 2, rounding_mode='trunc')",
    "a dtype": "torch.ones(2).to(torch.float8_e5m2)",
    "a class": "torch.nn.Linear(2, 2)",
    "a submodule": "from torch.utils.checkpoint import checkpoint; checkpoint(len, ())",
    "a package": "import scipy",
    "a process": "import subprocess; subprocess.run('nvidia-smi')",
    "a thread": "import threading; threading.Thread(target=print).start()",
    "the compiler": "from triton._C.libtriton import ir; ir.context()",
    "one that is caught": "swallow(lambda: torch.fft.fft(torch.ones(2)))",
}
SWALLOW = "\ndef swallow(f):\n    try:\n        f()\n    except:\n        pass\n"


@pytest.mark.parametrize("code", GAPS.values(), ids=GAPS)
def test_what_the_browser_lacks_is_never_the_files_fault(judge, code):
    for function, status, finding in (("vector_add", 2, "cannot-judge"), ("run", 0, "skipped")):
        source, line = with_first_in(function, "vector_add", code)
        verdict = judge("vector_add", source + SWALLOW)
        assert (verdict["status"], codes(verdict)) == (status, [finding]), verdict
        assert verdict["findings"][0]["line"] == line
        assert "not available in the browser" in verdict["findings"][0]["message"]
        assert "press Download" in verdict["findings"][0]["message"]


def test_a_wrong_kernel_fails_though_run_cannot_be_judged(judge):
    source, _ = with_first_in("run", "vector_add", GAPS["a function"])
    mistake = spec.load(PROBLEMS["vector_add"].spec_path).mistakes[0]
    assert codes(judge("vector_add", mistake.apply(source)))[0] == mistake.code


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("torch.emtpy(3)", "no attribute 'emtpy'"),
        ("torch.ones(2).strides", "no attribute 'strides'"),
        ("torch.ones(2) + torch.ones(3)", "must match"),
        ("input()", "waits for input()"),
        ("breakpoint()", "no debugger here"),
        ("import pdb; pdb.set_trace()", "no debugger here"),
        ("raise SystemExit(0)", "sys.exit(0)"),
        ("(f := lambda: f())()", "RecursionError"),
    ],
)
def test_a_slip_that_fails_everywhere_is_the_files_fault(judge, code, says):
    source, line = with_first_in("run", "vector_add", code)
    (finding,) = judge("vector_add", source)["findings"]
    assert (finding["code"], finding["line"]) == ("crash", line)
    assert says in finding["message"]


@pytest.mark.parametrize(
    "code",
    [
        "import torch, triton.language as tl\ntl.store = torch.Tensor.numel = torch.empty = None",
        "import torch\ntorch.set_default_dtype(torch.half); torch.set_grad_enabled(False)",
        "import sys, os\nos.environ.clear(); sys.stdout = None",
        "import os\nos._exit(0)",
        "import sys\nprint('x', end=' '); print('y', end=' ', file=sys.__stdout__); 1 / 0",
        "import sys\nsys.stdout.close()",
    ],
)
def test_one_check_does_not_change_the_next(judge, code):
    assert not judge("swiglu", code)["passed"]
    verdict = judge("swiglu", PROBLEMS["swiglu"].solution())
    assert (verdict["findings"], verdict["output"]) == ([], "True\n")
