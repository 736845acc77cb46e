# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""A linear layer with a low-rank adapter in one launch: C = A @ B + scale * (A @ down) @ up."""

import torch
import triton
import triton.language as tl

SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 16, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 8, "num_stages": 3}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}


@triton.jit
def fused_lora_kernel(
    a_ptr, b_ptr, down_ptr, up_ptr, c_ptr, scale, M, N, K, R,
    stride_am, stride_ak, stride_bk, stride_bn, stride_dk, stride_dr, stride_ur, stride_un,
    BLOCK_R: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of C, a contiguous (M, N). down is (K, R), up is (R, N); BLOCK_R >= R."""
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_r = tl.arange(0, BLOCK_R).to(tl.int64)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    low = tl.zeros((BLOCK_M, BLOCK_R), dtype=tl.float32)  # this tile's rows of A @ down
    for k in range(0, K, BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        down_ptrs = down_ptr + offs_k[:, None] * stride_dk + offs_r[None, :] * stride_dr
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < M) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        down = tl.load(down_ptrs, mask=(offs_k[:, None] < K) & (offs_r[None, :] < R), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")
        low = tl.dot(a, down, low, input_precision="ieee")  # the same block of A, used again

    up_ptrs = up_ptr + offs_r[:, None] * stride_ur + offs_n[None, :] * stride_un
    up = tl.load(up_ptrs, mask=(offs_r[:, None] < R) & (offs_n[None, :] < N), other=0.0)
    acc = tl.dot((low * scale).to(up.dtype), up, acc, input_precision="ieee")

    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def fused_lora(
    a: torch.Tensor, b: torch.Tensor, down: torch.Tensor, up: torch.Tensor, scale: float = 1.0
) -> torch.Tensor:
    """Return `a @ b + scale * (a @ down) @ up`, for matrices with any strides."""
    tensors = (a, b, down, up)
    M, K, R, N = a.size(0), a.size(-1), up.size(0), up.size(-1)
    if (shapes := [t.shape for t in tensors]) != [(M, K), (K, N), (K, R), (R, N)]:
        raise ValueError(f"shapes must be (M, K), (K, N), (K, R) and (R, N), got {shapes}")
    if len(dtypes := {t.dtype for t in tensors}) > 1 or a.dtype not in CONFIGS:
        raise ValueError(f"need one dtype of {[*CONFIGS]}, got {dtypes}")
    devices = {t.device for t in tensors}
    if len(devices) > 1 or not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the devices are {devices}: use one GPU, or set TRITON_INTERPRET=1")
    if R > 64 or N > 2**21 or K > 2**30:
        raise ValueError(f"R, N, K = {R, N, K} are past the limits of 64, 2**21 and 2**30")
    c, config = a.new_empty((M, N)), CONFIGS[a.dtype]
    BLOCK_R = max(triton.next_power_of_2(R), 16)  # tl.dot sums over no fewer
    strides = (*a.stride(), *b.stride(), *down.stride(), *up.stride())

    grid = (triton.cdiv(M, config["BLOCK_M"]), triton.cdiv(N, config["BLOCK_N"]))
    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not the tensor's
        fused_lora_kernel[grid](a, b, down, up, c, scale, M, N, K, R, *strides, BLOCK_R, **config)
    return c


def run(M: int = 96, N: int = 80, K: int = 72, R: int = 16) -> bool:
    """Return whether `fused_lora` matches three products in torch, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensors = [torch.randn(shape, device=device) for shape in ((M, K), (K, N), (K, R), (R, N))]
    a, b, down, up = (t.double() for t in tensors)
    expected = (a @ b + 0.5 * (a @ down) @ up).float()
    # About ten times the error of a float32 sum of K + R terms, whose size grows like sqrt(R).
    atol = 5e-7 * (K + R) * (1 + R**0.5)
    return torch.allclose(fused_lora(*tensors, scale=0.5), expected, rtol=1e-6, atol=atol)


if __name__ == "__main__":
    print(run())
