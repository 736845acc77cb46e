# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Batched matrix multiplication C[i] = A[i] @ B[i], for any number of matrices."""

import torch
import triton
import triton.language as tl

MAX_AXIS = 65535  # the most programs that a grid's second or third axis holds
# Timed on an H100, among tiles that fit in 64 KB of shared memory.
SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 4, "num_stages": 4}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}


@triton.jit
def batched_matmul_kernel(
    a_ptr, b_ptr, c_ptr, first, M, N, K,
    stride_ai, stride_am, stride_ak, stride_bi, stride_bk, stride_bn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of C[i], where i is `first` plus the program's place on the third axis.

    A is (batch, M, K), B is (batch, K, N), and C is a contiguous (batch, M, N).
    """
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    i = first + tl.program_id(2).to(tl.int64)
    a_ptr += i * stride_ai
    b_ptr += i * stride_bi
    c_ptr += i * M * N

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")

    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def batched_matmul(input: torch.Tensor, mat2: torch.Tensor) -> torch.Tensor:
    """Return `torch.bmm(input, mat2)` for (batch, M, K) and (batch, K, N), with any strides."""
    a, b = input, mat2
    if a.ndim != 3 or b.ndim != 3 or b.shape[:2] != (a.shape[0], a.shape[2]):
        raise ValueError(f"shapes must be (batch, M, K), (batch, K, N), got {a.shape}, {b.shape}")
    if a.dtype != b.dtype or a.dtype not in CONFIGS:
        got = f"{a.dtype} and {b.dtype}"
        raise ValueError(f"dtypes must match and be one of {[*CONFIGS]}, got {got}")
    if a.device != b.device:
        raise ValueError(f"devices must match, got {a.device} and {b.device}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    (batch, M, K), N = a.shape, b.shape[2]
    config = CONFIGS[a.dtype]
    if (max_n := MAX_AXIS * config["BLOCK_N"]) < N:
        raise ValueError(f"N = {N} is past the limit of {max_n}: grid axis 1 holds 65535 tiles")
    if K > 2**30:
        raise ValueError(f"K = {K} is past the limit of 2**30: the loop counts in 32 bits")

    c = a.new_empty((batch, M, N))
    if c.numel() == 0:
        return c

    def grid(meta: dict[str, int]) -> tuple[int, int, int]:
        depth = min(batch - meta["first"], MAX_AXIS)
        return triton.cdiv(M, meta["BLOCK_M"]), triton.cdiv(N, meta["BLOCK_N"]), depth

    with torch.cuda.device(a.get_device()):
        for first in range(0, batch, MAX_AXIS):
            batched_matmul_kernel[grid](a, b, c, first, M, N, K, *a.stride(), *b.stride(), **config)
    return c


def run(batch: int = 3, M: int = 96, N: int = 80, K: int = 72) -> bool:
    """Return whether `batched_matmul` matches `torch.bmm`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(batch, M, K, device=device)
    b = torch.randn(batch, K, N, device=device)
    expected = torch.bmm(a.double(), b.double()).float()
    # The error of a float32 sum of K products grows like K; this is about ten times that error.
    return torch.allclose(batched_matmul(a, b), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
