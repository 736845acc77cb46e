# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Softmax for rows that fit one block: one read and one write for each element."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
TILE = 2048  # the fewest elements a program
MAX_N = 2**16  # a row is one block; past half of this it already spills from registers


@triton.jit
def softmax_kernel(
    x_ptr, out_ptr, M, N, stride_m, stride_n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    """Normalise BLOCK_M whole rows: BLOCK_N >= N. x is (M, N) and strided; out is contiguous."""
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.arange(0, BLOCK_N).to(tl.int64)
    mask = (offs_m[:, None] < M) & (offs_n[None, :] < N)

    x_ptrs = x_ptr + offs_m[:, None] * stride_m + offs_n[None, :] * stride_n
    x = tl.load(x_ptrs, mask=mask, other=float("-inf")).to(tl.float32)  # (BLOCK_M, BLOCK_N)
    shifted = x - tl.max(x, axis=1)[:, None]
    weights = tl.exp(shifted)  # at most 1, so nothing overflows
    out = weights / tl.sum(weights, axis=1)[:, None]
    tl.store(out_ptr + offs_m[:, None] * N + offs_n[None, :], out, mask=mask)


def softmax(input: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """Return `torch.softmax(input, dim)`. As there, a row that is all `-inf` gives NaN."""
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    rows = input.movedim(dim, -1)
    out = input.new_empty(rows.shape)
    if out.numel() == 0:
        return out.movedim(-1, dim)
    x = rows.reshape(-1, rows.size(-1) if rows.ndim else 1)  # a view, if the strides allow
    M, N = x.shape
    if N > MAX_N:
        raise ValueError(f"N = {N} is past the limit of {MAX_N}: a row must fit one block")

    BLOCK_N = triton.next_power_of_2(N)
    BLOCK_M = max(TILE // BLOCK_N, 1)  # short rows share a program
    num_warps = min(max(BLOCK_N // 1024, 4), 16)
    grid = (triton.cdiv(M, BLOCK_M),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        softmax_kernel[grid](x, out, M, N, *x.stride(), BLOCK_M, BLOCK_N, num_warps=num_warps)
    return out.movedim(-1, dim)


def run(M: int = 64, N: int = 1000) -> bool:
    """Return whether `softmax(x)` matches torch's on large logits, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = 1000 + torch.randn(M, N, device=device)  # exp(1000) overflows
    expected = torch.softmax(x.double(), dim=-1).float()
    # A GPU's exp is off by about 1e-7 for each unit of its argument, which stays above -10 here.
    return torch.allclose(softmax(x), expected, rtol=5e-6, atol=0)


if __name__ == "__main__":
    print(run())
