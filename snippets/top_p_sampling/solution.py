# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Draw a token from the likeliest ones that make up a share top_p, with no sort."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
WIDEST = 8192  # tokens a step


@triton.jit
def mass_from(row_ptr, V, cut, BLOCK_V: tl.constexpr):
    """Return the float32 sum of those among the row's V weights that are at least `cut`."""
    acc = tl.zeros((BLOCK_V,), dtype=tl.float32)
    for start in range(0, V, BLOCK_V):
        offs_v = start + tl.arange(0, BLOCK_V)
        w = tl.load(row_ptr + offs_v, mask=offs_v < V, other=0.0).to(tl.float32)
        acc += tl.where(w >= cut, w, 0.0)
    return tl.sum(acc, axis=0)


@triton.jit
def top_p_sampling_kernel(probs_ptr, draws_ptr, out_ptr, V, top_p, BLOCK_V: tl.constexpr):
    """Choose one row's token. probs is (B, V), and draws and out are (B,). All are contiguous."""
    b = tl.program_id(0).to(tl.int64)
    row_ptr = probs_ptr + b * V
    limit = top_p * mass_from(row_ptr, V, 0.0, BLOCK_V)

    # The cut is the largest float from which on the mass exceeds the limit. Floats that are not
    # negative are ordered as their bits are, so settle those bits from the highest down.
    bits = 0
    for place in range(30, -1, -1):
        trial = bits | (1 << place)
        mass = mass_from(row_ptr, V, trial.to(tl.float32, bitcast=True), BLOCK_V)
        bits = tl.where(mass > limit, trial, bits)
    cut = bits.to(tl.float32, bitcast=True)

    # Lay the kept weights end to end, and find the last that starts at or before the goal.
    goal = tl.load(draws_ptr + b) * mass_from(row_ptr, V, cut, BLOCK_V)
    token, carry = -1, 0.0
    for start in range(0, V, BLOCK_V):
        offs_v = start + tl.arange(0, BLOCK_V)
        w = tl.load(row_ptr + offs_v, mask=offs_v < V, other=0.0).to(tl.float32)
        kept = tl.where(w >= cut, w, 0.0)
        before = carry + (tl.cumsum(kept, axis=0) - kept)
        token = tl.max(tl.where((kept > 0) & (before <= goal), offs_v, token), axis=0)
        carry += tl.sum(kept, axis=0)
    tl.store(out_ptr + b, token)


def top_p_sampling(probs: torch.Tensor, draws: torch.Tensor, top_p: float) -> torch.Tensor:
    """Return a token for each row of `probs`. `draws` is `torch.rand(B)`, on the same device."""
    if probs.ndim != 2 or draws.shape != probs.shape[:1]:
        raise ValueError(f"shapes must be (B, V) and (B,), got {probs.shape} and {draws.shape}")
    if probs.dtype not in DTYPES or draws.dtype != torch.float32:
        raise ValueError(f"dtypes must be in {DTYPES} and float32, got {probs.dtype, draws.dtype}")
    if probs.device != draws.device or not (probs.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("both tensors must be on one device: a GPU, unless TRITON_INTERPRET=1")
    if not 0 <= top_p <= 1:
        raise ValueError(f"top_p must be in [0, 1], got {top_p}")
    probs, draws, (B, V) = probs.contiguous(), draws.contiguous(), probs.shape
    out = probs.new_empty(B, dtype=torch.int64)

    BLOCK_V = min(triton.next_power_of_2(max(V, 1)), WIDEST)
    num_warps = max(BLOCK_V // 512, 1)
    grid = (B,)
    with torch.cuda.device(probs.get_device()):  # Triton launches on the current GPU
        top_p_sampling_kernel[grid](probs, draws, out, V, top_p, BLOCK_V, num_warps=num_warps)
    return out


def run(B: int = 3, V: int = 300, top_p: float = 0.75) -> bool:
    """Return whether `top_p_sampling` follows the definition, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Whole weights and draws in sixteenths, so that no rounding can tip a choice.
    probs = (torch.rand(B, V, device=device) ** 8 * 1000).ceil()
    draws = torch.randint(0, 16, (B,), device=device) / 16
    others = probs[:, None, :]
    heavier = (others * (others > probs[:, :, None])).sum(2)
    running = (probs * (heavier <= top_p * probs.sum(1, keepdim=True))).cumsum(1)
    expected = (running <= draws[:, None] * running[:, -1:]).sum(1)
    return torch.equal(top_p_sampling(probs, draws, top_p), expected)


if __name__ == "__main__":
    print(run())
