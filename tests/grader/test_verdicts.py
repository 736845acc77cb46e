"""Files as people write them, each with the verdict that it must get."""

import runpy
from importlib import metadata
from pathlib import Path

import pytest

from triton_katas import catalog, grader, runner
from triton_katas.grader.findings import Unchecked

STYLES = runpy.run_path(str(Path(__file__).with_name("styles.py")))
SAMPLES, MATMUL = STYLES["SAMPLES"], STYLES["MATMUL"]
HAS_BLOCK_POINTERS = tuple(map(int, metadata.version("triton").split(".")[:2])) < (3, 9)
BEYOND_THE_STATEMENT = "The problem does not ask for this"  # true of any terse launcher
PATIENCE = 60  # seconds for a repair that exists: a slow machine must not change a finding

# The finding that each sample must get: its code, words on its line, and words in its message.
FINDINGS = {
    "right/matmul__autotuned": ("tf32", "tl.dot", "ieee"),
    "tricky/gemv__block_pointers": ("block-pointers", "make_block_ptr", "3.9"),
    "tricky/gemv__no_other": ("masked-undefined", "tl.load", "undefined"),
    "tricky/matmul__python_and": ("python-and", " and ", "`&`"),
    "slow/flash_attention__no_causal_skip": ("wasteful", "for ", "`tl.dot`"),
    "slow/transpose__one_row_per_program": ("wasteful", "tl.store", "sector"),
    "wrong/adamw__autotuned_in_place": ("autotune-atomics", "# fault", "restore_value"),
    "wrong/adamw__constexpr_step_size": ("constraint", "", "step_size"),
    "wrong/adamw__reset_to_zero": ("autotune-atomics", "# fault", "restore_value"),
    "wrong/batched_matmul__tf32": ("constraint", "tl.dot", "TF32"),
    "wrong/flash_attention__no_rescale": ("wrong-values", "acc = acc +", "is not rescaled"),
    "wrong/fused_gelu__tanh_overflows": ("wrong-values", "# fault", "inf / inf"),
    "wrong/global_sum__always_atomic": ("constraint", "atomic_add", "atomic"),
    "wrong/grouped_gemm__host_reads_offs": ("constraint", "_kernel[", "tolist"),
    "wrong/histogram__trusts_the_range": ("undefined", "# fault", "bins"),
    "wrong/layer_norm__one_pass_variance": ("wrong-values", "mu * mu", "cancels nearly all"),
    "wrong/layer_norm__spare_lanes": ("wrong-values", "# fault", "spare lanes"),
    "wrong/matmul_grouped__block_m_for_block_n": ("race", "n = pn", "* BLOCK_N`"),
    "wrong/matmul_grouped__no_grouping": ("constraint", "", "group"),
    "wrong/matmul_split_k__idle_split_returns": ("wrong-values", "return", "no kernel has written"),
    "wrong/online_softmax__three_passes": ("constraint", "tl.load", "read"),
    "wrong/paged_decode__zero_times_nan": ("wrong-values", "# fault", "The NaN is loaded"),
    "wrong/transpose__contiguous_copy": ("constraint", "contiguous", "cop"),
    "wrong/vector_add__assembler_refuses": ("compile-error", "# fault", "evict_first"),
    "wrong/gemv__autotuned_atomic": ("autotune-atomics", "atomic_add", "reset_to_zero"),
    "wrong/gemv__fixed_block": ("wrong-values", "tl.store", "BLOCK_K is fixed at 256"),
    "wrong/iota__floor_grid": ("unwritten-output", "n // 256", "floor-divided grid"),
    "wrong/iota__never_launched": ("no-launch", "def run", "never launches"),
    "wrong/iota__no_tail_mask": ("out-of-bounds", "tl.store", "missing tail mask"),
    "wrong/iota__plain_global": ("compile-error", "* BLOCK", "global variable BLOCK"),
    "wrong/matmul__ignores_strides": ("out-of-bounds", "* K", "`a_row`, which the kernel never"),
    "wrong/matmul__no_k_mask": ("out-of-bounds", "a = tl.load", "Nothing stops `ks`"),
    "wrong/matmul__shared_memory": ("shared-memory", "[grid]", "shared memory"),
    "wrong/matmul__tf32_tight_tolerance": ("tf32-tolerance", "tl.dot", "atol=0.001"),
    "wrong/matmul__torch_vs_torch": ("vacuous-check", "allclose", "spoiled"),
    "wrong/matmul_bias__added_by_torch": (
        "torch-does-the-work",
        "[grid]",
        "never reads `bias_ptr`",
    ),
    "wrong/matmul_bias__wrong_axis": ("wrong-values", "bias[:, None]", "wrong axis"),
    "wrong/matmul_relu__inside_k_loop": ("wrong-values", "tl.maximum", "inside the K loop"),
}


