# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""RMS normalisation with a fused residual add, and its backward pass."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
MAX_N = 2**15  # a row is one block, and the backward pass holds four such blocks in registers
MAX_PROGRAMS = 512  # in the backward pass: enough to fill a GPU, and few shares of dw to add up


@triton.jit
def rms_norm_kernel(x_ptr, res_ptr, w_ptr, y_ptr, h_ptr, N, eps, BLOCK: tl.constexpr):
    """Normalise one row of h = x + res into y. Matrices are contiguous (M, N), and w is (N,).

    w_ptr may be None. So may res_ptr and h_ptr, together: then h is x, and is not stored.
    """
    cols = tl.arange(0, BLOCK)
    offs, mask = tl.program_id(0).to(tl.int64) * N + cols, cols < N
    h = tl.load(x_ptr + offs, mask, 0.0).to(tl.float32)
    if res_ptr is not None:
        h += tl.load(res_ptr + offs, mask, 0.0)
        h = h.to(h_ptr.dtype.element_ty).to(tl.float32)  # normalise what backward will read
        tl.store(h_ptr + offs, h, mask)
    y = h * tl.rsqrt(tl.sum(h * h, axis=0) / N + eps)
    if w_ptr is not None:
        y *= tl.load(w_ptr + cols, mask, 0.0)
    tl.store(y_ptr + offs, y, mask)


@triton.jit
def rms_norm_backward_kernel(
    dy_ptr, dh_ptr, h_ptr, w_ptr, dx_ptr, dw_ptr, M, N, eps, BLOCK: tl.constexpr
):
    """Take every num_programs-th row: store its dx, and add its share to the float32 dw.

    dy and dh are the gradients of the two outputs. dh_ptr may be None, as may w_ptr and dw_ptr.
    """
    cols = tl.arange(0, BLOCK)
    mask = cols < N
    w = 1.0 if w_ptr is None else tl.load(w_ptr + cols, mask, 0.0)
    eps = tl.cast(eps, tl.float32)  # torch.compile passes a float64, which dw could not take
    dw = tl.zeros((BLOCK,), dtype=tl.float32)
    for row in range(tl.program_id(0), M, tl.num_programs(0)):
        offs = tl.cast(row, tl.int64) * N + cols
        h = tl.load(h_ptr + offs, mask, 0.0).to(tl.float32)
        dy = tl.load(dy_ptr + offs, mask, 0.0).to(tl.float32)
        rstd = tl.rsqrt(tl.sum(h * h, axis=0) / N + eps)
        h_hat, g = h * rstd, dy * w
        dx = rstd * (g - h_hat * (tl.sum(g * h_hat, axis=0) / N))
        if dh_ptr is not None:
            dx += tl.load(dh_ptr + offs, mask, 0.0)
        tl.store(dx_ptr + offs, dx, mask)
        dw += dy * h_hat
    if dw_ptr is not None:
        tl.atomic_add(dw_ptr + cols, dw, mask, sem="relaxed")


def warps(BLOCK: int) -> int:
    """Return the `num_warps` of a launch: a longer row is spread over more threads."""
    return min(max(BLOCK // 512, 1), 16)


class RMSNorm(torch.autograd.Function):
    """Ties the two kernels to autograd. It takes contiguous tensors, and sees them as (M, N)."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, res: Any, w: Any, N: int, eps: float) -> Any:
        M, y = x.numel() // N, torch.empty_like(x)
        h = None if res is None else torch.empty_like(x)
        BLOCK = triton.next_power_of_2(N)
        with torch.cuda.device(x.get_device()):
            rms_norm_kernel[(M,)](x, res, w, y, h, N, eps, BLOCK, num_warps=warps(BLOCK))
        ctx.save_for_backward(x if h is None else h, w)
        ctx.scalars = M, N, eps
        return y if h is None else (y, h)

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor, dh: Any = None) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("rms_norm has no second derivative")
        h, w = ctx.saved_tensors
        dy, dh = dy.contiguous(), None if dh is None else dh.contiguous()
        (M, N, eps), dx = ctx.scalars, torch.empty_like(h)
        dw = None if w is None else torch.zeros_like(w, dtype=torch.float32)
        P = min(triton.cdiv(M, 4), MAX_PROGRAMS)  # programs, which take several rows each
        BLOCK = triton.next_power_of_2(N)
        with torch.cuda.device(h.get_device()):
            rms_norm_backward_kernel[(P,)](
                dy, dh, h, w, dx, dw, M, N, eps, BLOCK, num_warps=warps(BLOCK)
            )
        # x and res enter only through their sum, so they have the same gradient.
        return dx, None if dh is None else dx, None if w is None else dw.to(w.dtype), None, None


def rms_norm(
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: torch.Tensor | None = None,
    eps: float | None = None,
    residual: torch.Tensor | None = None,
) -> torch.Tensor | tuple[torch.Tensor, torch.Tensor]:
    """Return what `torch.nn.functional.rms_norm` does. It is differentiable once.

    With `residual`, normalise `input + residual`, and return the result and that sum.
    """
    shape, N = tuple(normalized_shape), math.prod(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise ValueError(f"input's shape {input.shape} must end in normalized_shape {shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    for name, other, size in (("weight", weight, shape), ("residual", residual, input.shape)):
        for what, wanted in (("shape", size), ("dtype", input.dtype), ("device", input.device)):
            if other is not None and getattr(other, what) != wanted:
                raise ValueError(f"{name}'s {what} must be {wanted}, got {getattr(other, what)}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if N == 0:
        return input.clone() if residual is None else (input + residual, input + residual)
    if N > MAX_N or input.numel() // N > 2**30:
        raise ValueError(f"{input.shape} is past the limit of 2**30 rows of {MAX_N} elements")

    # No view() here: through two views, autograd would let both inputs' .grad share dx's memory.
    x, res, w = (None if t is None else t.contiguous() for t in (input, residual, weight))
    return RMSNorm.apply(x, res, w, N, 2.0**-23 if eps is None else float(eps))


def run(M: int = 8, N: int = 300) -> bool:
    """Return whether both outputs and all gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = [torch.randn(s, device=device, requires_grad=True) for s in ((M, N), (M, N), (N,))]
    x, residual, weight = inputs
    grads = (torch.randn(M, N, device=device), torch.randn(M, N, device=device))
    h = x + residual
    expected = (torch.nn.functional.rms_norm(h, (N,), weight, 1e-3), h)
    results = []
    for out in (rms_norm(x, (N,), weight, 1e-3, residual), expected):
        results.append([*out, *torch.autograd.grad(out, inputs, grads)])
    # float32 sums in another order. The weight's gradient adds up M rows.
    atol = 2e-5 + 1e-6 * M
    return all(torch.allclose(a, b, rtol=1e-5, atol=atol) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
