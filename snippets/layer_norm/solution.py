# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Layer normalisation, with a backward pass whose sums across rows repeat bit for bit."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
MAX_N = 2**15  # a row is one block, and the backward pass holds five such blocks in registers
MAX_PROGRAMS = 512  # in the backward pass: enough to fill a GPU, and few shares of dw to add up


@triton.jit
def layer_norm_kernel(x_ptr, w_ptr, b_ptr, y_ptr, stats_ptr, N, eps, BLOCK: tl.constexpr):
    """Normalise one row of the contiguous (M, N) x; put its mean and 1 / std in the (M, 2) stats.

    w and b are (N,). Either pointer may be None.
    """
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    mask = cols < N
    x = tl.load(x_ptr + row * N + cols, mask, 0.0).to(tl.float32)
    mean = tl.sum(x, axis=0) / N
    centred = tl.where(mask, x - mean, 0.0)  # or the spare lanes would hold -mean
    rstd = tl.rsqrt(tl.sum(centred * centred, axis=0) / N + eps)
    y = centred * rstd
    if w_ptr is not None:
        y *= tl.load(w_ptr + cols, mask, 0.0)
    if b_ptr is not None:
        y += tl.load(b_ptr + cols, mask, 0.0)
    tl.store(y_ptr + row * N + cols, y, mask)
    tl.store(stats_ptr + 2 * row, mean)
    tl.store(stats_ptr + 2 * row + 1, rstd)


@triton.jit
def layer_norm_backward_kernel(
    dy_ptr, x_ptr, w_ptr, stats_ptr, dx_ptr, partial_ptr, M, N, BLOCK: tl.constexpr
):
    """Take every num_programs-th row: store its dx, and sum its shares of dw and db.

    partial is float32 (num_programs, 2, N). Program p stores dw in [p, 0] and db in [p, 1].
    """
    pid, cols = tl.program_id(0), tl.arange(0, BLOCK)
    mask = cols < N
    w = 1.0 if w_ptr is None else tl.load(w_ptr + cols, mask, 0.0)
    dw = tl.zeros((BLOCK,), dtype=tl.float32)
    db = tl.zeros((BLOCK,), dtype=tl.float32)
    for row in range(pid, M, tl.num_programs(0)):
        offs = tl.cast(row, tl.int64) * N + cols
        x = tl.load(x_ptr + offs, mask, 0.0).to(tl.float32)
        dy = tl.load(dy_ptr + offs, mask, 0.0).to(tl.float32)
        mean, rstd = tl.load(stats_ptr + 2 * row), tl.load(stats_ptr + 2 * row + 1)
        x_hat, g = (x - mean) * rstd, dy * w  # g is zero in the spare lanes, so sums ignore them
        dx = rstd * (g - tl.sum(g, axis=0) / N - x_hat * (tl.sum(g * x_hat, axis=0) / N))
        tl.store(dx_ptr + offs, dx, mask)
        dw += dy * x_hat
        db += dy
    tl.store(partial_ptr + 2 * pid * N + cols, dw, mask)
    tl.store(partial_ptr + (2 * pid + 1) * N + cols, db, mask)


@triton.jit
def column_sum_kernel(partial_ptr, out_ptr, P, C, BLOCK_P: tl.constexpr, BLOCK_C: tl.constexpr):
    """Sum BLOCK_C columns of the contiguous (P, C) partial into out, which is (C,)."""
    cols = tl.program_id(0) * BLOCK_C + tl.arange(0, BLOCK_C)
    acc = tl.zeros((BLOCK_P, BLOCK_C), dtype=tl.float32)
    for start in range(0, P, BLOCK_P):
        rows = start + tl.arange(0, BLOCK_P)[:, None]
        acc += tl.load(partial_ptr + rows * C + cols, (rows < P) & (cols < C), 0.0)
    tl.store(out_ptr + cols, tl.sum(acc, axis=0), cols < C)


def warps(BLOCK: int) -> int:
    """Return the `num_warps` of a launch: a longer row is spread over more threads."""
    return min(max(BLOCK // 512, 1), 16)


class LayerNorm(torch.autograd.Function):
    """Ties the kernels to autograd. It takes and returns contiguous (M, N) tensors."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, w: Any, b: Any, eps: float) -> torch.Tensor:
        (M, N), y = x.shape, torch.empty_like(x)
        stats = x.new_empty((M, 2), dtype=torch.float32)
        BLOCK = triton.next_power_of_2(N)
        with torch.cuda.device(x.get_device()):
            layer_norm_kernel[(M,)](x, w, b, y, stats, N, eps, BLOCK, num_warps=warps(BLOCK))
        ctx.save_for_backward(x, w, stats)
        ctx.has_bias = b is not None
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("layer_norm has no second derivative")
        x, w, stats = ctx.saved_tensors
        (M, N), dy, dx = x.shape, dy.contiguous(), torch.empty_like(x)
        P = min(triton.cdiv(M, 4), MAX_PROGRAMS)  # programs, which take several rows each
        BLOCK = triton.next_power_of_2(N)
        partial, sums = stats.new_empty((P, 2, N)), x.new_empty((2, N))
        with torch.cuda.device(x.get_device()):
            layer_norm_backward_kernel[(P,)](
                dy, x, w, stats, dx, partial, M, N, BLOCK, num_warps=warps(BLOCK)
            )
            column_sum_kernel[(triton.cdiv(2 * N, 16),)](partial, sums, P, 2 * N, 256, 16)
        return dx, None if w is None else sums[0], sums[1] if ctx.has_bias else None, None


def layer_norm(
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    eps: float = 1e-5,
) -> torch.Tensor:
    """Return what `torch.nn.functional.layer_norm` does. It is differentiable once."""
    shape, N = tuple(normalized_shape), math.prod(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise ValueError(f"input's shape {input.shape} must end in normalized_shape {shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    for name, other in (("weight", weight), ("bias", bias)):
        for what, wanted in (("shape", shape), ("dtype", input.dtype), ("device", input.device)):
            if other is not None and getattr(other, what) != wanted:
                raise ValueError(f"{name}'s {what} must be {wanted}, got {getattr(other, what)}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if N == 0:
        return input.clone()
    if N > MAX_N or input.numel() // N >= 2**30:
        raise ValueError(f"{input.shape} is past the limit of 2**30 - 1 rows of {MAX_N} elements")

    x = input.contiguous().view(input.numel() // N, N)
    w, b = (None if t is None else t.contiguous().view(N) for t in (weight, bias))
    return LayerNorm.apply(x, w, b, float(eps)).view(input.shape)


def run(M: int = 8, N: int = 300) -> bool:
    """Return whether the output and all gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = [torch.randn(s, device=device, requires_grad=True) for s in ((M, N), (N,), (N,))]
    x, weight, bias = inputs
    dy = torch.randn(M, N, device=device)
    results = []
    for function in (layer_norm, torch.nn.functional.layer_norm):
        y = function(x, (N,), weight, bias, 1e-3)
        results.append([y, *torch.autograd.grad(y, inputs, dy)])
    # float32 sums in another order. The gradients of weight and bias add up M rows.
    atol = 2e-5 + 1e-6 * M
    return all(torch.allclose(a, b, rtol=1e-5, atol=atol) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