@pytest.mark.gpu_if_any
@pytest.mark.parametrize(
    "name", sorted(f"{p.parent.name}/{p.stem}" for p in SAMPLES.glob("*/*.py"))
)
def test_a_sample_gets_its_verdict(name):
    """Where there is a GPU, the right ones run on it too."""
    path, slug = SAMPLES / f"{name}.py", name.partition("/")[2].partition("__")[0]
    problem = catalog.find(slug) if "own_name" in name else None
    search = 3 if name in STYLES["BEYOND_ONE_EDIT"] else PATIENCE
    verdict = grader.check_file(path, problem, grader.Settings(timeout=600, search=search))
    wrong = name.startswith("wrong/") or ("block_pointers" in name and not HAS_BLOCK_POINTERS)
    assert (verdict.problem, verdict.status) == (slug, wrong), verdict
    assert (verdict.ran_on != "CPU interpreter") == (runner.gpu_available() and not wrong)
    findings = [each for each in verdict.findings if BEYOND_THE_STATEMENT not in each.message]
    if name not in FINDINGS:
        assert not findings
        return
    code, on_line, says = FINDINGS[name]
    finding = findings[-1 if name.startswith("slow/") else 0]
    assert finding.code == code
    assert on_line in path.read_text().splitlines()[finding.line - 1]
    assert says in finding.message


def judged(style, search=3):
    settings = grader.Settings(600, "sm_90", gpu=False, run_first=False, search=search)
    return grader.check_source(style.source(), settings=settings)


@pytest.mark.parametrize("style", STYLES["RIGHT"].values(), ids=STYLES["RIGHT"])
def test_a_right_file_passes(style):
    verdict = judged(style)
    assert verdict.passed, verdict
    assert {finding.code for finding in verdict.findings} == set(style.warns)


@pytest.mark.parametrize("style", STYLES["WRONG"].values(), ids=STYLES["WRONG"])
def test_a_wrong_file_is_rejected_and_no_cause_is_made_up(style):
    verdict = judged(style, PATIENCE if style.cause and style.one_edit else 3)
    assert [error.code for error in verdict.errors][:1] == [style.code], verdict
    error = verdict.errors[0]
    assert error.line is not None
    assert style.cause in error.message if style.cause else "Likely cause" not in error.message


def test_an_unconfirmed_warning_does_not_crowd_an_error():
    verdict = judged(STYLES["Style"]("transpose", {", other=0.0": "", "] * M": "] * N"}))
    assert [finding.code for finding in verdict.findings] == ["out-of-bounds"]


def test_an_overflow_is_traced_to_its_index():
    """Here the index is loaded, and widening the program's id would not help."""
    style = STYLES["Style"]("paged_decode", {"page.to(tl.int64)": "page"})
    (warning,) = judged(style, PATIENCE).findings
    line = style.source().partition("page = tl.load")[0].count("\n") + 1
    assert warning.line == line
    assert "The access is on line" in warning.message and "an offset overflows" in warning.message


def test_the_verdict_comes_before_the_search_for_its_cause():
    heard = []

    class Listener(grader.Progress):
        failed = doing = staticmethod(heard.append)

    verdict = grader.check_file(SAMPLES / "wrong/iota__floor_grid.py", progress=Listener())
    early, search = heard[-2:]
    assert (early.code, search) == ("unwritten-output", "while looking for the cause")
    assert "Likely cause" not in early.message
    assert verdict.errors[0].message.startswith(early.message)


def test_a_known_mistake_is_recognised_in_a_file_of_another_style():
    (error,) = judged(STYLES["Style"]("wrong/layer_norm__one_pass_variance", {}), 20).errors
    assert error.see == "problems/layer_norm/#pitfall-the-variance-in-one-pass"


