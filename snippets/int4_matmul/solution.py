# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""A linear layer, C = A @ W.T, whose weights are packed eight to an int32 with group scales."""

import math

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
SHIFTS = (0, 16, 4, 20, 8, 24, 12, 28)  # where each of a word's eight weights starts
SINGLE = {"BLOCK_M": 16, "BLOCK_N": 32, "num_warps": 4, "num_stages": 2}
HALF = {"BLOCK_M": 64, "BLOCK_N": 64, "num_warps": 4, "num_stages": 3}


@triton.jit
def unpack(words, dtype: tl.constexpr):
    """Turn (R, W) int32 words into their (R, 8 * W) levels, each from -8 to 7, as `dtype`."""
    j = tl.arange(0, 8)
    shifts = j // 2 * 4 + j % 2 * 16  # SHIFTS, as a block
    levels = ((words[:, :, None] >> shifts) & 15) - 8  # (R, W, 8)
    return levels.reshape(words.shape[0], 8 * words.shape[1]).to(dtype)


@triton.jit
def int4_matmul_kernel(
    a_ptr, packed_ptr, scales_ptr, c_ptr, M, N, K,
    stride_am, stride_ak, stride_pk, stride_pn, stride_sg, stride_sn,
    GROUP: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of the contiguous C. The grid is 1-D.

    A is (M, K), packed is (K / 8, N) and scales is (K / GROUP, N). BLOCK_K divides GROUP.
    """
    pid, tiles_m = tl.program_id(0), tl.cdiv(M, BLOCK_M)
    offs_m = (pid % tiles_m).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = (pid // tiles_m).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    scale_ptrs = scales_ptr + offs_n * stride_sn

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        offs_w = k // 8 + tl.arange(0, BLOCK_K // 8).to(tl.int64)
        group = tl.cast(k // GROUP, tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        word_ptrs = packed_ptr + offs_n[:, None] * stride_pn + offs_w[None, :] * stride_pk
        a = tl.load(a_ptrs, mask=offs_m[:, None] < M, other=0.0)
        words = tl.load(word_ptrs, mask=offs_n[:, None] < N, other=0)  # (BLOCK_N, BLOCK_K / 8)
        scale = tl.load(scale_ptrs + group * stride_sg, mask=offs_n < N, other=0.0)
        levels = unpack(words, a.dtype)
        acc += tl.dot(a, levels.T, input_precision="ieee") * scale.to(tl.float32)[None, :]

    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))


def int4_matmul(a: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Return `a @ weight.T` for `a` of shape (M, K) and `packed, scales = quantize(weight)`."""
    tensors = (a, packed, scales)
    shapes = [tuple(x.shape) for x in tensors]
    if any(x.ndim != 2 for x in tensors):
        raise ValueError(f"shapes must be (M, K), (K / 8, N) and (groups, N), got {shapes}")
    (M, K), (groups, N) = a.shape, scales.shape
    GROUP = K // max(groups, 1)
    if packed.shape != (K // 8, N) or groups * GROUP != K or GROUP % 16:
        rule = "(M, K), (K / 8, N) and (groups, N), with K / groups a multiple of 16"
        raise ValueError(f"shapes must be {rule}, got {shapes}")
    if a.dtype not in DTYPES or packed.dtype != torch.int32 or scales.dtype not in DTYPES:
        got = [x.dtype for x in tensors]
        raise ValueError(f"dtypes must be int32 for packed and else among {DTYPES}, got {got}")
    if any(x.device != a.device for x in tensors):
        raise ValueError(f"devices must match, got {[x.device for x in tensors]}")
    if not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    if torch.is_grad_enabled() and (a.requires_grad or scales.requires_grad):
        raise ValueError("int4_matmul has no gradient: call it under torch.no_grad()")
    if max(M, N, K) > 2**30:
        raise ValueError(f"sizes {M, N, K} are past the limit of 2**30: steps count in 32 bits")
    if 0 in (M, N, K):
        return a.new_zeros((M, N))

    config = SINGLE if a.dtype == torch.float32 else HALF
    rows = min(config["BLOCK_M"], max(16, triton.next_power_of_2(M)))
    config = config | {"BLOCK_M": rows, "BLOCK_K": math.gcd(GROUP, 128)}
    c = a.new_empty((M, N))
    strides = (*a.stride(), *packed.stride(), *scales.stride())

    def grid(meta: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    with torch.cuda.device(a.get_device()):
        int4_matmul_kernel[grid](*tensors, c, M, N, K, *strides, GROUP, **config)
    return c


def quantize(weight: torch.Tensor, group_size: int = 128) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `packed` and `scales` for a weight of shape (N, K), rounding to the nearest level."""
    if weight.ndim != 2 or group_size <= 0 or group_size % 16 or weight.shape[1] % group_size:
        got = f"{weight.shape} and {group_size}"
        raise ValueError(f"group_size must be a multiple of 16 that divides K of (N, K), got {got}")
    N, K = weight.shape
    groups = weight.detach().float().reshape(N, K // group_size, group_size)
    scales = (groups.abs().amax(dim=2) / 7).to(weight.dtype)
    levels = (groups / scales.float().clamp(min=1e-30)[:, :, None]).round().clamp(-8, 7)
    nibbles = (levels + 8).to(torch.int32).reshape(N, K // 8, 8)
    packed = sum(nibbles[:, :, i] << shift for i, shift in enumerate(SHIFTS))
    return packed.T.contiguous(), scales.T.contiguous()


def dequantize(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Return the (N, K) weight that `packed` and `scales` stand for, in the dtype of `scales`."""
    (words, N), groups = packed.shape, scales.shape[0]
    levels = torch.stack([((packed.T >> shift) & 15) - 8 for shift in SHIFTS], dim=2)
    levels = levels.reshape(N, groups, 8 * words // max(groups, 1)).to(scales.dtype)
    return (levels * scales.T[:, :, None]).reshape(N, 8 * words)


def run(M: int = 3, N: int = 50, K: int = 1024) -> bool:
    """Return whether `int4_matmul` matches the unpacked product, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    packed, scales = quantize(torch.randn(N, K, device=device))
    expected = (a.double() @ dequantize(packed, scales.double()).T).float()
    # As in matmul: the float32 sum's error grows like K, and this is too tight for TF32.
    return torch.allclose(int4_matmul(a, packed, scales), expected, rtol=1e-6, atol=2e-7 * K)


if __name__ == "__main__":
    print(run())
