"""What a right file costs: exact counts, each kind of waste, and silence about good files."""

import itertools
import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from triton_katas import catalog, cli, grader, interpreter, spec
from triton_katas.grader import jobs
from triton_katas.grader.cost import sizings
from triton_katas.submission.file import Submission

SAMPLES = Path(__file__).with_name("samples")
HEAD = "import torch\nimport triton\nimport triton.language as tl\n"
ADD = """
@triton.jit
def vector_add_kernel(a, b, c, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(a + i, i < n, 0.0)
    tl.store(c + i, x + tl.load(b + i, i < n, 0.0), i < n)

def vector_add(input, other):
    out, n = torch.empty_like(input), input.numel()
    vector_add_kernel[(triton.cdiv(n, 1024),)](input, other, out, n, 1024)
    return out
"""
THREE_PASSES = """
@triton.jit
def softmax_kernel(x, y, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    top = tl.max(tl.load(x + i))
    total = tl.sum(tl.exp((tl.load(x + i) - top).to(tl.float32)))
    tl.store(y + i, tl.exp((tl.load(x + i) - top).to(tl.float32)) / total)

def softmax(input, dim=-1):
    out = torch.empty_like(input)
    softmax_kernel[(input.shape[0],)](input, out, input.shape[1])
    return out
"""
LAUNCH = "    vector_add_kernel[(triton.cdiv(n, 1024),)](input, other, out, n, 1024)\n"


def adding(old, new):
    assert old in ADD
    return "vector_add", HEAD + ADD.replace(old, new)


def sample(name):
    return Path(name).name.partition("__")[0], (SAMPLES / f"{name}.py").read_text()


# Each file, the words on the line to blame, and those in the warning.
WASTEFUL = {
    "no causal skip": (sample("slow/flash_attention__no_causal_skip"), "for n0", "every key block"),
    "thin tiles": (
        sample("slow/transpose__one_row_per_program"),
        "tl.store",
        "writes of `dst` are scattered",
    ),
    "strided lanes": (
        adding("* BLOCK + tl.arange(0, BLOCK)", "+ tl.num_programs(0) * tl.arange(0, BLOCK)"),
        "x = tl.load",
        "they use 6% of each",
    ),
    "three passes": (("softmax", HEAD + THREE_PASSES), "total = ", "reads `x` again"),
    "a conversion": (
        adding("](input,", "](input.float(),"),
        ".float()",
        "`float` makes a copy of `input`",
    ),
    "a wait": (
        adding("    return out", "    out[0].item()\n    return out"),
        ".item()",
        "makes the host wait",
    ),
    "a launch for each block": (
        adding(
            LAUNCH,
            "    for s in range(0, n, 1024):\n"
            "        vector_add_kernel[(1,)](input[s:], other[s:], out[s:], n - s, 1024)\n",
        ),
        "[(1,)]",
        "makes 16 launches, and the solution makes 1",
    ),
    "a round trip": (
        adding(
            "    x = tl.load(a + i, i < n, 0.0)\n",
            "    tl.store(c + i, tl.load(a + i, i < n, 0.0), i < n)\n"
            "    tl.debug_barrier()\n    x = tl.load(c + i, i < n, 0.0)\n",
        ),
        "tl.store(c + i, tl.load",
        "write 65,536 bytes, and the solution writes 32,768",
    ),
}
GOOD = {p.slug: (p.slug, p.solution()) for p in catalog.exercises()} | {
    f"{path.parent.name}/{path.stem}": sample(f"{path.parent.name}/{path.stem}")
    for folder in ("right", "tricky")
    for path in sorted((SAMPLES / folder).glob("*.py"))
    if "block_pointers" not in path.name  # which not every Triton has
}
OTHERS = {"plain": adding("", ""), "tiny blocks": adding("1024", "8")}


def count_all(files):
    from triton_katas.grader.adapter import bare
    from triton_katas.grader.cost.counting import after_pass

    interpreter.pretend_cuda()
    found = {}
    for name, (slug, source) in files.items():
        file = Submission(source, f"<{name}>")
        session = jobs.open_session(file, catalog.find(slug), "sm_90")
        with session.running("loading"):
            file.load()
        session.bare = bare.is_bare(session)
        found[name] = after_pass(session)
    return found


