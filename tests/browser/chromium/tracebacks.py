"""Prints, as JSON, the whole tracebacks that plain Triton gives for faults in a user's kernel.

It interprets if TRITON_INTERPRET is set, and else compiles. Its argument is a folder to write in.
"""

import importlib
import json
import os
import sys
import textwrap
import traceback
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

FILE = """
import triton
import triton.language as tl

SCALE = 0.5

@triton.jit
def _blank_tile(ROWS: tl.constexpr):
    return tl.zeros((ROWS, 64), dtype=tl.float32)

@triton.jit
def my_softmax_attention_fwd(Q, seq_len, HEAD_DIM: tl.constexpr):
    dims = tl.arange(0, HEAD_DIM)  # out of resource? x is not defined? -1 ~ "+all": ^
    q = tl.load(Q + dims)
{fault}
"""
TILES = "a = tl.zeros((16, 32), tl.float16)\n"
# Each fault, with the anchor of the entry that explains it.
FAULTS = {
    "acc = tl.zeros((96, 64), dtype=tl.float32)": "power-of-2",
    "acc = _blank_tile(96)": "power-of-2",
    "keys = tl.arange(0, 80)": "power-of-2",
    "keys = tl.arange(0, seq_len)": "not-constexpr",
    "q = tl.load(Q + offsets)": "not-defined",
    "q[0] = 1": "tensor-index",
    "q = q * SCALE": "global-variable",
    "for step in range(seq_len):\n    return": "return-in-loop",
    "for step in range(seq_len):\n    break": "unsupported-syntax",
    "best = 0\nfor step in range(seq_len):\n    best += q": "loop-carried",
    f"{TILES}a = tl.dot(a, a)": "reduction-dimensions",
    f"{TILES}a = tl.dot(a, tl.trans(a).to(tl.float32))": "dot-dtypes",
    "q = tl.load(Q + dims, other=0.0)": "other-without-mask",
    "q = q + tl.arange(0, 8)": "incompatible-dimensions",
    "q = tl.sum(q, axis=2)": "invalid-axis",
    "q = tl.tanh(q)": "no-attribute",
    "q = q.unsqueeze(0)": "torch-method",
    "q = q ** 2": "torch-method",
    "q = tl.load(Q + dims / 2)": "float-offset",
    "q = tl.load(dims)": "not-a-pointer",
    "q = tl.exp(q.to(tl.float16))": "math-dtype",
    "q = tl.reshape(q, (4, 4))": "reshape",
    "q = tl.max(q, dim=0)": "unexpected-keyword",
    "tl.store(Q, q)": "pointer-not-a-block",
    "if q > 0:\n    q = -q": "if-on-a-block",
    "q = tl.zeros((2048, 1024), tl.float32)": "block-too-large",
}


def launch(kernel):
    if os.environ.get("TRITON_INTERPRET") == "1":
        kernel[(1,)](torch.ones(32), 7, HEAD_DIM=32)
    else:
        signature = {"Q": "*fp32", "seq_len": "i32", "HEAD_DIM": "constexpr"}
        source = triton.compiler.ASTSource(kernel, signature, {"HEAD_DIM": 32})
        triton.compile(source, target=GPUTarget("cuda", 90, 32))


def tracebacks(folder):
    sys.path.insert(0, str(folder))
    for number, fault in enumerate(FAULTS):
        source = FILE.format(fault=textwrap.indent(fault, "    "))
        (folder / f"model_{number}.py").write_text(source)
    for number, anchor in enumerate(FAULTS.values()):
        try:
            launch(importlib.import_module(f"model_{number}").my_softmax_attention_fwd)
        except Exception:
            yield anchor, traceback.format_exc()
    # Only a GPU raises this one.
    yield "shared-memory", traceback.format_exception(OutOfResources(3e5, 2e5, "shared memory"))[0]


if __name__ == "__main__":
    print(json.dumps([*tracebacks(Path(sys.argv[1]))]))
