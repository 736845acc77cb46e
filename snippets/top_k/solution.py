# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""The k largest elements of each row, found by sorting keys that hold a value and its column."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_N = 1024  # elements a step
MAX_K = 256
MAX_N = 2**30  # so that a column fits the low half of a key


@triton.jit
def pack(x, cols):
    """Return int64 keys that sort as the float32 x does, NaN highest, and ties by falling cols."""
    bits = x.to(tl.int32, bitcast=True)
    size = bits & 0x7FFFFFFF  # without the sign, the bits of a float rise as it does
    rank = tl.where(bits < 0, -size, size)
    rank = tl.where(x != x, 0x7FFFFFFF, rank)
    return (rank.to(tl.int64) << 32) - cols


@triton.jit
def top_k_kernel(
    x_ptr, values_ptr, indices_ptr, N, k, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    """Find one row's k best: BLOCK_K >= k. x is (M, N), the outputs (M, k); all contiguous."""
    m = tl.program_id(0).to(tl.int64)

    best = tl.full((BLOCK_K,), -(2**63), dtype=tl.int64)  # below every key
    for start in range(0, N, BLOCK_N):
        offs_n = start + tl.arange(0, BLOCK_N)
        x = tl.load(x_ptr + m * N + offs_n, mask=offs_n < N, other=float("-inf"))
        rivals = tl.topk(pack(x.to(tl.float32), offs_n), BLOCK_K)
        best = tl.topk(tl.interleave(best, rivals), BLOCK_K)

    offs_k = tl.arange(0, BLOCK_K)
    mask = offs_k < k
    cols = (-best).to(tl.int32)  # the low half
    values = tl.load(x_ptr + m * N + cols, mask=mask, other=0.0)
    tl.store(values_ptr + m * k + offs_k, values, mask=mask)
    tl.store(indices_ptr + m * k + offs_k, cols, mask=mask)


def top_k(input: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the values and indices of `torch.topk(input, k)`. Of equals, the first comes first."""
    N = input.shape[-1] if input.ndim else 0
    if not (1 <= k <= min(N, MAX_K) and N <= MAX_N):
        raise ValueError(f"k = {k} must be from 1 to {MAX_K}, and k <= N = {N} <= {MAX_N}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    x, M = input.contiguous(), input.numel() // N
    values = x.new_empty((*x.shape[:-1], k))
    indices = torch.empty_like(values, dtype=torch.int64)
    BLOCK_K = max(triton.next_power_of_2(k), 8)  # one compilation serves every small k

    grid = (M,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        top_k_kernel[grid](x, values, indices, N, k, BLOCK_N, BLOCK_K)
    return values, indices


def run(M: int = 3, N: int = 2500, k: int = 5) -> bool:
    """Return whether `top_k` matches a stable sort, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randint(-500, 500, (M, N), device=device).float()  # few values, so there are ties
    expected = x.sort(dim=-1, descending=True, stable=True)
    # Nothing is rounded, so the values and the indices must agree exactly.
    pairs = zip(top_k(x, k), expected, strict=True)
    return all(torch.allclose(ours, theirs[:, :k], rtol=0, atol=0) for ours, theirs in pairs)


if __name__ == "__main__":
    print(run())
