# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Copy a matrix into its transpose, with reads and writes that are both coalesced."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_M, BLOCK_N = 128, 64  # like num_warps, chosen by timing on an H100


@triton.jit
def transpose_kernel(
    x_ptr, out_ptr, M, N, stride_m, stride_n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    """Move one (BLOCK_M, BLOCK_N) tile of x. x is (M, N) and strided; out is (N, M), contiguous."""
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    pid = tl.program_id(0).to(tl.int64)
    tiles_m = (M - 1) // BLOCK_M + 1
    offs_m = pid % tiles_m * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = pid // tiles_m * BLOCK_N + tl.arange(0, BLOCK_N)
    mask = (offs_m[:, None] < M) & (offs_n[None, :] < N)

    x_ptrs = x_ptr + offs_m[:, None] * stride_m + offs_n[None, :] * stride_n
    out_ptrs = out_ptr + offs_m[:, None] + offs_n[None, :] * M  # x[m, n] goes to out[n, m]
    tl.store(out_ptrs, tl.load(x_ptrs, mask=mask, other=0.0), mask=mask)


def transpose(input: torch.Tensor) -> torch.Tensor:
    """Return `input.t().contiguous()`, always as a copy, for a matrix with any strides."""
    if input.ndim != 2:
        raise ValueError(f"the shape must be (M, N), got {input.shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    M, N = input.shape
    out = input.new_empty((N, M))
    if out.numel() == 0:
        return out

    grid = (triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N),)
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        transpose_kernel[grid](input, out, M, N, *input.stride(), BLOCK_M, BLOCK_N, num_warps=8)
    return out


def run(M: int = 100, N: int = 300) -> bool:
    """Return whether `transpose(x)` matches `x.t()` on a view, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, 2 * N, device=device)[:, ::2]  # every other column, to test the strides
    # Values are only moved, so they must agree exactly.
    return torch.allclose(transpose(x), x.t(), rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
