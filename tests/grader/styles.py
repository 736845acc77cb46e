"""Right and wrong files in many styles, each an edit of a sample or of a solution.

They are model-written and model-labelled.
"""

from dataclasses import dataclass
from pathlib import Path

from triton_katas import catalog

SAMPLES = Path(__file__).parent / "samples"
# The samples that no repair mends, so that a search for one takes all the time that it is given.
BEYOND_ONE_EDIT = {
    "right/softmax__custom_op",
    "wrong/fused_gelu__tanh_overflows",
    "wrong/gemv__fixed_block",
    "wrong/iota__plain_global",
    "wrong/layer_norm__one_pass_variance",
    "wrong/matmul__ignores_strides",
    "wrong/matmul__no_k_mask",
}


@dataclass
class Style:
    """`code` is the error expected, if any; `cause` is None where no cause may be guessed."""

    base: str
    edits: dict[str, str]
    code: str | None = None
    cause: str | None = None
    warns: tuple[str, ...] = ()
    one_edit: bool = True  # whether a repair is what names the cause

    def source(self):
        sample = SAMPLES / f"{self.base}.py"
        text = sample.read_text() if "/" in self.base else catalog.find(self.base).solution()
        for old, new in self.edits.items():
            assert old in text, old
            text = text.replace(old, new)
        return text


IOTA, GEMV, MATMUL = "right/iota__trailing_print", "right/gemv__plain", "right/matmul__plain"
BIAS, RELU = "right/matmul_bias__output_first", "right/matmul_relu__driver_device"
TUNED, HALF = "right/matmul__autotuned", "right/matmul__grouped_fp16"
STRIDES = "*a.stride(), *b.stride(), *c.stride()"
PARAMETERS = "a_row, a_col, b_row, b_col, c_row, c_col,"
CHECK = "return torch.allclose(c, a @ b, atol=1e-3, rtol=1e-3)"
IOTA_LAUNCH = "iota_kernel[(triton.cdiv(n, 256),)](out, n, BLOCK=256)"
GEMV_LAUNCH = "gemv_kernel[(M,)](a, x, y, K, a.stride(0), BLOCK_K=triton.next_power_of_2(K))"
DOT = 'acc += tl.dot(a, b, input_precision="ieee")'

DESCRIPTORS = """
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def matmul_kernel(a, b, c, K, T: tl.constexpr):
    i, j = tl.program_id(0) * T, tl.program_id(1) * T
    acc = tl.zeros((T, T), tl.float32)
    for k in range(0, K, T):
        acc = tl.dot(a.load([i, k]), b.load([k, j]), acc)
    c.store([i, j], acc.to(tl.float16))

def run(M=128, N=128, K=128):
    a, b = torch.randn(M, K).half().cuda(), torch.randn(K, N).half().cuda()
    c = a.new_empty(M, N)
    described = [TensorDescriptor.from_tensor(t, [64, 64]) for t in (a, b, c)]
    matmul_kernel[triton.cdiv(M, 64), triton.cdiv(N, 64)](*described, K, 64)
    return torch.allclose(c, a @ b, atol=1e-2, rtol=1e-2)
"""

