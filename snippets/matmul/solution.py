# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Tiled matrix multiplication C = A @ B."""

import torch
import triton
import triton.language as tl

# Timed on an H100 at sizes 1024 and 4096, among tiles that fit in 64 KB of shared memory.
SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 4, "num_stages": 4}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}


@triton.jit
def matmul_kernel(
    a_ptr, b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one (BLOCK_M, BLOCK_N) tile of C. A is (M, K), B is (K, N)."""
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        # Without "ieee", a GPU cuts float32 operands down to TF32's 10 fraction bits.
        acc = tl.dot(a, b, acc, input_precision="ieee")

    c_ptrs = c_ptr + offs_m[:, None] * stride_cm + offs_n[None, :] * stride_cn
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Return `a @ b` for shapes (M, K) and (K, N), with any strides."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    if a.dtype != b.dtype or a.dtype not in CONFIGS:
        got = f"{a.dtype} and {b.dtype}"
        raise ValueError(f"dtypes must match and be one of {[*CONFIGS]}, got {got}")
    if a.device != b.device:
        raise ValueError(f"devices must match, got {a.device} and {b.device}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    (M, K), N = a.shape, b.shape[1]
    config = CONFIGS[a.dtype]
    if (max_n := 65535 * config["BLOCK_N"]) < N:
        raise ValueError(f"N = {N} is past the limit of {max_n}: grid axis 1 holds 65535 tiles")
    if K > 2**30:
        raise ValueError(f"K = {K} is past the limit of 2**30: the loop counts in 32 bits")

    c = a.new_empty((M, N))
    if c.numel() == 0:
        return c

    def grid(meta: dict[str, int]) -> tuple[int, int]:
        return triton.cdiv(M, meta["BLOCK_M"]), triton.cdiv(N, meta["BLOCK_N"])

    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not a's
        matmul_kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), *c.stride(), **config)
    return c


def run(M: int = 128, N: int = 128, K: int = 128) -> bool:
    """Return whether `matmul` matches `a @ b`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    b = torch.randn(K, N, device=device)
    expected = (a.double() @ b.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that, which is far too tight for TF32.
    return torch.allclose(matmul(a, b), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