def test_with_no_cause_the_inputs_of_the_element_are_shown():
    edits = {"xc * rs": "tl.cos(xc) * tl.sin(rs)"}
    (error,) = judged(STYLES["Style"]("wrong/layer_norm__one_pass_variance", edits), 1).errors
    assert f"Line {error.line} is only where it was written" in error.message
    assert "input[0, 0] = " in error.message and "weight[0] = " in error.message


@pytest.mark.parametrize(
    ("slug", "edits", "load", "reduction"),
    [
        (
            "layer_norm",
            {"tl.where(mask, x - mean, 0.0)": "x - mean", "+ eps)": "+ eps + tl.cos(mean) * eps)"},
            "x = tl.load",
            "tl.sum(centred",
        ),
        (
            "softmax",
            {'other=float("-inf")': "other=tl.sin(0.5 * N)", "(shifted)": "(shifted * 1.01)"},
            "x = tl.load",
            "tl.sum(",
        ),
        (
            MATMUL,
            {"other=0.0": "other=tl.sin(0.5 * K)", "acc += tl.dot(": "acc += 1.5 * tl.dot("},
            "a = tl.load",
            "tl.dot(",
        ),
    ],
)
def test_spare_lanes_are_followed_past_a_second_bug(slug, edits, load, reduction):
    style = STYLES["Style"](slug, edits)
    lines = [style.source().partition(text)[0].count("\n") + 1 for text in (load, reduction)]
    (error,) = judged(style, 1).errors
    assert error.line == lines[1]
    assert f"the mask of the load on line {lines[0]} leaves out" in error.message


@pytest.mark.parametrize("slug", ["layer_norm", "softmax", "flash_attention"])
def test_lanes_that_are_blanked_are_not_blamed(slug):
    edits = {"tl.sum(": "1.25 * 1.5 * tl.sum("}
    (error,) = judged(STYLES["Style"](slug, edits), 0).errors
    assert error.code == "wrong-values"
    assert "leaves out" not in error.message and "cancels" not in error.message


@pytest.mark.parametrize(
    ("slug", "on_line"),
    [("vector_add", "pid * BLOCK"), ("rms_norm", "* N")],
)
def test_an_overflow_that_only_a_huge_case_shows_is_a_warning(slug, on_line):
    style = STYLES["Style"](slug, {".to(tl.int64)": ""})
    verdict = judged(style, 0)
    (warning,) = verdict.findings
    assert verdict.passed and warning.code == "out-of-bounds"
    assert "overflows 32 bits" in warning.message
    assert on_line in style.source().splitlines()[warning.line - 1]


def test_a_harmless_nan_is_not_blamed():
    """The rows past M are all -inf, so the line above makes NaNs first."""
    edits = {"tl.exp(shifted)": "tl.exp(tl.sqrt(shifted - 3.5 * M))"}
    style = STYLES["Style"]("softmax", edits)
    line = style.source().partition("tl.sqrt")[0].count("\n") + 1
    assert f"is born on line {line}, of " in judged(style).errors[0].message


def test_a_trial_does_not_replace_the_files_custom_operator():
    verdict = judged(STYLES["Style"]("right/softmax__custom_op", {}))
    assert verdict.passed
    assert all(finding.line for finding in verdict.findings), verdict


def test_a_limit_is_never_tried_as_a_size():
    """`a.new_empty(MAX_M)` is one token away, and would fill the memory."""
    (error,) = judged(STYLES["Style"]("gemv", {"program_id(0)": "program_id(7)"}), 15).errors
    assert (error.code, error.line) == ("compile-error", 17)


def tiles_with_no_time():
    from triton_katas.grader import jobs, rehearsals
    from triton_katas.submission.file import Submission

    rehearsals._LIGHT_SECONDS = -1
    problem = catalog.find("matmul")
    source = (SAMPLES / "right/matmul__autotuned.py").read_text()
    return jobs.interpret(Submission(source, "<tuned>"), problem, grader.Settings(timeout=600))


def test_tiles_that_there_was_no_time_for_are_listed():
    events = []
    child = runner.Child("interpreter", limits=runner.PATIENT, on_event=events.append)
    assert [finding.code for finding in child.call(tiles_with_no_time)] == ["tf32"]
    assert any(isinstance(event, Unchecked) and "tiles" in event.sentence for event in events)
