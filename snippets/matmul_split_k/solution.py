# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix multiplication C = A @ B for few tiles and a long K, which several programs share."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# The fastest tiles timed on an H100 among those that fit in 64 KB of shared memory.
SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 64, "num_warps": 4, "num_stages": 4}
MIN_SPAN = 256  # a shorter share of K does not pay for its partial tile


@triton.jit
def matmul_split_k_kernel(
    a_ptr, b_ptr, parts_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Sum one tile over one split of K, into `parts`: contiguous float32 (splits, M, N)."""
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    tile, split = tl.program_id(0).to(tl.int64), tl.program_id(1)
    tiles_n = (N - 1) // BLOCK_N + 1
    offs_m = tile // tiles_n * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tile % tiles_n * BLOCK_N + tl.arange(0, BLOCK_N)
    # A whole number of blocks, so that no block reaches into the next split.
    span = tl.cdiv(K, tl.num_programs(1) * BLOCK_K) * BLOCK_K

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(split * span, tl.minimum((split + 1) * span, K), BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")

    parts_ptrs = parts_ptr + (split.to(tl.int64) * M + offs_m[:, None]) * N + offs_n[None, :]
    tl.store(parts_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


@triton.jit
def sum_splits_kernel(parts_ptr, c_ptr, size, splits, BLOCK_S: tl.constexpr, BLOCK: tl.constexpr):
    """Add up BLOCK columns of `parts`, seen as (splits, size), into C. BLOCK_S >= splits."""
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    offs_s = tl.arange(0, BLOCK_S).to(tl.int64)
    mask = (offs_s[:, None] < splits) & (offs[None, :] < size)
    parts = tl.load(parts_ptr + offs_s[:, None] * size + offs[None, :], mask=mask, other=0.0)
    tl.store(c_ptr + offs, tl.sum(parts, axis=0), mask=offs < size)


def matmul_split_k(a: torch.Tensor, b: torch.Tensor, splits: int | None = None) -> torch.Tensor:
    """Return `a @ b` for shapes (M, K) and (K, N). By default, `splits` fills the GPU."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    if a.dtype != b.dtype or a.dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {a.dtype} and {b.dtype}")
    if a.device != b.device:
        raise ValueError(f"devices must match, got {a.device} and {b.device}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    (M, K), N = a.shape, b.shape[1]
    if K > 2**30:
        raise ValueError(f"K = {K} is past the limit of 2**30: the loop counts in 32 bits")
    if splits is not None and not 1 <= splits <= 256:
        raise ValueError(f"splits must be from 1 to 256, got {splits}")

    c = a.new_empty((M, N))
    if c.numel() == 0:
        return c
    config = SINGLE if a.dtype == torch.float32 else HALF
    tiles = triton.cdiv(M, config["BLOCK_M"]) * triton.cdiv(N, config["BLOCK_N"])
    if splits is None:
        sms = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 4
        splits = max(1, min(2 * sms // tiles, K // MIN_SPAN, 256))
    parts = a.new_empty((splits, M, N), dtype=torch.float32)
    BLOCK_S = triton.next_power_of_2(splits)
    BLOCK = 2048 // BLOCK_S

    def grid(meta: dict[str, int]) -> tuple[int, int]:
        return triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]), splits

    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not a's
        matmul_split_k_kernel[grid](a, b, parts, M, N, K, *a.stride(), *b.stride(), **config)
        sum_splits_kernel[(triton.cdiv(M * N, BLOCK),)](parts, c, M * N, splits, BLOCK_S, BLOCK)
    return c


def run(M: int = 32, N: int = 32, K: int = 1024) -> bool:
    """Return whether `matmul_split_k` matches `a @ b`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    b = torch.randn(K, N, device=device)
    expected = (a.double() @ b.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that, which is far too tight for TF32.
    return torch.allclose(matmul_split_k(a, b), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
