# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Attention over any length: walk along the keys, and correct both sums as the maximum rises."""

import torch
import triton
import triton.language as tl

SINGLE, HALF = {"BLOCK_M": 32, "BLOCK_N": 32}, {"BLOCK_M": 64, "BLOCK_N": 64}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}
HEAD_SIZES = (16, 32, 64, 128)
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def tiled_attention_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, L, S,
    D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head. The grid is (blocks of queries, B * H).

    q and out are (B * H, L, D), and k and v are (B * H, S, D). All are contiguous.
    """
    m, head = tl.program_id(0) * BLOCK_M, tl.program_id(1).to(tl.int64)
    offs_m, offs_d = m + tl.arange(0, BLOCK_M), tl.arange(0, D)
    queries = (head * L + offs_m[:, None]) * D + offs_d[None, :]
    q = tl.load(q_ptr + queries, mask=offs_m[:, None] < L, other=0.0)  # (BLOCK_M, D)

    top = tl.full((BLOCK_M,), LOWEST, dtype=tl.float32)  # each query's largest score so far
    total = tl.zeros((BLOCK_M,), dtype=tl.float32)  # its sum of exp(score - top)
    acc = tl.zeros((BLOCK_M, D), dtype=tl.float32)  # and of exp(score - top) * value
    for n in range(0, S, BLOCK_N):
        offs_n = n + tl.arange(0, BLOCK_N)
        keys = (head * S + offs_n[:, None]) * D + offs_d[None, :]
        k = tl.load(k_ptr + keys, mask=offs_n[:, None] < S, other=0.0)  # (BLOCK_N, D)
        v = tl.load(v_ptr + keys, mask=offs_n[:, None] < S, other=0.0)
        scores = tl.dot(q, k.T, input_precision="ieee") * D**-0.5  # (BLOCK_M, BLOCK_N)
        scores = tl.where(offs_n[None, :] < S, scores, float("-inf"))

        new_top = tl.maximum(top, tl.max(scores, axis=1))
        p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    tl.store(out_ptr + queries, acc / total[:, None], mask=offs_m[:, None] < L)


def tiled_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Return what `scaled_dot_product_attention` does, for (B, H, L, D) and twice (B, H, S, D)."""
    q, k, v = query.contiguous(), key.contiguous(), value.contiguous()
    (B, H, L, D), S = q.shape, k.shape[2]
    if not k.shape == v.shape == (B, H, S, D):
        raise ValueError(f"key and value must have shape {B, H, S, D}, got {k.shape}, {v.shape}")
    if not q.dtype == k.dtype == v.dtype or q.dtype not in CONFIGS:
        raise ValueError(f"the dtypes must match and be one of {[*CONFIGS]}")
    if not q.device == k.device == v.device or not (q.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if D not in HEAD_SIZES:
        raise ValueError(f"the head size must be one of {HEAD_SIZES}, got {D}")
    if B * H > 65535 or max(L, S) > 2**30:
        raise ValueError("the shapes are past the limit of 65535 heads in all, or of 2**30 tokens")
    if q.numel() == 0 or S == 0:
        return torch.zeros_like(q)

    out, config = torch.empty_like(q), CONFIGS[q.dtype]
    grid = (triton.cdiv(L, config["BLOCK_M"]), B * H)
    with torch.cuda.device(q.get_device()):
        tiled_attention_kernel[grid](q, k, v, out, L, S, D, **config)
    return out


def run(B: int = 1, H: int = 2, L: int = 70, D: int = 32) -> bool:
    """Return whether `tiled_attention` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(B, H, L, D, device=device) for _ in range(3))
    attention = torch.nn.functional.scaled_dot_product_attention
    expected = attention(q.double(), k.double(), v.double()).float()
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return torch.allclose(tiled_attention(q, k, v), expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