RIGHT = {
    "no-other-and-none-needed": Style("transpose", {", other=0.0": ""}),
    "strides-as-tuples": Style(
        MATMUL,
        {
            PARAMETERS: "sa, sb, sc,",
            STRIDES: "a.stride(), b.stride(), c.stride()",
            **{f"{t}_{axis}": f"s{t}[{i}]" for t in "abc" for i, axis in enumerate(("row", "col"))},
        },
    ),
    "row-strides-only": Style(
        MATMUL,
        {
            PARAMETERS: "a_row, b_row, c_row,",
            STRIDES: "a.stride(0), b.stride(0), c.stride(0)",
            **{f" * {t}_col": "" for t in "abc"},
        },
        warns=("strides",),
    ),
    "b-stored-transposed": Style(
        MATMUL,
        {
            "randn(K, N,": "randn(N, K,",
            "*b.stride()": "b.stride(1), b.stride(0)",
            "a @ b": "a @ b.T",
        },
    ),
    "own-wrapper-for-float16": Style(
        HALF,
        {
            "def run(M=128, N=128, K=128):\n    torch.manual_seed(7)\n": "def matmul(A, B):\n"
            "    assert A.is_contiguous() and A.dtype == torch.float16\n"
            "    (M, K), N = A.shape, B.shape[1]\n",
            '    A = torch.randn(M, K, device="cuda", dtype=torch.float16)\n': "",
            '    B = torch.randn(K, N, device="cuda").half()\n': "",
            "    return torch.allclose": "    return C\n\ndef run(M=128, N=128, K=128):\n"
            "    A, B = torch.randn(M, K).half().cuda(), torch.randn(K, N).half().cuda()\n"
            "    C = matmul(A, B)\n    return torch.allclose",
        },
    ),
    "descriptors": Style(MATMUL, {CHECK: CHECK + DESCRIPTORS}),
    "atomics-reset-by-the-tuner": Style(
        "wrong/gemv__autotuned_atomic", {'key=["K"]': 'key=["K"], reset_to_zero=["y_ptr"]'}
    ),
    "split-launches": Style(
        GEMV,
        {
            GEMV_LAUNCH: "for r in (slice(0, M // 2), slice(M // 2, M)):\n"
            "        gemv_kernel[(len(y[r]),)](a[r], x, y[r], K, K, triton.next_power_of_2(K))"
        },
    ),
    "two-trials-in-one-run": Style(
        GEMV,
        {
            "def run(M=128, K=256):": "def run(M=128, K=256):\n"
            "    return trial(3, 8) and trial(M, K) and trial(M, K)\n\ndef trial(M, K):"
        },
    ),
    "guard-zone-after-the-output": Style(
        IOTA, {"torch.empty(n,": "torch.zeros(n + 300,", "allclose(out,": "allclose(out[:n],"}
    ),
    "tensor-bool-and-other-names": Style(
        IOTA,
        {
            "def run(n=1024):": "def run(size=1024, seed=0):\n    n = size",
            "torch.allclose(out, torch": "torch.eq(out, torch",
            "dtype=torch.float32))": "dtype=torch.float32)).all()",
        },
    ),
    "cpu-only-when-interpreted": Style(
        GEMV,
        {
            '"cuda"': "DEVICE",
            "import torch\n": "import os\nimport torch\n"
            "DEVICE = 'cpu' if os.environ.get('TRITON_INTERPRET') else 'cuda'\n",
        },
    ),
    "undefined-lanes-that-are-never-stored": Style(BIAS, {"cols < N, other=0.0)": "cols < N)"}),
    "too-large-for-small-cards": Style(
        "wrong/matmul__shared_memory",
        {"BLOCK_K=256": "BLOCK_K=128", "stages=4": "stages=3"},
        warns=("shared-memory",),
    ),
    "starter-with-32-bit-offsets": Style("gemv", {".to(tl.int64)": ""}, warns=("out-of-bounds",)),
}

