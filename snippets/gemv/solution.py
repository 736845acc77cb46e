# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix-vector product y = A @ x, one program a row."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
MAX_M = 2**31 - 1  # the most programs that a grid's first axis holds
MAX_K = 2**17  # a row is one block; longer ones spill from registers and compile for minutes


@triton.jit
def gemv_kernel(a_ptr, x_ptr, y_ptr, K, stride_am, stride_ak, stride_x, BLOCK_K: tl.constexpr):
    """Compute one element of y. A is (M, K), x is (K,), y is (M,), and BLOCK_K >= K."""
    # 64-bit indices, so that index * stride does not wrap in a tensor past 2**31 elements.
    m = tl.program_id(0).to(tl.int64)
    offs_k = tl.arange(0, BLOCK_K).to(tl.int64)
    mask = offs_k < K

    row = tl.load(a_ptr + m * stride_am + offs_k * stride_ak, mask=mask, other=0.0)  # (BLOCK_K,)
    x = tl.load(x_ptr + offs_k * stride_x, mask=mask, other=0.0)  # (BLOCK_K,)
    row, x = row.to(tl.float32), x.to(tl.float32)  # 16-bit products would round, or overflow
    tl.store(y_ptr + m, tl.sum(row * x, axis=0))


def gemv(a: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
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
    if M > MAX_M:
        raise ValueError(f"M = {M} is past the limit of {MAX_M}: the grid has one program a row")
    if K > MAX_K:
        raise ValueError(f"K = {K} is past the limit of {MAX_K}: a row must fit one block")
    if M == 0 or K == 0:
        return a.new_zeros(M)

    y = a.new_empty(M)
    BLOCK_K = triton.next_power_of_2(K)
    num_warps = min(max(BLOCK_K // 512, 1), 16)  # timed on an H100; AMD GPUs allow at most 16
    grid = (M,)
    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not the tensor's
        gemv_kernel[grid](a, x, y, K, *a.stride(), *x.stride(), BLOCK_K, num_warps=num_warps)
    return y


def run(M: int = 128, K: int = 256) -> bool:
    """Return whether `gemv(a, x)` matches `a @ x` on random data, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    x = torch.randn(K, device=device)
    expected = (a.double() @ x.double()).float()
    # Each of the K steps may round by 6e-8 of a partial sum near sqrt(K), so the error grows
    # like K. The tolerance is about ten times that.
    return torch.allclose(gemv(a, x), expected, rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
