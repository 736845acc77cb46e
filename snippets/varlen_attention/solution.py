# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Attention within each of many sequences that lie end to end, with no padding."""

import torch
import triton
import triton.language as tl

SINGLE, HALF = {"BLOCK_M": 32, "BLOCK_N": 32}, {"BLOCK_M": 64, "BLOCK_N": 64}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}
HEAD_SIZES = (16, 32, 64, 128)
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def varlen_attention_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, cu_seqlens_ptr, H,
    CAUSAL: tl.constexpr, D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute BLOCK_M rows of one head of one sequence. The grid is (blocks of queries, H, B).

    q, k, v and out are (T, H, D), and cu_seqlens is (B + 1,). All are contiguous.
    """
    m, h, b = tl.program_id(0) * BLOCK_M, tl.program_id(1), tl.program_id(2)
    start = tl.load(cu_seqlens_ptr + b)
    L = tl.load(cu_seqlens_ptr + b + 1) - start
    if m >= L:  # the grid was sized for the longest sequence
        return

    # From here on, m and n count from the start of the sequence.
    offs_m, offs_d = m + tl.arange(0, BLOCK_M), tl.arange(0, D)
    queries = ((start.to(tl.int64) + offs_m[:, None]) * H + h) * D + offs_d[None, :]
    q = tl.load(q_ptr + queries, mask=offs_m[:, None] < L, other=0.0)

    top = tl.full((BLOCK_M,), LOWEST, dtype=tl.float32)
    total = tl.zeros((BLOCK_M,), dtype=tl.float32)
    acc = tl.zeros((BLOCK_M, D), dtype=tl.float32)
    for n in range(0, tl.minimum(L, m + BLOCK_M) if CAUSAL else L, BLOCK_N):
        offs_n = n + tl.arange(0, BLOCK_N)
        keys = ((start.to(tl.int64) + offs_n[:, None]) * H + h) * D + offs_d[None, :]
        k = tl.load(k_ptr + keys, mask=offs_n[:, None] < L, other=0.0)
        v = tl.load(v_ptr + keys, mask=offs_n[:, None] < L, other=0.0)
        scores = tl.dot(q, k.T, input_precision="ieee") * D**-0.5
        last = offs_m[:, None] if CAUSAL else L - 1  # the last key that each query sees
        scores = tl.where(offs_n[None, :] <= last, scores, float("-inf"))

        new_top = tl.maximum(top, tl.max(scores, axis=1))
        p, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * shrink + tl.sum(p, axis=1)
        acc = tl.dot(p.to(v.dtype), v, acc * shrink[:, None], input_precision="ieee")

    tl.store(out_ptr + queries, acc / total[:, None], mask=offs_m[:, None] < L)


def varlen_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, cu_seqlens: torch.Tensor,
    max_seqlen: int, *, is_causal: bool = False,
) -> torch.Tensor:  # fmt: skip
    """Attend within sequences: number b is rows cu_seqlens[b] to cu_seqlens[b + 1] of (T, H, D).

    `cu_seqlens` must rise from 0 to T, by at most `max_seqlen` a step. That is not checked.
    """
    q, k, v, cu_seqlens = (x.contiguous() for x in (query, key, value, cu_seqlens))
    (T, H, D), B = q.shape, len(cu_seqlens) - 1
    if not q.shape == k.shape == v.shape:
        raise ValueError(f"the shapes must match, got {q.shape}, {k.shape} and {v.shape}")
    if not q.dtype == k.dtype == v.dtype or q.dtype not in CONFIGS:
        raise ValueError(f"the dtypes must match and be one of {[*CONFIGS]}")
    if not q.device == k.device == v.device or not (q.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if D not in HEAD_SIZES:
        raise ValueError(f"the head size must be one of {HEAD_SIZES}, got {D}")
    if (cu_seqlens.ndim, cu_seqlens.dtype, cu_seqlens.device) != (1, torch.int32, q.device):
        raise ValueError("cu_seqlens must be a vector of dtype int32, on the device of the rest")
    if max(B, H) > 65535 or T > 2**30:
        raise ValueError("the shapes are past the limit of 65535 for B and H, or of 2**30 for T")

    out, config = torch.empty_like(q), CONFIGS[q.dtype]
    grid = (triton.cdiv(max_seqlen, config["BLOCK_M"]), H, B)
    with torch.cuda.device(q.get_device()):
        varlen_attention_kernel[grid](q, k, v, out, cu_seqlens, H, is_causal, D, **config)
    return out


def run(lengths: tuple[int, ...] = (5, 70, 20), H: int = 2, D: int = 32) -> bool:
    """Return whether causal `varlen_attention` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(sum(lengths), H, D, device=device) for _ in range(3))
    cu_seqlens = torch.tensor([0, *lengths], device=device).cumsum(0).int()
    out = varlen_attention(q, k, v, cu_seqlens, max(lengths), is_causal=True)
    attention = torch.nn.functional.scaled_dot_product_attention
    sequences = zip(*(x.double().transpose(0, 1).split(lengths, 1) for x in (q, k, v)), strict=True)
    expected = torch.cat([attention(*each, is_causal=True) for each in sequences], 1)
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return torch.allclose(out, expected.transpose(0, 1).float(), rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
