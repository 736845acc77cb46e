# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""The product of two fp8 matrices whose scales change along K, from group to group."""

import torch
import triton
import triton.language as tl

BLOCK_M, BLOCK_N = 64, 128


@triton.jit
def fp8_matmul_kernel(
    a_ptr, b_ptr, scale_a_ptr, scale_b_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_bk, stride_bn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    """Compute one (BLOCK_M, BLOCK_N) tile of C. A is (M, K) and B is (K, N), fp8 and strided.

    scale_a is (M, cdiv(K, GROUP)) and scale_b is (cdiv(K, GROUP), cdiv(N, GROUP)). They and C
    are contiguous.
    """
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    groups_k, groups_n = tl.cdiv(K, GROUP), tl.cdiv(N, GROUP)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for g in range(groups_k):
        offs_k = g * GROUP + tl.arange(0, GROUP).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        scale_a = tl.load(scale_a_ptr + offs_m * groups_k + g, mask=offs_m < M, other=0.0)
        scale_b = tl.load(scale_b_ptr + g * groups_n + offs_n // GROUP, mask=offs_n < N, other=0.0)
        # The scales hold for this step alone, so its product is scaled before it joins the sum.
        acc += tl.dot(a, b) * scale_a[:, None] * scale_b[None, :]

    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def fp8_matmul(
    a: torch.Tensor, b: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor,
    group_size: int = 128,
) -> torch.Tensor:  # fmt: skip
    """Return the scaled matrices' product in bfloat16. A layer passes `weight.T` for `b`."""
    if group_size not in (32, 64, 128):
        raise ValueError(f"group_size must be 32, 64 or 128, got {group_size}")
    tensors, (M, K), N = (a, b, scale_a, scale_b), a.shape, b.shape[-1]
    groups_k, groups_n = triton.cdiv(K, group_size), triton.cdiv(N, group_size)
    shapes = [(M, K), (K, N), (M, groups_k), (groups_k, groups_n)]
    if (got := [x.shape for x in tensors]) != shapes:
        raise ValueError(f"shapes must be {shapes}, got {got}")
    if (got := [x.dtype for x in tensors]) != [torch.float8_e4m3fn] * 2 + [torch.float32] * 2:
        raise ValueError(f"dtypes must be float8_e4m3fn, and float32 for the scales, got {got}")
    if any(x.device != a.device for x in tensors):
        raise ValueError(f"devices must match, got {[x.device for x in tensors]}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    c = a.new_empty((M, N), dtype=torch.bfloat16)
    if c.numel() == 0:
        return c

    scale_a, scale_b = scale_a.contiguous(), scale_b.contiguous()
    grid = (triton.cdiv(M, BLOCK_M), triton.cdiv(N, BLOCK_N))
    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU
        fp8_matmul_kernel[grid](
            a, b, scale_a, scale_b, c, M, N, K, *a.stride(), *b.stride(),
            BLOCK_M, BLOCK_N, group_size,
        )  # fmt: skip
    return c


def run(M: int = 70, N: int = 150, K: int = 300) -> bool:
    """Return whether `fp8_matmul` matches the float64 product, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device).to(torch.float8_e4m3fn)
    b = torch.randn(N, K, device=device).to(torch.float8_e4m3fn).T
    scale_a = torch.rand(M, triton.cdiv(K, 128), device=device)
    scale_b = torch.rand(triton.cdiv(K, 128), triton.cdiv(N, 128), device=device)
    m, n, k = (torch.arange(size, device=device) for size in (M, N, K))
    wide_a = a.double() * scale_a[m[:, None], k // 128]
    wide_b = b.double() * scale_b[k[:, None] // 128, n // 128]
    out = fp8_matmul(a, b, scale_a, scale_b).double()
    # rtol is for bfloat16. atol is for the tensor cores, which may cut each term of a sum short.
    return torch.allclose(out, wide_a @ wide_b, rtol=2**-7, atol=2**-11 * K)


if __name__ == "__main__":
    print(run())
