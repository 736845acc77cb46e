# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Sum each row of a tensor, however long its rows are."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
TILE = 4096  # elements a step; like num_warps, chosen by timing on an H100


@triton.jit
def row_sum_kernel(
    x_ptr, out_ptr, M, N, stride_m, stride_n,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """Sum BLOCK_M rows of x, BLOCK_N columns at a time. x is (M, N) and strided; out is (M,).

    STAGES is how many steps of the loop may be under way at once.
    """
    # 64-bit indices and a 64-bit loop, so that nothing wraps in a tensor past 2**31 elements.
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for start in tl.range(0, tl.cast(N, tl.int64), BLOCK_N, num_stages=STAGES):
        offs_n = start + tl.arange(0, BLOCK_N).to(tl.int64)
        x_ptrs = x_ptr + offs_m[:, None] * stride_m + offs_n[None, :] * stride_n
        mask = (offs_m[:, None] < M) & (offs_n[None, :] < N)
        acc += tl.load(x_ptrs, mask=mask, other=0.0).to(tl.float32)

    tl.store(out_ptr + offs_m, tl.sum(acc, axis=1), mask=offs_m < M)


def row_sum(input: torch.Tensor) -> torch.Tensor:
    """Return `input.sum(dim=-1)`."""
    if input.ndim == 0:
        raise ValueError("the shape must have an axis to sum, got ()")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if input.numel() == 0:
        return input.new_zeros(input.shape[:-1])

    out = input.new_empty(input.shape[:-1])
    x = input.reshape(-1, input.shape[-1])  # a view, unless the leading axes cannot be merged
    M, N = x.shape
    BLOCK_N = min(triton.next_power_of_2(N), TILE)
    BLOCK_M = TILE // BLOCK_N  # short rows share a program
    STAGES = min(triton.cdiv(N, BLOCK_N), 4)
    grid = (triton.cdiv(M, BLOCK_M),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        row_sum_kernel[grid](x, out, M, N, *x.stride(), BLOCK_M, BLOCK_N, STAGES, num_warps=8)
    return out


def run(M: int = 8, N: int = 10_000) -> bool:
    """Return whether `row_sum(x)` matches `x.sum(dim=-1)`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, N, device=device)
    expected = x.double().sum(dim=-1).float()
    # Sums are near sqrt(N), and each level of additions rounds by 6e-8 of that. Allow about 30.
    return torch.allclose(row_sum(x), expected, rtol=1e-6, atol=2e-6 * N**0.5)


if __name__ == "__main__":
    print(run())
