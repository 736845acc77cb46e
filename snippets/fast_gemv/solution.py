# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix-vector product y = A @ x at the speed of memory, whatever the shape of A."""

import functools

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
MAX_WARPS = 16 if torch.version.hip else 32  # 1024 threads; an AMD warp can have 64


@triton.jit
def fast_gemv_kernel(
    a_ptr, x_ptr, out_ptr, M, K, stride_am, stride_ak, stride_x,
    BLOCK_M: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Sum BLOCK_M rows of A * x over one split of K, into `out`: contiguous (splits, M)."""
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    split, splits = tl.program_id(1).to(tl.int64), tl.num_programs(1).to(tl.int64)

    acc = tl.zeros((BLOCK_M, BLOCK_K), dtype=tl.float32)
    for k in range(split * BLOCK_K, K, splits * BLOCK_K):  # the splits take blocks in turn
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)[None, :]
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k * stride_ak
        mask = (offs_m[:, None] < M) & (offs_k < K)
        # A is read once, so it should not push x, or anything else, out of the cache.
        a = tl.load(a_ptrs, mask=mask, other=0.0, eviction_policy="evict_first")
        x = tl.load(x_ptr + offs_k * stride_x, mask=offs_k < K, other=0.0)  # (1, BLOCK_K)
        acc += a.to(tl.float32) * x.to(tl.float32)
    tl.store(out_ptr + split * M + offs_m, tl.sum(acc, axis=1), mask=offs_m < M)


@triton.jit
def sum_splits_kernel(parts_ptr, y_ptr, M, splits, BLOCK_S: tl.constexpr, BLOCK: tl.constexpr):
    """Add up BLOCK columns of `parts`, shape (splits, M), into y. BLOCK_S >= splits."""
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    offs_s = tl.arange(0, BLOCK_S)
    inside = (offs_s[:, None] < splits) & (offs[None, :] < M)
    parts = tl.load(parts_ptr + offs_s[:, None] * M + offs[None, :], mask=inside, other=0.0)
    tl.store(y_ptr + offs, tl.sum(parts, axis=0), mask=offs < M)


@functools.lru_cache(maxsize=1024)
def plan(M: int, K: int, itemsize: int, by_column: bool, sms: int) -> tuple[dict[str, int], int]:
    """Return the block and the number of splits, by rules that were timed on an H100."""
    rows, cols = triton.next_power_of_2(M), triton.next_power_of_2(K)
    if by_column:  # tall blocks, 128 bytes of each column
        BLOCK_M = min(rows, 128 // itemsize)
        BLOCK_K, warps, programs = min(cols, 16384 // itemsize // BLOCK_M), 8, 4 * sms
    elif K <= 512:  # a warp takes several short rows, and sums them without waiting for another
        BLOCK_M, BLOCK_K, warps, programs = min(rows, 1024 // cols), cols, 1, 1
    elif 2 * sms < M:  # enough rows: small programs, with 8 elements a thread
        BLOCK_M, BLOCK_K, programs = 1, min(cols, 2048), 1
        warps = BLOCK_K // 256
    else:  # few rows: one program, as large as can be, for each multiprocessor
        BLOCK_M, BLOCK_K, programs = 1, min(cols, 32768 // itemsize), sms
        warps = min(BLOCK_K // 256, MAX_WARPS)
    splits = max(1, min(programs // triton.cdiv(M, BLOCK_M), K // (4 * BLOCK_K), 256))
    return {"BLOCK_M": BLOCK_M, "BLOCK_K": BLOCK_K, "num_warps": warps}, splits


def fast_gemv(a: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """Return `a @ x` for `a` of shape (M, K) and `x` of shape (K,), with any strides."""
    if a.ndim != 2 or x.shape != a.shape[1:]:
        raise ValueError(f"shapes must be (M, K) and (K,), got {a.shape} and {x.shape}")
    if a.dtype != x.dtype or a.dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {a.dtype} and {x.dtype}")
    if a.device != x.device:
        raise ValueError(f"devices must match, got {a.device} and {x.device}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    M, K = a.shape
    if M == 0 or K == 0:
        return a.new_zeros(M)

    sms = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 4
    by_column = M > 1 and a.stride(0) < a.stride(1)
    config, splits = plan(M, K, a.element_size(), by_column, sms)
    y = a.new_empty(M)
    out = y if splits == 1 else a.new_empty((splits, M), dtype=torch.float32)

    def grid(meta: dict[str, int]) -> tuple[int, int]:
        return triton.cdiv(M, meta["BLOCK_M"]), splits

    with torch.cuda.device_of(a):  # Triton launches on the current GPU, not the tensor's
        fast_gemv_kernel[grid](a, x, out, M, K, *a.stride(), *x.stride(), **config)
        if splits > 1:
            BLOCK_S = triton.next_power_of_2(splits)
            sum_splits_kernel[(triton.cdiv(M, 32),)](out, y, M, splits, BLOCK_S, BLOCK=32)
    return y


def run(M: int = 128, K: int = 256) -> bool:
    """Return whether `fast_gemv` matches `a @ x` on random data, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    x = torch.randn(K, device=device)
    expected = (a.double() @ x.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that.
    return torch.allclose(fast_gemv(a, x), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
