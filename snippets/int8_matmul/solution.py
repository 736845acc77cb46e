# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""The product of two int8 matrices, with a scale for each row of A and each column of B."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
CONFIG = {"BLOCK_M": 64, "BLOCK_N": 128, "BLOCK_K": 64, "num_warps": 4, "num_stages": 3}


@triton.jit
def int8_matmul_kernel(
    a_ptr, b_ptr, scale_a_ptr, scale_b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn, stride_scale_a, stride_scale_b,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of the contiguous C. The grid is 1-D.

    A is (M, K) and B is (K, N), both int8. scale_a is (M,) and scale_b is (N,), both float32.
    """
    pid, tiles_n = tl.program_id(0), tl.cdiv(N, BLOCK_N)
    tile_m, tile_n = pid // tiles_n, pid % tiles_n
    offs_m = tile_m.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tile_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.int32)
    for k in range(0, K, BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0)
        acc = tl.dot(a, b, acc, out_dtype=tl.int32)

    # Neither scale depends on k, so both wait until the sum is done.
    scale_a = tl.load(scale_a_ptr + offs_m * stride_scale_a, mask=offs_m < M, other=0.0)
    scale_b = tl.load(scale_b_ptr + offs_n * stride_scale_b, mask=offs_n < N, other=0.0)
    c = acc.to(tl.float32) * scale_a[:, None] * scale_b[None, :]
    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, c, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def int8_matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    scale_a: torch.Tensor,
    scale_b: torch.Tensor,
    out_dtype: torch.dtype = torch.bfloat16,
) -> torch.Tensor:
    """Return `(a @ b) * scale_a[:, None] * scale_b` for int8 of shapes (M, K) and (K, N).

    It is fastest when `b` is `weight.T`, so that both matrices are dense along K.
    """
    tensors = (a, b, scale_a, scale_b)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"shapes must be (M, K) and (K, N), got {a.shape} and {b.shape}")
    (M, K), N = a.shape, b.shape[1]
    if scale_a.shape != (M,) or scale_b.shape != (N,):
        got = f"{scale_a.shape} and {scale_b.shape}"
        raise ValueError(f"the scales must have shapes ({M},) and ({N},), got {got}")
    if (got := [x.dtype for x in tensors]) != [torch.int8] * 2 + [torch.float32] * 2:
        raise ValueError(f"dtypes must be int8 for a and b, float32 for the scales, got {got}")
    if out_dtype not in DTYPES:
        raise ValueError(f"out_dtype must be one of {DTYPES}, got {out_dtype}")
    if any(x.device != a.device for x in tensors):
        raise ValueError(f"devices must match, got {[x.device for x in tensors]}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    if torch.is_grad_enabled() and (scale_a.requires_grad or scale_b.requires_grad):
        raise ValueError("int8_matmul has no gradient: call it under torch.no_grad()")
    if K >= 2**17:
        raise ValueError(f"K = {K} is past the limit of 2**17 - 1: an int32 sum could overflow")
    if max(M, N) > 2**30:
        raise ValueError(f"sizes {M, N} are past the limit of 2**30: tiles are counted in 32 bits")

    c = a.new_empty((M, N), dtype=out_dtype)
    if c.numel() == 0:
        return c
    strides = (*a.stride(), *b.stride(), *scale_a.stride(), *scale_b.stride())

    def grid(meta: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    with torch.cuda.device(a.get_device()):
        int8_matmul_kernel[grid](*tensors, c, M, N, K, *strides, **CONFIG)
    return c


def quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return int8 values and a float32 scale for each row, whose product is close to `x`."""
    scale = (x.float().abs().amax(dim=1) / 127).clamp(min=1e-30)  # a row of zeros has a scale too
    return (x.float() / scale[:, None]).round().to(torch.int8), scale


def run(M: int = 100, N: int = 150, K: int = 200) -> bool:
    """Return whether `int8_matmul` matches the float64 product, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a, scale_a = quantize(torch.randn(M, K, device=device))
    weight, scale_b = quantize(torch.randn(N, K, device=device))
    expected = ((a.double() @ weight.double().T) * scale_a[:, None] * scale_b).float()
    out = int8_matmul(a, weight.T, scale_a, scale_b, torch.float32)
    # The sum is exact. Three roundings of 6e-8 follow it, and the reference has one.
    return torch.allclose(out, expected, rtol=3e-7, atol=0)


if __name__ == "__main__":
    print(run())
