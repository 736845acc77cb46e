# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Causal linear attention in chunks: scores within a chunk, and one matrix for all before it."""

import torch
import triton
import triton.language as tl

SINGLE = {"BLOCK_L": 16, "num_warps": 8, "num_stages": 1}  # exact products need more registers
HALF = {"BLOCK_L": 64, "num_stages": 2}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}
HEAD_SIZES = (16, 32, 64, 128)
WIDEST = 64  # columns of the state in one program, which holds them in registers


@triton.jit
def linear_attention_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, L, D: tl.constexpr, BLOCK_V: tl.constexpr, BLOCK_L: tl.constexpr
):
    """Compute BLOCK_V columns of one head, BLOCK_L tokens a step. The grid is (B * H, D / BLOCK_V).

    q, k, v and out are (B * H, L, D), and contiguous.
    """
    head, offs_d = tl.program_id(0).to(tl.int64), tl.arange(0, D)
    offs_v = tl.program_id(1) * BLOCK_V + tl.arange(0, BLOCK_V)

    state = tl.zeros((D, BLOCK_V), dtype=tl.float32)  # the sum of k.T @ v over earlier chunks
    for start in range(0, L, BLOCK_L):
        offs_l = start + tl.arange(0, BLOCK_L)
        rows, mask = (head * L + offs_l[:, None]) * D, offs_l[:, None] < L
        q = tl.load(q_ptr + rows + offs_d[None, :], mask=mask, other=0.0)  # (BLOCK_L, D)
        k = tl.load(k_ptr + rows + offs_d[None, :], mask=mask, other=0.0)
        v = tl.load(v_ptr + rows + offs_v[None, :], mask=mask, other=0.0)  # (BLOCK_L, BLOCK_V)

        scores = tl.dot(q, k.T, input_precision="ieee")  # (BLOCK_L, BLOCK_L)
        scores = tl.where(offs_l[None, :] <= offs_l[:, None], scores, 0.0)
        acc = tl.dot(scores.to(v.dtype), v, input_precision="ieee")  # from this chunk
        acc = tl.dot(q, state.to(q.dtype), acc, input_precision="ieee")  # from all earlier ones
        tl.store(out_ptr + rows + offs_v[None, :], acc, mask=mask)
        state = tl.dot(k.T, v, state, input_precision="ieee")


def linear_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Return `(query @ key.mT).tril() @ value`, for three tensors of shape (B, H, L, D)."""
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
    if max(B * H, L) > 2**30:
        raise ValueError(f"the shape {q.shape} is past the limit of 2**30 for B * H and for L")

    out, config, BLOCK_V = torch.empty_like(q), CONFIGS[q.dtype], min(D, WIDEST)
    grid = (B * H, D // BLOCK_V)
    with torch.cuda.device(q.get_device()):
        linear_attention_kernel[grid](q, k, v, out, L, D, BLOCK_V, **config)
    return out


def run(B: int = 1, H: int = 2, L: int = 100, D: int = 32) -> bool:
    """Return whether `linear_attention` matches the plain formula, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(B, H, L, D, device=device) for _ in range(3))
    expected = ((q.double() @ k.double().mT).tril() @ v.double()).float()
    # An output is a sum of up to L * D terms near 1, each of which may bring a rounding of 6e-8.
    return torch.allclose(linear_attention(q, k, v), expected, rtol=1e-6, atol=2e-7 * L * D)


if __name__ == "__main__":
    print(run())
