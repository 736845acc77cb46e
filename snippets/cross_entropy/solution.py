# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Cross-entropy from logits, for any vocabulary size, with its backward pass."""

from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 2048  # classes a step; on an H100, the best across aligned and odd vocabularies
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def cross_entropy_kernel(
    x_ptr, target_ptr, loss_ptr, stats_ptr, V, stride_xm, stride_xv, ignore_index,
    BLOCK: tl.constexpr,
):  # fmt: skip
    """Store one row's loss: 0 if it is ignored, NaN if its target is no class.

    x is (M, V); target and loss are (M,). The row's maximum, and its sum of exp(x - maximum), go
    in the float32 (M, 2) stats.
    """
    row = tl.program_id(0).to(tl.int64)
    x_ptr += row * stride_xm
    target = tl.load(target_ptr + row)
    ignored = target == ignore_index
    top = LOWEST  # the largest logit so far
    total = 0.0  # the sum so far of exp(x - top)
    for start in range(0, tl.where(ignored, 0, V), BLOCK):
        cols = start + tl.arange(0, BLOCK).to(tl.int64)
        x = tl.load(x_ptr + cols * stride_xv, cols < V, float("-inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(x, axis=0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), axis=0)
        top = new_top
    picked = tl.load(x_ptr + target * stride_xv, (target >= 0) & (target < V), float("nan"))
    loss = (top - picked.to(tl.float32)) + tl.log(tl.where(ignored, 1.0, total))
    tl.store(loss_ptr + row, tl.where(ignored, 0.0, loss))
    tl.store(stats_ptr + 2 * row, top)
    tl.store(stats_ptr + 2 * row + 1, total)


@triton.jit
def total_loss_kernel(
    loss_ptr, target_ptr, out_ptr, divisor_ptr, M, ignore_index,
    MEAN: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """In one program, store the divisor and the sum of the M losses divided by it.

    The divisor is the number of rows that are not ignored if MEAN, and otherwise 1.
    """
    total = tl.zeros((BLOCK,), dtype=tl.float32)
    count = tl.zeros((BLOCK,), dtype=tl.int32)
    for start in range(0, M, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        total += tl.load(loss_ptr + rows, rows < M, 0.0)
        count += (tl.load(target_ptr + rows, rows < M, ignore_index) != ignore_index).to(tl.int32)
    divisor = tl.sum(count, axis=0).to(tl.float32) if MEAN else 1.0
    tl.store(out_ptr, tl.sum(total, axis=0) / divisor)
    tl.store(divisor_ptr, divisor)


@triton.jit
def cross_entropy_backward_kernel(
    dloss_ptr, divisor_ptr, x_ptr, target_ptr, stats_ptr, dx_ptr, V,
    stride_dloss, stride_xm, stride_xv, ignore_index, BLOCK: tl.constexpr,
):  # fmt: skip
    """Store BLOCK columns of one row of the contiguous (M, V) dx. The grid is 1-D.

    dloss is the gradient of each row's loss, to be divided by the divisor unless that is None.
    """
    pid, blocks = tl.program_id(0).to(tl.int64), tl.cdiv(V, BLOCK)
    row, cols = pid // blocks, pid % blocks * BLOCK + tl.arange(0, BLOCK)
    target = tl.load(target_ptr + row)
    dx = tl.zeros((BLOCK,), dtype=tl.float32)
    if target != ignore_index:
        x = tl.load(x_ptr + row * stride_xm + cols * stride_xv, cols < V, 0.0).to(tl.float32)
        scale = tl.load(dloss_ptr + row * stride_dloss).to(tl.float32)
        if divisor_ptr is not None:
            scale /= tl.load(divisor_ptr)
        scale = tl.where((target >= 0) & (target < V), scale, float("nan"))
        p = tl.exp(x - tl.load(stats_ptr + 2 * row)) / tl.load(stats_ptr + 2 * row + 1)
        dx = scale * tl.where(cols == target, p - 1, p)
    tl.store(dx_ptr + row * V + cols, dx, cols < V)


class CrossEntropy(torch.autograd.Function):
    """Ties the kernels to autograd."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, target: torch.Tensor, ignore: int, how: str) -> Any:
        (M, V), divisor = x.shape, None
        stats = x.new_empty((M, 2), dtype=torch.float32)
        out = loss = x.new_empty(M) if how == "none" else stats.new_empty(M)
        with torch.cuda.device(x.get_device()):
            cross_entropy_kernel[(M,)](
                x, target, loss, stats, V, *x.stride(), ignore, BLOCK, num_warps=4
            )
            if how != "none":
                out, divisor = x.new_empty(()), stats.new_empty(())
                total_loss_kernel[(1,)](loss, target, out, divisor, M, ignore, how == "mean", BLOCK)
        ctx.save_for_backward(x, target, stats, divisor)
        ctx.ignore = ignore
        return out

    @staticmethod
    def backward(ctx: Any, dloss: torch.Tensor) -> Any:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("cross_entropy has no second derivative")
        x, target, stats, divisor = ctx.saved_tensors
        (M, V), dx = x.shape, x.new_empty(x.shape)
        dloss = dloss.expand(M)  # a scalar becomes M rows with stride 0
        grid = (M * triton.cdiv(V, BLOCK),)
        with torch.cuda.device(x.get_device()):
            cross_entropy_backward_kernel[grid](
                dloss, divisor, x, target, stats, dx, V, *dloss.stride(), *x.stride(), ctx.ignore,
                BLOCK, num_warps=4,
            )  # fmt: skip
        return dx, None, None, None


def cross_entropy(
    input: torch.Tensor, target: torch.Tensor, *, ignore_index: int = -100, reduction: str = "mean"
) -> torch.Tensor:
    """Return what `torch.nn.functional.cross_entropy` does for (M, V) logits and M class indices.

    It is differentiable once. A target that is neither a class nor `ignore_index` gives NaN.
    """
    if input.ndim != 2 or target.shape != input.shape[:1]:
        raise ValueError(f"shapes must be (M, V) and (M,), got {input.shape} and {target.shape}")
    if input.dtype not in DTYPES or target.dtype != torch.int64:
        raise ValueError(f"dtypes must be in {DTYPES} and int64, got {input.dtype}, {target.dtype}")
    if input.device != target.device:
        raise ValueError(f"devices must match, got {input.device} and {target.device}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    if max(input.shape) > 2**30:
        raise ValueError(f"the shape {input.shape} is past the limit of 2**30 on each axis")
    return CrossEntropy.apply(input, target.contiguous(), ignore_index, reduction)


def run(M: int = 8, V: int = 5000) -> bool:
    """Return whether the loss and its gradient match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, V, device=device, requires_grad=True)
    target = torch.randint(V, (M,), device=device)
    target[1::3] = -100
    results = []
    for function in (cross_entropy, torch.nn.functional.cross_entropy):
        loss = function(x, target)
        results.append([loss, *torch.autograd.grad(loss, x)])
    # A few float32 roundings. Most gradients are near 1 / (M * V), so atol must be well below it.
    atol = 1e-6 / (M * V)
    return all(torch.allclose(a, b, rtol=1e-5, atol=atol) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
