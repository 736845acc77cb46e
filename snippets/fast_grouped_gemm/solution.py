# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Every expert of a mixture multiplies its own rows by its own matrix, in one launch.

`fast_grouped_gemm(mat_a, mat_b, offs)` replaces `F.grouped_mm(mat_a, mat_b, offs=offs)` for a 2-D
`mat_a` and a 3-D `mat_b`. It refuses an input that needs a gradient, float64, and more than 4,096
experts.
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
ROOMY = (90, 100)  # the architectures with 227 KB of shared memory a program
# BLOCK_M, BLOCK_N, BLOCK_K, warps and stages. A larger tile reads less for each product, and wastes
# more on the end of each expert's rows. SMALL fits in 64 KB, and the others need a ROOMY GPU.
LARGE, FEW_ROWS, SMALL = (128, 256, 64, 8, 4), (64, 128, 64, 4, 4), (64, 64, 32, 4, 3)


@triton.jit(do_not_specialize=["M"])
def fast_grouped_gemm_kernel(
    a_ptr, b_ptr, offs_ptr, c_ptr, E, M, N, K,
    stride_am, stride_ak, stride_be, stride_bk, stride_bn, stride_offs,
    BLOCK_E: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of the contiguous C, if the experts have that many. The grid is 1-D.

    A is (M, K), B is (E, K, N), and expert e's rows end before row offs[e]. BLOCK_E > E.
    """
    pid, tiles_n = tl.program_id(0), tl.cdiv(N, BLOCK_N)
    tiles_m = tl.num_programs(0) // tiles_n
    tile_m, tile_n = tl.swizzle2d(pid // tiles_n, pid % tiles_n, tiles_m, tiles_n, 8)

    # Lane E stands for the rows after the last expert's, which get zeros.
    e = tl.arange(0, BLOCK_E).to(tl.int64)
    stops = tl.load(offs_ptr + e * stride_offs, mask=e < E, other=M)
    starts = tl.load(offs_ptr + (e - 1) * stride_offs, mask=(e > 0) & (e <= E), other=0)
    # Whatever offs holds, these ranges follow one another and end at row M.
    counts = tl.maximum(tl.minimum(stops, M).to(tl.int64) - tl.maximum(starts, 0), 0)
    ends = tl.cumsum(counts, axis=0)
    starts, ends = tl.minimum(ends - counts, M), tl.minimum(ends, M)

    tiles = tl.cdiv(ends - starts, BLOCK_M)
    before = tl.cumsum(tiles, axis=0) <= tile_m
    expert = tl.sum(before.to(tl.int64))
    if expert > E:
        return
    padding = tl.sum(tl.where(before, tiles * BLOCK_M - (ends - starts), 0))
    end = tl.sum(tl.where(e == expert, ends, 0))

    offs_m = tile_m.to(tl.int64) * BLOCK_M - padding + tl.arange(0, BLOCK_M)
    offs_n = tile_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    b_ptr += expert * stride_be
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, tl.where(expert < E, K, 0), BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_ptrs = a_ptr + offs_m[:, None] * stride_am + offs_k[None, :] * stride_ak
        b_ptrs = b_ptr + offs_k[:, None] * stride_bk + offs_n[None, :] * stride_bn
        a = tl.load(a_ptrs, mask=(offs_m[:, None] < end) & (offs_k[None, :] < K), other=0.0)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n[None, :] < N), other=0.0)
        if a.dtype == tl.float32:
            # Summing each step apart rounds less. The compiler would fold a `+` back into the dot.
            acc = tl.fma(tl.dot(a, b, input_precision="ieee"), 1.0, acc)
        else:
            acc = tl.dot(a, b, acc)

    c_ptrs = c_ptr + offs_m[:, None] * N + offs_n[None, :]
    tl.store(c_ptrs, acc, mask=(offs_m[:, None] < end) & (offs_n[None, :] < N))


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
    E: int, M: int, N: int, dtype: torch.dtype, device: int
) -> tuple[int, tuple[int, int, int, int], int, int]:
    """Return the number of programs, the block sizes along E, M, N and K, warps and stages."""
    tile = SMALL
    if dtype != torch.float32 and device >= 0:
        with torch.cuda.device(device):
            if triton.runtime.driver.active.get_current_target().arch in ROOMY:
                tile = FEW_ROWS if M <= 64 * E else LARGE
    BLOCK_M, BLOCK_N, BLOCK_K, warps, stages = tile
    # The counts stay on the GPU, so launch for the worst: each boundary may cut a tile in two.
    programs = (triton.cdiv(M, BLOCK_M) + E) * triton.cdiv(N, BLOCK_N)
    return programs, (triton.next_power_of_2(E + 1), BLOCK_M, BLOCK_N, BLOCK_K), warps, stages


@opaque(lambda a, b, offs: a.new_empty((a.shape[0], b.shape[2])))
def grouped_forward(a: torch.Tensor, b: torch.Tensor, offs: torch.Tensor) -> torch.Tensor:
    """Multiply each expert's rows. The inputs have been checked."""
    M, (E, K, N) = a.shape[0], b.shape
    if E > 4096 or max(M, N, K) > 2**30:
        raise ValueError(f"sizes {E, M, N, K} are past the limits: E <= 4096, M, N, K <= 2**30")
    c = a.new_empty((M, N))
    if M and N:
        programs, blocks, warps, stages = plan(E, M, N, a.dtype, a.get_device())
        scalars = (E, M, N, K, *a.stride(), *b.stride(), *offs.stride(), *blocks)
        launch(fast_grouped_gemm_kernel, (programs, 1, 1), (a, b, offs, c), scalars, warps, stages)
    return c


def fast_grouped_gemm(mat_a: torch.Tensor, mat_b: torch.Tensor, offs: torch.Tensor) -> torch.Tensor:
    """Return the (M, N) matrix whose rows `offs[e - 1]:offs[e]` are `mat_a`'s times `mat_b[e]`.

    `mat_a` is (M, K) and `mat_b` is (E, K, N). `offs` holds the running total of the experts'
    row counts. Rows after `offs[-1]` are zero.
    """
    if mat_a.ndim != 2 or mat_b.ndim != 3 or mat_b.shape[:2] != (*offs.shape, mat_a.shape[1]):
        got = [tuple(x.shape) for x in (mat_a, mat_b, offs)]
        raise ValueError(f"shapes must be (M, K), (E, K, N) and (E,), got {got}")
    if not mat_a.device == mat_b.device == offs.device:
        raise ValueError(f"devices must match, got {[mat_a.device, mat_b.device, offs.device]}")
    kind = "cuda" if mat_a.is_cuda else "cpu"
    if kind != "cuda" and not INTERPRETED:
        raise ValueError(f"the device is {mat_a.device}: use a GPU, or set TRITON_INTERPRET=1")
    if (mat_a.requires_grad or mat_b.requires_grad) and torch.is_grad_enabled():
        raise ValueError("fast_grouped_gemm has no gradient: call it under torch.no_grad()")
    if torch.is_autocast_enabled(kind) and mat_a.dtype in DTYPES and mat_b.dtype in DTYPES:
        dtype = torch.get_autocast_dtype(kind)
        mat_a, mat_b = mat_a.to(dtype), mat_b.to(dtype)
    if mat_a.dtype != mat_b.dtype or mat_a.dtype not in DTYPES:
        got = f"{mat_a.dtype} and {mat_b.dtype}"
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {got}")
    if offs.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"the dtype of offs must be int32 or int64, got {offs.dtype}")
    return grouped_forward(mat_a, mat_b, offs)


def run(counts: tuple[int, ...] = (70, 0, 5, 33), N: int = 80, K: int = 64) -> bool:
    """Return whether `fast_grouped_gemm` matches a loop of products, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ends = [sum(counts[: e + 1]) for e in range(len(counts))]
    a = torch.randn(sum(counts), K, device=device)
    b = torch.randn(len(counts), K, N, device=device)
    parts = [a[end - counts[e] : end].double() @ b[e].double() for e, end in enumerate(ends)]
    out = fast_grouped_gemm(a, b, torch.tensor(ends, dtype=torch.int32, device=device))
    # As in matmul: the float32 sum's error grows like K, and this is too tight for TF32.
    return torch.allclose(out, torch.cat(parts).float(), rtol=1e-6, atol=5e-7 * K)


if __name__ == "__main__":
    print(run())
