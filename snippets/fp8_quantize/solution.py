# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Quantise a matrix to 8-bit floats, with a scale for each group of columns in each row."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_M = 16  # rows a program


@triton.jit
def fp8_quantize_kernel(
    x_ptr, q_ptr, scale_ptr, M, K, stride_m, stride_k, BLOCK_M: tl.constexpr, GROUP: tl.constexpr
):
    """Quantise one group of GROUP columns in BLOCK_M rows. x is (M, K) and strided.

    q is (M, K) and scale is (M, cdiv(K, GROUP)), both contiguous.
    """
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    group = tl.program_id(1).to(tl.int64)
    offs_k = group * GROUP + tl.arange(0, GROUP)
    mask = (offs_m[:, None] < M) & (offs_k[None, :] < K)
    x_ptrs = x_ptr + offs_m[:, None] * stride_m + offs_k[None, :] * stride_k
    x = tl.load(x_ptrs, mask=mask, other=0.0).to(tl.float32)  # (BLOCK_M, GROUP)

    largest = tl.max(tl.abs(x), axis=1)  # (BLOCK_M,)
    scale = tl.maximum(largest, 1e-12) / 448.0  # 448 is the format's largest number
    q = (x / scale[:, None]).to(tl.float8e4nv)

    tl.store(q_ptr + offs_m[:, None] * K + offs_k[None, :], q, mask=mask)
    tl.store(scale_ptr + offs_m * tl.cdiv(K, GROUP) + group, scale, mask=offs_m < M)


def fp8_quantize(x: torch.Tensor, group_size: int = 128) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `q` and `scale`, such that `q[m, k] * scale[m, k // group_size]` is near `x[m, k]`."""
    if x.ndim != 2:
        raise ValueError(f"the shape of x must be (M, K), got {x.shape}")
    if x.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {x.dtype}")
    if not (x.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {x.device}: use a GPU, or set TRITON_INTERPRET=1")
    if not 1 <= group_size <= 1024 or group_size & (group_size - 1):
        raise ValueError(f"group_size must be a power of two up to 1024, got {group_size}")
    M, K = x.shape
    groups = triton.cdiv(K, group_size)
    q = x.new_empty((M, K), dtype=torch.float8_e4m3fn)
    scale = x.new_empty((M, groups), dtype=torch.float32)
    if q.numel() == 0:
        return q, scale

    grid = (triton.cdiv(M, BLOCK_M), groups)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU
        fp8_quantize_kernel[grid](x, q, scale, M, K, *x.stride(), BLOCK_M, group_size)
    return q, scale


def run(M: int = 20, K: int = 300) -> bool:
    """Return whether known fp8 values and scales are found again, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # These values need no rounding, which Triton's own interpreter gets wrong for fp8.
    values = (30 * torch.randn(M, K, device=device)).to(torch.float8_e4m3fn).float()
    values[:, ::128] = -448.0
    scales = 2.0 ** torch.randint(-8, 8, (M, triton.cdiv(K, 128)), device=device)
    q, scale = fp8_quantize(values * scales.repeat_interleave(128, dim=1)[:, :K])
    # A GPU's division may be off in the last two bits. That shows in a scale, and not in fp8.
    same_scales = torch.allclose(scale, scales, rtol=5e-7, atol=0)
    return same_scales and torch.allclose(q.float(), values, rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
