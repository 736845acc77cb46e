# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Rotary position embedding: turn each pair (x[i], x[i + D/2]) by its position's angle."""

from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_H, PAIRS = 4, 1024  # a program's heads and pairs: the fastest of those timed on an H100


@triton.jit
def rope_kernel(
    x_ptr, cos_ptr, sin_ptr, out_ptr, H, L, half, sign,
    stride_xb, stride_xh, stride_xl, stride_xd, stride_ob, stride_oh, stride_ol, stride_od,
    stride_cb, stride_cl, stride_cd, stride_sb, stride_sl, stride_sd,
    BLOCK_H: tl.constexpr, BLOCK_L: tl.constexpr, BLOCK_D: tl.constexpr,
):  # fmt: skip
    """Rotate BLOCK_H heads at BLOCK_L positions of one sequence. The grid is 1-D.

    x and out are (B, H, L, 2 * half); cos and sin are (B, L, half); BLOCK_D >= half.
    `sign` multiplies the angle: 1.0 in the forward pass and -1.0 in the backward pass.
    """
    pid, tiles_h, tiles_l = tl.program_id(0), tl.cdiv(H, BLOCK_H), tl.cdiv(L, BLOCK_L)
    b = (pid // tiles_h // tiles_l).to(tl.int64)
    pos = (pid // tiles_h % tiles_l).to(tl.int64) * BLOCK_L + tl.arange(0, BLOCK_L)[:, None, None]
    head = (pid % tiles_h).to(tl.int64) * BLOCK_H + tl.arange(0, BLOCK_H)[None, :, None]
    d = tl.arange(0, BLOCK_D).to(tl.int64)[None, None, :]

    in_table = (pos < L) & (d < half)  # (BLOCK_L, 1, BLOCK_D): every head has the same angles
    cos = tl.load(cos_ptr + b * stride_cb + pos * stride_cl + d * stride_cd, in_table, 0.0)
    sin = tl.load(sin_ptr + b * stride_sb + pos * stride_sl + d * stride_sd, in_table, 0.0)
    cos, sin = cos.to(tl.float32), sin.to(tl.float32) * sign

    mask = in_table & (head < H)  # (BLOCK_L, BLOCK_H, BLOCK_D)
    x_rows = x_ptr + b * stride_xb + head * stride_xh + pos * stride_xl
    x1 = tl.load(x_rows + d * stride_xd, mask, 0.0).to(tl.float32)
    x2 = tl.load(x_rows + (d + half) * stride_xd, mask, 0.0).to(tl.float32)
    out_rows = out_ptr + b * stride_ob + head * stride_oh + pos * stride_ol
    tl.store(out_rows + d * stride_od, x1 * cos - x2 * sin, mask)
    tl.store(out_rows + (d + half) * stride_od, x2 * cos + x1 * sin, mask)


class Rotate(torch.autograd.Function):
    """Ties the kernel to autograd. A rotation's gradient is the rotation back."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, sign: float
    ) -> torch.Tensor:
        ctx.save_for_backward(cos, sin)
        ctx.sign = sign
        (B, H, L, D), out = x.shape, torch.empty_like(x)
        if out.numel() == 0:
            return out
        strides = (*x.stride(), *out.stride(), *cos.stride(), *sin.stride())
        BLOCK_D = triton.next_power_of_2(D // 2)
        BLOCK_L = triton.cdiv(PAIRS, BLOCK_H * BLOCK_D)
        blocks = (BLOCK_H, BLOCK_L, BLOCK_D)
        grid = (B * triton.cdiv(L, BLOCK_L) * triton.cdiv(H, BLOCK_H),)
        with torch.cuda.device(x.get_device()):
            rope_kernel[grid](x, cos, sin, out, H, L, D // 2, sign, *strides, *blocks)
        return out

    @staticmethod
    def backward(ctx: Any, dout: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        return Rotate.apply(dout, *ctx.saved_tensors, -ctx.sign), None, None, None


def rope(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    """Return `x`, of shape (B, H, L, D), rotated. It is differentiable in `x`.

    `cos` and `sin` are (L, D / 2), or (B, L, D / 2) if each sequence has its own positions.
    """
    if x.ndim != 4 or x.shape[3] % 2:
        raise ValueError(f"the shape of x must be (B, H, L, D) with D even, got {x.shape}")
    B, H, L, D = x.shape
    if cos.shape != sin.shape or cos.shape not in ((L, D // 2), (1, L, D // 2), (B, L, D // 2)):
        got = f"{cos.shape} and {sin.shape}"
        raise ValueError(f"cos and sin must have shape {L, D // 2} or {B, L, D // 2}, got {got}")
    if x.dtype not in DTYPES or cos.dtype not in DTYPES or sin.dtype != cos.dtype:
        got = f"{x.dtype}, {cos.dtype} and {sin.dtype}"
        raise ValueError(f"dtypes must be among {DTYPES}, the same for cos and sin, got {got}")
    if not x.device == cos.device == sin.device:
        raise ValueError(f"devices must match, got {x.device}, {cos.device} and {sin.device}")
    if not (x.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {x.device}: use a GPU, or set TRITON_INTERPRET=1")
    if D > 1024 or B * H * L > 2**30:
        raise ValueError(f"the shape {x.shape} is past the limits D <= 1024, B * H * L <= 2**30")
    if torch.is_grad_enabled() and (cos.requires_grad or sin.requires_grad):
        raise ValueError("rope has no gradient for cos and sin: detach them")
    return Rotate.apply(x, cos.expand(B, L, D // 2), sin.expand(B, L, D // 2), 1.0)


def run(B: int = 2, H: int = 3, L: int = 13, D: int = 64) -> bool:
    """Return whether `rope` and its gradient match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(B, H, L, D, device=device, requires_grad=True)
    dout = torch.randn(B, H, L, D, device=device)
    speeds = 10000.0 ** (torch.arange(0, D, 2, device=device) / -D)
    angles = torch.arange(L, device=device)[:, None] * speeds
    cos, sin = angles.cos(), angles.sin()
    x1, x2 = x[..., : D // 2], x[..., D // 2 :]
    results = []
    for out in (rope(x, cos, sin), torch.cat([x1 * cos - x2 * sin, x2 * cos + x1 * sin], dim=-1)):
        results.append([out, *torch.autograd.grad(out, x, dout)])
    # Three roundings of terms under about 5. They may cancel, so the margin is absolute.
    return all(torch.allclose(a, b, rtol=0, atol=2e-6) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
