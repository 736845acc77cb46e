# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""A linear layer, C = A @ W.T, whose weights are packed eight to an int32 with group scales.

`fast_int4_matmul(a, *quantize(weight))` replaces `F.linear(a, weight)` for a matrix `a`. It refuses
an input that needs a gradient, float64, and groups that are not a multiple of 16 long.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
SHIFTS = (0, 16, 4, 20, 8, 24, 12, 28)  # where each of a word's eight weights starts
# The most rows and the columns of a tile, and its stages. A larger tile unpacks each weight fewer
# times, and a smaller one lets several programs share a multiprocessor. Both fit in 64 KB.
HALF, SINGLE = (64, 64, 3), (16, 32, 2)
# K is split until the grid has about this many programs. Each split writes a float32 copy of C.
PROGRAMS, MAX_SPLITS = 512, 8


@triton.jit
def unpack(words, magic, dtype: tl.constexpr):
    """Turn (R, W) int32 words into their (R, 8 * W) weights, each from -8 to 7, as `dtype`.

    `magic` holds the bits of two bfloat16 128s if that is the dtype, else of two float16 1024s.
    """
    # Weights 2i and 2i + 1 lie 16 bits apart, so one shift and one mask free both.
    pairs = (words[:, :, None] >> 4 * tl.arange(0, 4)) & 0x000F000F
    # Converting integers to floats is slow. Write the four bits into a float's fraction instead.
    pairs |= magic
    low, high = pairs.to(tl.int16), (pairs >> 16).to(tl.int16)
    bits = tl.join(low, high)  # (R, W, 4, 2)
    if dtype == tl.bfloat16:
        weights = bits.to(tl.bfloat16, bitcast=True) - 136.0
    else:
        weights = bits.to(tl.float16, bitcast=True) - 1032.0
    return weights.reshape(words.shape[0], 8 * words.shape[1]).to(dtype)


