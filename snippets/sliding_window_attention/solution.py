# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Causal attention to the first few keys and the latest ones, which never visits the rest."""

import torch
import triton
import triton.language as tl

SINGLE, HALF = {"BLOCK_M": 32, "BLOCK_N": 32}, {"BLOCK_M": 64, "BLOCK_N": 64}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}
HEAD_SIZES = (16, 32, 64, 128)
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def sliding_window_attention_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, L, window, sinks,
    D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head. The grid is (blocks of queries, B * H).

    q, k, v and out are (B * H, L, D), and contiguous.
    """
    m, head = tl.program_id(0) * BLOCK_M, tl.program_id(1).to(tl.int64)
    offs_m, offs_d = m + tl.arange(0, BLOCK_M), tl.arange(0, D)
    queries = (head * L + offs_m[:, None]) * D + offs_d[None, :]
    q = tl.load(q_ptr + queries, mask=offs_m[:, None] < L, other=0.0)

    oldest = m - window + 1  # where the first query's window begins
    gap = tl.maximum(oldest - sinks, 0)  # keys after the sinks that none of these queries sees
    stop = tl.minimum(L, m + BLOCK_M)

    top = tl.full((BLOCK_M,), LOWEST, dtype=tl.float32)
    total = tl.zeros((BLOCK_M,), dtype=tl.float32)
    acc = tl.zeros((BLOCK_M, D), dtype=tl.float32)
    for n in range(0, stop - gap, BLOCK_N):
        places = n + tl.arange(0, BLOCK_N)  # in the list of keys with the gap cut out
        offs_n = tl.where(places < sinks, places, places + gap)
        keys = (head * L + offs_n[:, None]) * D + offs_d[None, :]
        k = tl.load(k_ptr + keys, mask=offs_n[:, None] < stop, other=0.0)
        v = tl.load(v_ptr + keys, mask=offs_n[:, None] < stop, other=0.0)
        scores = tl.dot(q, k.T, input_precision="ieee") * D**-0.5
        age = offs_m[:, None] - offs_n[None, :]
        visible = (age >= 0) & ((age < window) | (offs_n[None, :] < sinks))
        scores = tl.where(visible, scores, float("-inf"))

        new_top = tl.maximum(top, tl.max(scores, axis=1))
        p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    tl.store(out_ptr + queries, acc / total[:, None], mask=offs_m[:, None] < L)


def sliding_window_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, window: int, sinks: int = 0
) -> torch.Tensor:
    """Attend over (B, H, L, D), from i to each j <= i with i - j < `window` or j < `sinks`."""
    q, k, v = query.contiguous(), key.contiguous(), value.contiguous()
    B, H, L, D = q.shape
    if not q.shape == k.shape == v.shape:
        raise ValueError(f"the shapes must match, got {q.shape}, {k.shape} and {v.shape}")
    if not q.dtype == k.dtype == v.dtype or q.dtype not in CONFIGS:
        raise ValueError(f"the dtypes must match and be one of {[*CONFIGS]}")
    if not q.device == k.device == v.device or not (q.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if D not in HEAD_SIZES:
        raise ValueError(f"the head size must be one of {HEAD_SIZES}, got {D}")
    if window < 1 or sinks < 0:
        raise ValueError(f"window must be at least 1 and sinks at least 0, got {window}, {sinks}")
    if B * H > 65535 or L > 2**30:
        raise ValueError("the shape is past the limit of 65535 heads in all, or of 2**30 tokens")

    out, config = torch.empty_like(q), CONFIGS[q.dtype]
    window, sinks = min(window, L), min(sinks, L)  # so that both fit in 32 bits
    grid = (triton.cdiv(L, config["BLOCK_M"]), B * H)
    with torch.cuda.device(q.get_device()):
        sliding_window_attention_kernel[grid](q, k, v, out, L, window, sinks, D, **config)
    return out


def run(H: int = 2, L: int = 100, D: int = 32, window: int = 20, sinks: int = 4) -> bool:
    """Return whether it matches torch's attention with that mask, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(1, H, L, D, device=device) for _ in range(3))
    j = torch.arange(L, device=device)
    mask = (j <= j[:, None]) & ((j[:, None] - j < window) | (j < sinks))
    attention = torch.nn.functional.scaled_dot_product_attention
    expected = attention(q.double(), k.double(), v.double(), attn_mask=mask).float()
    out = sliding_window_attention(q, k, v, window, sinks)
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return torch.allclose(out, expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