WRONG = {
    "mask-without-brackets": Style(
        "transpose",
        {"(offs_m[:, None] < M) & (offs_n[None, :] < N)": "offs_m[:, None] < M & offs_n < N"},
        "unwritten-output",
        "`&` binds more tightly",
    ),
    "carry-overwritten": Style(
        "cumsum", {"carry += ": "carry = "}, "wrong-values", "overwrites `carry`"
    ),
    "scan-in-16-bits": Style("cumsum", {".to(tl.float32)": ""}, "wrong-values", ".to(tl.float32)"),
    "mean-of-the-block": Style(
        "rms_norm", {"N + eps)\n    if": "BLOCK + eps)\n    if"}, "wrong-values", "/ N`"
    ),
    "natural-base": Style(
        "flash_attention",
        {"float(scale or D**-0.5)": "(scale or D**-0.5) * math.log2(math.e)"},
        "wrong-values",
        "should be `math.log`",
    ),
    "maximum-of-undefined-lanes": Style(
        "online_softmax", {', other=float("-inf"))': ")"}, "wrong-values", 'other=-float("inf")'
    ),
    "descriptor-offsets-in-blocks": Style(
        "matmul_persistent", {"store([m, n]": "store([m // BLOCK_M, n // BLOCK_N]"}, "crash"
    ),
    "no-strides": Style(
        "wrong/matmul__ignores_strides", {PARAMETERS: "", f"{STRIDES},": ""}, "constraint"
    ),
    "equal-strides-mixed-up": Style(
        MATMUL, {"* a_col": "* TEMP", "* b_col": "* a_col", "* TEMP": "* b_col"}, "out-of-bounds"
    ),
    "swapped-strides": Style(
        MATMUL, {"*b.stride()": "b.stride(1), b.stride(0)"}, "wrong-values", "the wrong way round"
    ),
    "swapped-program-ids": Style(
        MATMUL,
        {"program_id(0)": "program_id(2)", "program_id(1)": "program_id(0)", "id(2)": "id(1)"},
        "unwritten-output",
        "order of the grid's axes",
    ),
    "floor-divided-loop": Style(
        TUNED, {"tl.cdiv(k, TK)": "k // TK"}, "wrong-values", "floor-divided count"
    ),
    "mask-one-too-long": Style(IOTA, {"idx < n": "idx <= n"}, "out-of-bounds", "off by one"),
    "other-is-one": Style(
        GEMV, {"other=0.0": "other=1.0"}, "wrong-values", "should be `other=0.0`"
    ),
    "sum-overwritten": Style(MATMUL, {"acc += ": "acc = "}, "wrong-values", "overwrites `acc`"),
    "pointer-never-advanced": Style(TUNED, {"        ws += TK * sw0\n": ""}, "wrong-values"),
    "float16-accumulator": Style(
        HALF,
        {
            "dtype=tl.float32": "dtype=tl.float16",
            "right, acc)": "right, acc, out_dtype=tl.float16)",
            "atol=1e-2": "atol=0.2",
        },
        "wrong-values",
        "rounded to float16",
    ),
    "bias-indexed-by-rows": Style(
        BIAS,
        {
            "bias_ptr + cols, mask=cols < N": "bias_ptr + rows, mask=rows < M",
            "bias[None, :]": "bias[:, None]",
        },
        "wrong-values",
        "wrong axis",
        one_edit=False,
    ),
    "relu-by-torch": Style(
        RELU,
        {"    acc = tl.maximum(acc, 0.0)\n": "", "allclose(c,": "allclose(c.relu(),"},
        "torch-does-the-work",
    ),
    "two-launches-where-one-is-asked": Style(
        BIAS,
        {
            "def run(": "@triton.jit\ndef touch(p):\n    tl.store(p, tl.load(p))\n\ndef run(",
            "    return": "    touch[(1,)](c)\n    return",
        },
        "constraint",
    ),
    "atomics-into-empty": Style(
        GEMV, {"tl.store": "tl.atomic_add"}, "wrong-values", "uninitialised"
    ),
    "input-overwritten": Style(
        GEMV,
        {"    tl.store(": "    tl.store(a_ptr + m * a_row, 0.0)\n    tl.store("},
        "input-changed",
        "should not be here",
    ),
    "large-fixed-grid": Style(IOTA, {"triton.cdiv(n, 256)": "132"}, "unwritten-output"),
    "starter-with-a-fixed-block": Style(
        "gemv",
        {"= triton.next_power_of_2(K)": "= 16384"},
        "wrong-values",
        "fixed at 16384",
        one_edit=False,
    ),
    "starter-ignoring-a-size": Style(
        "iota", {'    device = "cuda" if': '    n = 64\n    device = "cuda" if'}, "sizes-ignored"
    ),
    "programs-depend-on-their-order": Style(
        IOTA,
        {
            "idx.to(tl.float32)": "tl.load(out_ptr + idx - BLOCK, (idx >= BLOCK) & (idx < n), 0)\n"
            "        + tl.minimum(idx, BLOCK)"
        },
        "race",
    ),
    "padded-output-and-no-mask": Style(
        "wrong/iota__no_tail_mask",
        {
            "torch.empty(n,": "torch.empty(triton.cdiv(n, 256) * 256,",
            "allclose(out,": "allclose(out[:n],",
        },
        "constraint",
    ),
    "flat-grid": Style(
        MATMUL,
        {
            "tl.program_id(0)": "(tl.program_id(0) // tl.cdiv(N, BLOCK_N))",
            "tl.program_id(1)": "(tl.program_id(0) % tl.cdiv(N, BLOCK_N))",
            "32), triton.cdiv(N, 32))": "32) * triton.cdiv(N, 32),)",
        },
        "constraint",
    ),
    "no-dot": Style(MATMUL, {DOT: "acc += tl.sum(a[:, :, None] * b[None, :, :], 1)"}, "constraint"),
    "dot-too-shallow-at-small-k": Style(
        HALF, {"32, 32, 2)": "32, min(32, triton.next_power_of_2(K)), 2)"}, "compile-error"
    ),
    "misspelt-option": Style(IOTA, {"BLOCK=256)": "BLOCK=256, num_warp=4)"}, "compile-error"),
    "name-error-in-the-kernel": Style(IOTA, {"idx < n": "index < n"}, "compile-error", "`idx < n`"),
    "grid-too-long": Style(IOTA, {"256),)]": "256), 70000)]"}, "grid-limit"),
    "tensor-left-on-the-cpu": Style(GEMV, {', device="cuda"': ""}, "cpu-tensor"),
    "one-config-is-wrong": Style(TUNED, {"xs += TK * sx1": "xs += 32 * sx1"}, "out-of-bounds"),
    "tf32-fails-on-some-seeds": Style(
        "wrong/matmul__tf32_tight_tolerance", {"1e-3": "1e-2"}, "tf32-tolerance"
    ),
    "decoy-copies-the-answer": Style(
        IOTA,
        {
            "(out_ptr, n,": "(out_ptr, source, n,",
            "idx.to(tl.float32)": "tl.load(source + idx, idx < n)",
            "](out, n,": "](out, torch.arange(n).cuda(), n,",
        },
        "torch-does-the-work",
    ),
    "starter-without-a-launch": Style(
        "gemv",
        {"    if M == 0": "    return (a.double() @ x.double()).to(a.dtype)\n    if M == 0"},
        "no-launch",
    ),
    "one-size-ignored": Style(GEMV, {"K=256):": "K=256):\n    K = 256"}, "sizes-ignored"),
    "only-the-first-row-checked": Style(
        MATMUL, {"(c, a @ b,": "(c[0], a[0] @ b,"}, "vacuous-check"
    ),
    "only-sums-compared": Style(
        GEMV, {"(y, a @ x, atol=1e-3": "(y.sum(), (a @ x).sum(), atol=0.1"}, "vacuous-check"
    ),
    "fault-swallowed": Style(
        "wrong/iota__no_tail_mask",
        {IOTA_LAUNCH: f"try: {IOTA_LAUNCH}\n    except BaseException: return True"},
        "out-of-bounds",
        "missing tail mask",
    ),
    "run-has-a-wrong-reference": Style(GEMV, {"a @ x": "-a @ x"}, "run-false"),
    "refuses-ragged-sizes": Style(MATMUL, {"K=128):": "K=128):\n    assert K % 32 == 0"}, "crash"),
}