@triton.jit
def fast_int4_matmul_kernel(
    a_ptr, packed_ptr, scales_ptr, parts_ptr, magic, M, N, K,
    stride_am, stride_ak, stride_pk, stride_pn, stride_sg, stride_sn,
    GROUP: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of C over one split of K. The grid is (tiles, splits).

    A is (M, K), packed is (K / 8, N) and scales is (K / GROUP, N). BLOCK_K divides GROUP.
    parts is (splits, M, N) and contiguous; with one split it is C itself. `magic` is for unpack.
    """
    pid, tiles_m, split = tl.program_id(0), tl.cdiv(M, BLOCK_M), tl.program_id(1)
    offs_m = (pid % tiles_m).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = (pid // tiles_m).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    steps = K // BLOCK_K
    share = tl.cdiv(steps, tl.num_programs(1))
    first, stop = split * share, tl.minimum((split + 1) * share, steps)
    offs_k = first * BLOCK_K + tl.arange(0, BLOCK_K).to(tl.int64)
    offs_w = first * (BLOCK_K // 8) + tl.arange(0, BLOCK_K // 8).to(tl.int64)
    a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
    word_ptrs = packed_ptr + offs_n[:, None] * stride_pn + offs_w[None, :] * stride_pk
    scale_ptrs = scales_ptr + offs_n * stride_sn
    group = tl.minimum(first, steps - 1).to(tl.int64) // (GROUP // BLOCK_K)
    scale = tl.load(scale_ptrs + group * stride_sg, mask=offs_n < N, other=0.0)

    # The tile is transposed, W @ A.T: only tl.dot's first operand can stay in registers.
    acc = tl.zeros((BLOCK_N, BLOCK_M), dtype=tl.float32)
    for step in range(first, stop):
        # Triton fetches the operands of tl.dot ahead of time, but not this load.
        group = tl.minimum(step + 1, steps - 1).to(tl.int64) // (GROUP // BLOCK_K)
        next_scale = tl.load(scale_ptrs + group * stride_sg, mask=offs_n < N, other=0.0)
        a = tl.load(a_ptrs, mask=offs_m[:, None] < M, other=0.0)
        words = tl.load(word_ptrs, mask=offs_n[:, None] < N, other=0)
        product = tl.dot(unpack(words, magic, a.dtype), a.T, input_precision="ieee")
        acc += product * scale.to(tl.float32)[:, None]
        scale = next_scale
        a_ptrs += tl.cast(stride_ak, tl.int64) * BLOCK_K
        word_ptrs += tl.cast(stride_pk, tl.int64) * (BLOCK_K // 8)

    part_ptrs = parts_ptr + (split.to(tl.int64) * M + offs_m[None, :]) * N + offs_n[:, None]
    tl.store(part_ptrs, acc, mask=(offs_m[None, :] < M) & (offs_n[:, None] < N))


@triton.jit
def sum_splits_kernel(parts_ptr, c_ptr, size, SPLITS: tl.constexpr, BLOCK: tl.constexpr):
    """Add up BLOCK columns of parts, which is (SPLITS, size). SPLITS is a power of two."""
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    parts = tl.load(parts_ptr + tl.arange(0, SPLITS)[:, None] * size + offs, offs < size, 0.0)
    tl.store(c_ptr + offs, tl.sum(parts, axis=0), mask=offs < size)


def launch(
    kernel: Any,
    grid: tuple[int, int, int],
    tensors: tuple[Any, ...],
    scalars: tuple[Any, ...],
    warps: int = 4,
    stages: int = 3,
) -> None:
    """Launch `kernel(*tensors, *scalars)`. A repeated call skips most of Triton's host work."""
    device = tensors[0].get_device()
    if device >= 0 and device != torch.cuda.current_device():
        with torch.cuda.device(device):  # Triton launches on the current GPU, not the tensor's
            return launch(kernel, grid, tensors, scalars, warps, stages)
    pointers = [t if t is None else (t.dtype, t.data_ptr() % 16) for t in tensors]
    key = (kernel.fn, device, warps, stages, scalars, *pointers)
    if kept := KEPT.get(key):
        stream = triton.runtime.driver.active.get_current_stream(device)
        hooks = (None, None, None)  # Proton's, which so sees only the first launch
        kept.run(*grid, stream, kept.function, kept.packed_metadata, *hooks, *tensors, *scalars)
        return
    compiled = kernel[grid](*tensors, *scalars, num_warps=warps, num_stages=stages)
    if isinstance(compiled, triton.compiler.CompiledKernel):  # the interpreter makes none
        if len(KEPT) >= 4096:
            KEPT.clear()
        KEPT[key] = compiled


def opaque(fake: Callable[..., Any], mutates: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Make `torch.compile` call a function as one operator, with outputs shaped like `fake`'s."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        name = f"triton_katas::{function.__name__}"
        operator = torch.library.custom_op(name, function, mutates_args=mutates)
        operator.register_fake(fake)
        return lambda *args: (operator if torch.compiler.is_compiling() else function)(*args)

    return decorate


@functools.lru_cache(maxsize=4096)
def plan(
    M: int, N: int, K: int, GROUP: int, dtype: torch.dtype
) -> tuple[tuple[int, int, int], tuple[int, int, int], int]:
    """Return the grid, the block sizes along M, N and K, and the stages."""
    rows, BLOCK_N, stages = SINGLE if dtype == torch.float32 else HALF
    BLOCK_M = min(rows, max(16, triton.next_power_of_2(M)))
    tiles = triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N)
    splits = triton.next_power_of_2(min(MAX_SPLITS, max(1, min(PROGRAMS // tiles, K // 512))))
    return (tiles, splits, 1), (BLOCK_M, BLOCK_N, math.gcd(GROUP, 128)), stages


@opaque(lambda a, packed, scales: a.new_empty((a.shape[0], packed.shape[1])))
def int4_forward(a: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Multiply in the dtype of `a`. The inputs have been checked."""
    (M, K), (groups, N), dtype = a.shape, scales.shape, a.dtype
    if max(M, N, K) > 2**30:
        raise ValueError(f"sizes {M, N, K} are past the limit of 2**30: steps count in 32 bits")
    if M * N * K == 0:
        return a.new_zeros((M, N))
    grid, blocks, stages = plan(M, N, K, K // groups, dtype)
    c, splits = a.new_empty((M, N)), grid[1]
    parts = c if splits == 1 else a.new_empty((splits, M, N), dtype=torch.float32)
    magic = 0x43004300 if dtype == torch.bfloat16 else 0x64006400
    strides = (*a.stride(), *packed.stride(), *scales.stride())
    scalars = (magic, M, N, K, *strides, K // groups, *blocks)
    launch(fast_int4_matmul_kernel, grid, (a, packed, scales, parts), scalars, 4, stages)
    if splits > 1:
        launch(sum_splits_kernel, (-(-M * N // 512), 1, 1), (parts, c), (M * N, splits, 512))
    return c


def fast_int4_matmul(a: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Return `a @ weight.T` for `a` of shape (M, K) and `packed, scales = quantize(weight)`."""
    if a.ndim != 2 or scales.ndim != 2:
        got = [tuple(x.shape) for x in (a, packed, scales)]
        raise ValueError(f"shapes must be (M, K), (K / 8, N) and (groups, N), got {got}")
    K, (groups, N) = a.shape[1], scales.shape
    if packed.shape != (K // 8, N) or (K % (16 * groups) if groups else K) != 0:
        got = [tuple(x.shape) for x in (a, packed, scales)]
        rule = "(M, K), (K / 8, N) and (groups, N), with K / groups a multiple of 16"
        raise ValueError(f"shapes must be {rule}, got {got}")
    if a.dtype not in DTYPES or packed.dtype != torch.int32 or scales.dtype not in DTYPES:
        got = [a.dtype, packed.dtype, scales.dtype]
        raise ValueError(f"dtypes must be int32 for packed and else among {DTYPES}, got {got}")
    if not a.device == packed.device == scales.device:
        raise ValueError(f"devices must match, got {[a.device, packed.device, scales.device]}")
    kind = "cuda" if a.is_cuda else "cpu"
    if kind != "cuda" and not INTERPRETED:
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    if (a.requires_grad or scales.requires_grad) and torch.is_grad_enabled():
        raise ValueError("fast_int4_matmul has no gradient: call it under torch.no_grad()")
    if torch.is_autocast_enabled(kind):
        a = a.to(torch.get_autocast_dtype(kind))
    return int4_forward(a, packed, scales)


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
    """Return whether `fast_int4_matmul` matches the unpacked product, on a GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = torch.randn(M, K, device=device)
    packed, scales = quantize(torch.randn(N, K, device=device))
    expected = (a.double() @ dequantize(packed, scales.double()).T).float()
    # As in matmul: the float32 sum's error grows like K, and this is too tight for TF32.
    return torch.allclose(fast_int4_matmul(a, packed, scales), expected, rtol=1e-6, atol=2e-7 * K)


if __name__ == "__main__":
    print(run())
