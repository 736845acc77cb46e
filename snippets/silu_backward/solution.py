# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""SiLU, out = x * sigmoid(x), with a second kernel that lets gradients flow back through it."""

from typing import Any

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 1024  # elements a program


@triton.jit
def silu_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    """Write BLOCK elements of out = silu(x). Both are contiguous and have n elements."""
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0).to(tl.float32)
    tl.store(out_ptr + offs, x * tl.sigmoid(x), mask=offs < n)


@triton.jit
def silu_backward_kernel(dout_ptr, x_ptr, dx_ptr, n, BLOCK: tl.constexpr):
    """Turn BLOCK elements of dout, the gradient of out, into dx. All are contiguous."""
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    dout = tl.load(dout_ptr + offs, mask=offs < n, other=0.0).to(tl.float32)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0).to(tl.float32)
    s = tl.sigmoid(x)  # cheaper to compute again than to store and load
    slope = s * (1 + x * (1 - s))
    tl.store(dx_ptr + offs, dout * slope, mask=offs < n)


class SiLU(torch.autograd.Function):
    """Ties the two kernels to autograd. It takes a contiguous tensor."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        out, n = torch.empty_like(x), x.numel()
        ctx.save_for_backward(x)
        grid = (triton.cdiv(n, BLOCK),)
        with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU
            silu_kernel[grid](x, out, n, BLOCK)
        return out

    @staticmethod
    def backward(ctx: Any, dout: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():  # only under create_graph=True
            raise RuntimeError("silu_backward has no second derivative")
        (x,) = ctx.saved_tensors
        dx, n = torch.empty_like(x), x.numel()
        grid = (triton.cdiv(n, BLOCK),)
        with torch.cuda.device(x.get_device()):
            silu_backward_kernel[grid](dout.contiguous(), x, dx, n, BLOCK)
        return dx


def silu_backward(input: torch.Tensor) -> torch.Tensor:
    """Return `silu(input)`, with a backward pass of our own. It is differentiable once."""
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    return SiLU.apply(input.contiguous())


def run(n: int = 5000) -> bool:
    """Return whether the output and its gradient match torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(n, device=device, requires_grad=True)
    dout = torch.randn(n, device=device)
    results = []
    for out in (silu_backward(x), torch.nn.functional.silu(x)):
        results.append([out, *torch.autograd.grad(out, x, dout)])
    # A few float32 roundings each. The slope crosses zero, so it needs an absolute margin too.
    return all(torch.allclose(a, b, rtol=5e-6, atol=5e-6) for a, b in zip(*results, strict=True))


if __name__ == "__main__":
    print(run())
