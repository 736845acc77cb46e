# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Add every element of one vector to every element of another: out[m, n] = x[m] + y[n]."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_M, BLOCK_N = 16, 256  # like num_warps, chosen by timing on an H100
MAX_N = 65535 * BLOCK_N  # a grid's second axis holds 65535 programs


@triton.jit
def outer_add_kernel(x_ptr, y_ptr, out_ptr, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Write one (BLOCK_M, BLOCK_N) tile of out. x is (M,), y is (N,), out is (M, N); no gaps."""
    # 64-bit indices, so that offs_m * N does not wrap in an output past 2**31 elements.
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)

    x = tl.load(x_ptr + offs_m, mask=offs_m < M, other=0.0)  # (BLOCK_M,)
    y = tl.load(y_ptr + offs_n, mask=offs_n < N, other=0.0)  # (BLOCK_N,)
    tile = x[:, None] + y[None, :]  # (BLOCK_M, BLOCK_N)

    mask = (offs_m[:, None] < M) & (offs_n[None, :] < N)
    tl.store(out_ptr + offs_m[:, None] * N + offs_n[None, :], tile, mask=mask)


def outer_add(input: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """Return `input[:, None] + other[None, :]` for two vectors."""
    if input.ndim != 1 or other.ndim != 1:
        raise ValueError(f"shapes must be (M,) and (N,), got {input.shape} and {other.shape}")
    if input.dtype != other.dtype or input.dtype not in DTYPES:
        got = f"{input.dtype} and {other.dtype}"
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {got}")
    if input.device != other.device:
        raise ValueError(f"devices must match, got {input.device} and {other.device}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    M, N = input.numel(), other.numel()
    if N > MAX_N:
        raise ValueError(f"N = {N} is past the limit of {MAX_N}: grid axis 1 holds 65535 tiles")
    x, y = input.contiguous(), other.contiguous()
    out = x.new_empty((M, N))
    if out.numel() == 0:
        return out

    grid = (triton.cdiv(M, BLOCK_M), triton.cdiv(N, BLOCK_N))
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        outer_add_kernel[grid](x, y, out, M, N, BLOCK_M=BLOCK_M, BLOCK_N=BLOCK_N, num_warps=4)
    return out


def run(M: int = 100, N: int = 300) -> bool:
    """Return whether `outer_add` matches torch's broadcasting, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, device=device)
    y = torch.randn(N, device=device)
    # Both sides round the same sum once, so they must agree exactly.
    return torch.allclose(outer_add(x, y), x[:, None] + y[None, :], rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
