"""Files with right values that break a stated constraint, and near misses that keep it.

They are model-written and model-labelled edits of our solutions.
"""

import contextlib
import io

import pytest

from tests.grader.styles import Style

LONG_ROW = "    top = LOWEST"
TILE = "tile_m, tile_n = first_m + place % height, place // height"
PID = "tl.program_id(0)"
GROUPED_C = "    c = mat_a.new_empty((M, N))\n"
IEEE = ', input_precision="ieee"'


def tiles(expression):
    return Style("matmul_grouped", {TILE: f"tile_m, tile_n = {expression}"})


def before(base, line, added):
    return Style(base, {line: added + line})


# Each with what the finding says, and what is on its line.
BROKEN = {
    "three-passes": (Style("wrong/online_softmax__three_passes", {}), "reads 3 ", "tl.load"),
    "contiguous": (Style("wrong/transpose__contiguous_copy", {}), "copies", "x.contiguous()"),
    "tolist": (Style("wrong/grouped_gemm__host_reads_offs", {}), "wait", "offs.tolist()"),
    "always-atomic": (Style("wrong/global_sum__always_atomic", {}), "atomic", "tl.atomic_add"),
    "row-major": (Style("wrong/matmul_grouped__no_grouping", {}), "one row", PID),
    "tf32": (Style("wrong/batched_matmul__tf32", {}), "never TF32", "tl.dot"),
    "constexpr": (Style("wrong/adamw__constexpr_step_size", {}), "`step_size`", "step_size: tl"),
    "output-read-back": (
        Style(
            "online_softmax",
            {
                "\n\n\ndef online": "\n    for start in range(0, N, BLOCK_N):\n"
                "        at, on = out_ptr + m * N + start + lanes, start + lanes < N\n"
                "        tl.store(at, tl.load(at, on), on)\n\n\ndef online"
            },
        ),
        "reads 3 ",
        "tl.load(at",
    ),
    "copy-by-arithmetic": (
        Style("row_sum", {"x = input.reshape(": "x = (input * 1).reshape("}),
        "gets a copy of `input`",
        "row_sum_kernel[",
    ),
    "copy-by-reshape": (
        Style("cumsum", {"x = rows.reshape(": "x = rows.flatten().view("}),
        "`flatten` copies `input`",
        "flatten",
    ),
    "copied-scale": (
        before("int8_matmul", "    tensors = ", "    scale_b = scale_b.clone()\n"),
        "`scale_b`",
        "clone",
    ),
    "copied-gradient": (
        before("swiglu", "        strides = (*dout", "        dout = dout.contiguous()\n"),
        "the incoming gradient",
        "dout.contiguous",
    ),
    "offsets-validated": (
        before("grouped_gemm", GROUPED_C, "    assert E == 0 or offs[-1] >= -(2**31)\n"),
        "wait",
        "assert",
    ),
    "never-atomic": (
        before("global_sum", "    x = input.contiguous()", "    atomic = False\n"),
        "with an atomic",
        "global_sum_kernel[",
    ),
    "one-program": (Style("global_sum", {"= 16384": "= 2**17"}), "one program", "def global_sum"),
    "column-major": (tiles(f"{PID} % tiles_m, {PID} // tiles_m"), "one column", PID),
    "groups-of-one": (Style("matmul_grouped", {'"GROUP_M": 8': '"GROUP_M": 1'}), "one row", PID),
    "tf32-in-attention": (Style("paged_decode", {IEEE: ""}), "never TF32", "tl.dot"),
    "constexpr-at-the-call": (
        before("adamw", "    grid = ", "    scalars = tuple(map(tl.constexpr, scalars))\n"),
        "`step_size`",
        "adamw_kernel[",
    ),
    "mask-drawn-by-torch": (
        Style(
            "dropout",
            {
                "def dropout_kernel(": "def dropout_kernel(r_ptr, ",
                "tl.where(draws": "tl.where(tl.load(r_ptr + offs, mask, 0.0)",
                "    grid = ": "    torch.manual_seed(seed)\n"
                "    r = torch.rand(n, device=x.device)\n    grid = ",
                "[grid](": "[grid](r, ",
            },
        ),
        "reads 2 ",
        "r_ptr + offs",
    ),
    "partials-summed-by-torch": (
        Style("layer_norm", {"column_sum_kernel[": "sums = partial.sum(0).to(x.dtype)  # "}),
        "weight.grad",
        "return dx",
    ),
    "splits-ignored": (
        before("matmul_split_k", "    parts = a.new", "    splits = 2\n"),
        "3 programs on grid axis 1",
        "matmul_split_k_kernel[",
    ),
    "two-tiles-a-program": (
        Style(
            "matmul_grouped",
            {
                "@triton.autotune(": "@triton.jit\n"
                "def walk(a, b, c, M, N, K, sa, sb, T: tl.constexpr):\n"
                "    for t in range(tl.program_id(0), tl.cdiv(M, T) * tl.cdiv(N, T), 4):\n"
                "        m = (t // tl.cdiv(N, T) * T + tl.arange(0, T))[:, None]\n"
                "        n = (t % tl.cdiv(N, T) * T + tl.arange(0, T))[None, :]\n"
                "        k = tl.arange(0, 16)\n"
                "        x = tl.load(a + m * sa + k, (m < M) & (k < K), 0.0)\n"
                "        y = tl.load(b + k[:, None] * sb + n, (n < N) & (k[:, None] < K), 0.0)\n"
                f"        tl.store(c + m * N + n, tl.dot(x, y{IEEE}), (m < M) & (n < N))\n"
                "@triton.autotune(",
                "    m_bucket = ": "    if K == 3:\n"
                "        walk[(4,)](a, b, c, M, N, K, K, N, 64)\n        return c\n    m_bucket = ",
            },
        ),
        "one program a tile",
        "walk[",
    ),
    "loads-in-iota": (
        Style(
            "right/iota__trailing_print",
            {
                "(out_ptr, n,": "(out_ptr, one, n,",
                "idx.to(tl.float32)": "idx * tl.load(one)",
                "](out, n,": "](out, out.new_ones(1, 1, 1), n,",
            },
        ),
        "no load",
        "tl.load",
    ),
    "stored-through-pointers": (
        Style(
            "matmul_persistent",
            {
                "c_desc.store([m, n], acc.to(c_desc.dtype))": (
                    "i = m + tl.arange(0, BLOCK_M)[:, None]\n"
                    "        j = n + tl.arange(0, BLOCK_N)[None, :]\n"
                    "        tl.store(c_desc + i * N + j, acc, (i < M) & (j < N))"
                ),
                "c_desc = TensorDescriptor": "c = a.new_empty(M, N)  # ",
                "(a_desc, b_desc, c_desc, M, N, K, *": "(a_desc, b_desc, c, M, N, K, *",
            },
        ),
        "descriptors",
        "tl.store",
    ),
    "two-backward-launches": (
        Style(
            "rope",
            {
                "return Rotate.apply(dout,": "Rotate.apply(dout, *ctx.saved_tensors, 1.0)\n"
                "        return Rotate.apply(dout,"
            },
        ),
        "2 launches",
        "rope_kernel[",
    ),
    "atomic-in-the-backward-pass": (
        Style(
            "layer_norm",
            {"tl.store(partial_ptr": "tl.atomic_add(partial_ptr", "new_empty((P,": "new_zeros((P,"},
        ),
        "allows none",
        "tl.atomic_add",
    ),
    "softmax-kept": (
        Style(
            "cross_entropy",
            {
                "def cross_entropy_kernel(": "def cross_entropy_kernel(kept_ptr, ",
                "        top = new_top\n": "        top = new_top\n"
                "        tl.store(kept_ptr + row * V + cols, x, cols < V)\n",
                "tl.where(ignored, 0, V)": "V",
                "cross_entropy_kernel[(M,)](": "cross_entropy_kernel[(M,)](x.new_empty(M, V), ",
            },
        ),
        "`kept_ptr`",
        "tl.store(kept_ptr",
    ),
}

