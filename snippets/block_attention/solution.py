# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Attention over short sequences: a whole head fits in one program's blocks."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
HEAD_SIZES = (16, 32, 64, 128)
LONGEST = 64  # queries or keys: a head's inputs and scores must all fit on the chip


@triton.jit
def block_attention_kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, L, S,
    CAUSAL: tl.constexpr, D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Compute one whole head: BLOCK_M >= L and BLOCK_N >= S.

    q and out are (B * H, L, D), and k and v are (B * H, S, D). All are contiguous.
    """
    head = tl.program_id(0).to(tl.int64)
    offs_m, offs_n, offs_d = tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N), tl.arange(0, D)
    queries = (head * L + offs_m[:, None]) * D + offs_d[None, :]
    keys = (head * S + offs_n[:, None]) * D + offs_d[None, :]
    q = tl.load(q_ptr + queries, mask=offs_m[:, None] < L, other=0.0)  # (BLOCK_M, D)
    k = tl.load(k_ptr + keys, mask=offs_n[:, None] < S, other=0.0)  # (BLOCK_N, D)

    scores = tl.dot(q, k.T, input_precision="ieee") * D**-0.5  # (BLOCK_M, BLOCK_N)
    scores = tl.where(offs_n[None, :] < S, scores, float("-inf"))
    if CAUSAL:
        scores = tl.where(offs_n[None, :] <= offs_m[:, None], scores, float("-inf"))

    p = tl.exp(scores - tl.max(scores, axis=1)[:, None])
    total = tl.sum(p, axis=1)
    v = tl.load(v_ptr + keys, mask=offs_n[:, None] < S, other=0.0)
    acc = tl.dot(p.to(v.dtype), v, input_precision="ieee")  # (BLOCK_M, D)
    tl.store(out_ptr + queries, acc / total[:, None], mask=offs_m[:, None] < L)


def block_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *, is_causal: bool = False
) -> torch.Tensor:
    """Return what `scaled_dot_product_attention` does, for (B, H, L, D) and twice (B, H, S, D)."""
    q, k, v = query.contiguous(), key.contiguous(), value.contiguous()
    (B, H, L, D), S = q.shape, k.shape[2]
    if not k.shape == v.shape == (B, H, S, D):
        raise ValueError(f"key and value must have shape {B, H, S, D}, got {k.shape}, {v.shape}")
    if not q.dtype == k.dtype == v.dtype or q.dtype not in DTYPES:
        raise ValueError(f"the dtypes must match and be one of {DTYPES}")
    if not q.device == k.device == v.device or not (q.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if D not in HEAD_SIZES:
        raise ValueError(f"the head size must be one of {HEAD_SIZES}, got {D}")
    if max(L, S) > LONGEST:
        raise ValueError(f"L = {L} or S = {S} is past the limit of {LONGEST}: a head is one block")
    if q.numel() == 0 or S == 0:
        return torch.zeros_like(q)

    out = torch.empty_like(q)
    BLOCK_M, BLOCK_N = (max(triton.next_power_of_2(n), 16) for n in (L, S))  # 16 for tl.dot
    grid = (B * H,)
    with torch.cuda.device(q.get_device()):
        block_attention_kernel[grid](q, k, v, out, L, S, is_causal, D, BLOCK_M, BLOCK_N)
    return out


def run(B: int = 2, H: int = 3, L: int = 25, D: int = 32) -> bool:
    """Return whether causal `block_attention` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v = (torch.randn(B, H, L, D, device=device) for _ in range(3))
    attention = torch.nn.functional.scaled_dot_product_attention
    expected = attention(q.double(), k.double(), v.double(), is_causal=True).float()
    # An average of values near 1, with weights good to about 1e-6. TF32 would miss by 1e-3.
    return torch.allclose(block_attention(q, k, v, is_causal=True), expected, rtol=0, atol=1e-5)


if __name__ == "__main__":
    print(run())
