# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Matrix-vector product y = A @ x at the speed of memory, whatever the shape of A.

`fast_gemv(a, x)` replaces `a @ x` and `torch.mv(a, x)`, with any strides. It refuses float64,
integers and complex numbers.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
INTERPRETED = triton.knobs.runtime.interpret
KEPT: dict[tuple[Any, ...], Any] = {}  # compiled kernels, by all that Triton specialises them for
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
def plan(M: int, K: int, itemsize: int, by_column: bool, device: int) -> tuple[int, int, int, int]:
    """Return BLOCK_M, BLOCK_K, the warps and the splits, by rules that were timed on an H100."""
    sms = torch.cuda.get_device_properties(device).multi_processor_count if device >= 0 else 4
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
    return BLOCK_M, BLOCK_K, warps, splits


@opaque(lambda a, x, dtype: a.new_empty(a.shape[:1], dtype=dtype))
def gemv_forward(a: torch.Tensor, x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Return `a @ x` as `dtype`. The inputs have been checked, and their dtypes may differ."""
    (M, K), (stride_m, stride_k) = a.shape, a.stride()
    if M == 0 or K == 0:
        return a.new_zeros(M, dtype=dtype)
    by_column = M > 1 and stride_m < stride_k
    BLOCK_M, BLOCK_K, warps, splits = plan(M, K, a.element_size(), by_column, a.get_device())
    y = a.new_empty(M, dtype=dtype)
    out = y if splits == 1 else a.new_empty((splits, M), dtype=torch.float32)
    scalars = (M, K, stride_m, stride_k, *x.stride(), BLOCK_M, BLOCK_K)
    launch(fast_gemv_kernel, (-(-M // BLOCK_M), splits, 1), (a, x, out), scalars, warps)
    if splits > 1:
        BLOCK_S = 1 << (splits - 1).bit_length()
        launch(sum_splits_kernel, (-(-M // 32), 1, 1), (out, y), (M, splits, BLOCK_S, 32))
    return y


class Gemv(torch.autograd.Function):
    """The product with its gradients, which can be differentiated in their turn."""

    @staticmethod
    def forward(ctx: Any, a: torch.Tensor, x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """Compute y, and keep the inputs."""
        ctx.save_for_backward(a, x)
        return gemv_forward(a, x, dtype)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        """Return the gradients that are asked for."""
        a, x = ctx.saved_tensors
        grad_a = grad.to(a.dtype)[:, None] * x if ctx.needs_input_grad[0] else None
        grad_x = product(a.T, grad, x.dtype) if ctx.needs_input_grad[1] else None
        return grad_a, grad_x, None


def product(a: torch.Tensor, x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Multiply, through autograd only if a gradient is wanted: that costs the host time."""
    if (a.requires_grad or x.requires_grad) and torch.is_grad_enabled():
        return Gemv.apply(a, x, dtype)
    return gemv_forward(a, x, dtype)


def fast_gemv(a: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """Return `a @ x` for `a` of shape (M, K) and `x` of shape (K,), with any strides."""
    if a.ndim != 2 or x.shape != (a.shape[1],):
        raise ValueError(f"shapes must be (M, K) and (K,), got {a.shape} and {x.shape}")
    kind, dtype = "cuda" if a.is_cuda else "cpu", a.dtype
    if torch.is_autocast_enabled(kind) and dtype in DTYPES and x.dtype in DTYPES:
        dtype = torch.get_autocast_dtype(kind)  # only the result's: the kernel reads any
    elif x.dtype != dtype or dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {dtype} and {x.dtype}")
    if a.device != x.device:
        raise ValueError(f"devices must match, got {a.device} and {x.device}")
    if kind != "cuda" and not INTERPRETED:
        raise ValueError(f"the device is {a.device}: use a GPU, or set TRITON_INTERPRET=1")
    return product(a, x, dtype)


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