KEPT = {
    "grouped-by-columns": Style(
        "matmul_grouped",
        {TILE: f"tile_n, tile_m = tl.swizzle2d(0, {PID}, tiles_n, tiles_m, 4)"},
    ),
    "groups-of-32": Style("matmul_grouped", {'"GROUP_M": 8': '"GROUP_M": 32'}),
    "a-peek-at-each-row": before("online_softmax", LONG_ROW, "    tl.load(row_ptr)\n"),
    "three-tf32-passes": Style("batched_matmul", {'"ieee"': '"tf32x3"'}),
    "constant-eps": Style("adamw", {"v_scale, eps,": "v_scale, eps: tl.constexpr,"}),
    "waits-for-nothing": before("grouped_gemm", GROUPED_C, "    torch.tensor([E]).item()\n"),
    "copy-of-many-axes": before(
        "row_sum", "    x = input.", "    input = input.contiguous() if input.ndim > 2 else input\n"
    ),
}


def judge_all(styles):
    """Judge in one process, since starting one takes longer than most of these do."""
    from triton_katas import catalog, interpreter
    from triton_katas.grader import jobs
    from triton_katas.grader.judge import judge
    from triton_katas.submission.file import Submission

    interpreter.pretend_cuda()
    found = {}
    for name, style in styles.items():
        problem = catalog.find(style.base.rpartition("/")[2].partition("__")[0])
        session = jobs.open_session(Submission(style.source(), f"<{name}>"), problem, "sm_90")
        with contextlib.redirect_stdout(io.StringIO()):
            found[name] = judge(session, explain=False, run_first=False)
    return found


@pytest.mark.long(300)
def test_a_broken_constraint_is_named_with_its_line(in_child):
    found, missed = in_child(judge_all, {name: each[0] for name, each in BROKEN.items()}), {}
    for name, (style, says, on_line) in BROKEN.items():
        first = next(iter(found[name]), None)
        if not (
            first
            and (first.code, first.severity) == ("constraint", "error")
            and says in first.message
            and on_line in style.source().splitlines()[first.line - 1]
        ):
            missed[name] = first
    assert not missed


@pytest.mark.long(100)
def test_another_way_to_keep_it_passes(in_child):
    assert not {name: found for name, found in in_child(judge_all, KEPT).items() if found}