@pytest.fixture(scope="module")
def counted(in_child):
    return in_child(count_all, OTHERS | {name: each[0] for name, each in WASTEFUL.items()})


def test_the_counts_are_exact(counted):
    cost, warning = counted["plain"]
    assert warning is None and cost.call.name == "input 16384, other 16384, float16"
    assert cost.least == {"bytes_read": 2 * 16384 * 2, "bytes_written": 16384 * 2}
    assert cost.yours.to_json() == cost.least | {
        "read_sector_use": 1.0,
        "write_sector_use": 1.0,
        "dot_flops": 0,
        "launches": 1,
        "copies": 0,
        "host_waits": 0,
        "thread_elements": 1024 // (4 * 32),
        "registers": None,
        "spill_bytes": None,
    }
    assert counted["no causal skip"][0].yours.dot_flops == 2 * 2 * 512 * 512 * 64
    assert counted["a conversion"][0].yours.moved(writes=True) == 16384 * (2 + 4)
    assert ("Sector use, writes", "6%", "100%", "") in counted["thin tiles"][0].rows()


def test_a_file_with_tiny_blocks_is_counted_on_a_smaller_call(counted):
    cost, _ = counted["tiny blocks"]
    assert cost.call.name == "input 2048, other 2048, float16"
    assert cost.yours.moved(False) == cost.solution.moved(False) == 2 * 2048 * 2


@pytest.mark.parametrize("name", WASTEFUL)
def test_the_largest_waste_is_named_with_its_line(counted, name):
    (_, source), on_line, says = WASTEFUL[name]
    _, warning = counted[name]
    assert (warning.code, warning.severity) == ("wasteful", "warning")
    assert says in warning.message
    assert on_line in source.split("\n")[warning.line - 1]


@pytest.mark.long(400)
def test_no_solution_and_no_right_sample_is_wasteful(in_child):
    for name, (cost, warning) in in_child(count_all, GOOD).items():
        assert cost and cost.solution and warning is None, name
        assert cost.yours.moved(False) >= cost.least["bytes_read"], name
        assert cost.yours.moved(True) >= cost.least["bytes_written"] > 0, name
        if "/" not in name:
            assert cost.yours.to_json() == cost.solution.to_json(), name
            assert cost.call.halvings == 0 or name not in sizings.SIZINGS, name


def test_a_problem_with_no_sizing_is_counted_on_its_own_cases():
    loaded = spec.load(catalog.find("rms_norm").spec_path).spec
    *cases, last = sizings.calls_of("new", loaded)
    sizes = [sum(math.prod(tensor.shape) for tensor in case.tensors) for case in cases]
    assert len(cases) > 1 and all(case.grad and not case.gpu_only for case in cases)
    assert all(2 * after <= before for before, after in itertools.pairwise(sizes))
    assert last is loaded.trace


def test_the_command_gives_the_cost_of_a_bare_file(capsys):
    path = str(SAMPLES / "right/iota__trailing_print.py")
    assert cli.main(["check", "--json", "--timeout", "600", "--target", "sm_90", path]) == 0
    cost = json.loads(capsys.readouterr().out)["cost"]
    assert (cost["call"], cost["target"], cost["yours"]["copies"]) == ("n=16384", "sm_90", None)
    for figures in (cost["yours"], cost["solution"]):
        assert figures["bytes_written"] == cost["least"]["bytes_written"] == 4 * 16384
        assert figures["registers"] > 0 and figures["spill_bytes"] == 0


def test_spills_are_a_waste_and_the_switch_turns_counting_off():
    source = catalog.find("transpose").solution().replace("num_warps=8", "num_warps=1")
    source = source.replace("128, 64 ", "128, 128 ")
    settings = grader.Settings(timeout=600, target="sm_90", gpu=False)
    verdict = grader.check_source(source, settings=settings)
    (warning,) = verdict.findings
    assert f"spills {verdict.cost.yours.spills:,} bytes" in warning.message
    assert source.split("\n")[warning.line - 1].startswith("def transpose_kernel")
    verdict = grader.check_source(source, settings=replace(settings, cost=False))
    assert verdict.passed and not verdict.findings and verdict.to_json()["cost"] is None
