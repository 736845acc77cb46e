# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""SwiGLU, out = silu(gate) * up, with its backward pass."""

from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 1024  # columns a program; on an H100, 512 to 2048 timed the same


@triton.jit
def swiglu_kernel(
    gate_ptr, up_ptr, out_ptr, N, stride_gm, stride_gn, stride_um, stride_un, BLOCK: tl.constexpr
):
    """Compute BLOCK columns of one row. All are (M, N); out is contiguous. The grid is 1-D."""
    pid, blocks = tl.program_id(0).to(tl.int64), (N - 1) // BLOCK + 1
    row, cols = pid // blocks, pid % blocks * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + row * stride_gm + cols * stride_gn, cols < N, 0.0).to(tl.float32)
    up = tl.load(up_ptr + row * stride_um + cols * stride_un, cols < N, 0.0).to(tl.float32)
    tl.store(out_ptr + row * N + cols, gate * tl.sigmoid(gate) * up, mask=cols < N)


@triton.jit
def swiglu_backward_kernel(
    dout_ptr, gate_ptr, up_ptr, dgate_ptr, dup_ptr, N,
    stride_dm, stride_dn, stride_gm, stride_gn, stride_um, stride_un, BLOCK: tl.constexpr,
):  # fmt: skip
    """Turn dout, the gradient of out, into the contiguous gradients dgate and dup."""
    pid, blocks = tl.program_id(0).to(tl.int64), (N - 1) // BLOCK + 1
    row, cols = pid // blocks, pid % blocks * BLOCK + tl.arange(0, BLOCK)
    dout = tl.load(dout_ptr + row * stride_dm + cols * stride_dn, cols < N, 0.0).to(tl.float32)
    gate = tl.load(gate_ptr + row * stride_gm + cols * stride_gn, cols < N, 0.0).to(tl.float32)
    up = tl.load(up_ptr + row * stride_um + cols * stride_un, cols < N, 0.0).to(tl.float32)
    s = tl.sigmoid(gate)  # cheaper to compute again than to store and load
    tl.store(dgate_ptr + row * N + cols, dout * up * s * (1 + gate * (1 - s)), mask=cols < N)
    tl.store(dup_ptr + row * N + cols, dout * gate * s, mask=cols < N)


def as_rows(x: torch.Tensor) -> torch.Tensor:
    """Return `x` as (M, N), keeping its last axis. It copies only if no view will do."""
    return x.reshape(x.shape[:-1].numel(), x.shape[-1] if x.ndim else 1)


class SwiGLU(torch.autograd.Function):
    """Ties the two kernels to autograd. It takes and returns (M, N) tensors."""

    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        (M, N), out = gate.shape, gate.new_empty(gate.shape)
        grid = (M * triton.cdiv(N, BLOCK),)
        with torch.cuda.device(gate.get_device()):
            swiglu_kernel[grid](gate, up, out, N, *gate.stride(), *up.stride(), BLOCK, num_warps=4)
        return out

    @staticmethod
    def backward(ctx: Any, dout: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("swiglu has no second derivative")
        gate, up = ctx.saved_tensors
        (M, N), dgate, dup = gate.shape, gate.new_empty(gate.shape), up.new_empty(up.shape)
        strides = (*dout.stride(), *gate.stride(), *up.stride())
        grid = (M * triton.cdiv(N, BLOCK),)
        with torch.cuda.device(gate.get_device()):
            swiglu_backward_kernel[grid](
                dout, gate, up, dgate, dup, N, *strides, BLOCK, num_warps=4
            )
        return dgate, dup


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    """Return `silu(gate) * up` for two tensors of one shape. It is differentiable once."""
    if gate.shape != up.shape:
        raise ValueError(f"shapes must match, got {gate.shape} and {up.shape}")
    if gate.dtype != up.dtype or gate.dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {gate.dtype}, {up.dtype}")
    if gate.device != up.device:
        raise ValueError(f"devices must match, got {gate.device} and {up.device}")
    if not (gate.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {gate.device}: use a GPU, or set TRITON_INTERPRET=1")
    gate_rows, up_rows = as_rows(gate), as_rows(up)
    if len(gate_rows) * triton.cdiv(gate_rows.shape[1], BLOCK) >= 2**31:
        raise ValueError(f"the shape {gate.shape} is past the grid's limit of 2**31 - 1 blocks")
    return SwiGLU.apply(gate_rows, up_rows).view(gate.shape)


def run(M: int = 8, N: int = 1500) -> bool:
    """Return whether `swiglu` and both its gradients match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    gate = torch.randn(M, N, device=device, requires_grad=True)
    up = torch.randn(M, N, device=device, requires_grad=True)
    dout = torch.randn(M, N, device=device)
    results = []
    for out in (swiglu(gate, up), torch.nn.functional.silu(gate) * up):
        results.append([out, *torch.autograd.grad(out, (gate, up), dout)])
    # A few float32 roundings each. The slope crosses zero, so it needs an absolute margin too.
    return all(torch.allclose(x, y, rtol=5e-6, atol=5e-6) for x, y in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
