# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Add two tensors, element by element."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 1024  # elements a program; like num_warps, chosen by timing on an H100


@triton.jit
def vector_add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    """Write BLOCK elements of out = x + y. All three are contiguous and have n elements."""
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # (BLOCK,)
    mask = offs < n

    x = tl.load(x_ptr + offs, mask=mask, other=0.0)
    y = tl.load(y_ptr + offs, mask=mask, other=0.0)
    tl.store(out_ptr + offs, x + y, mask=mask)


def vector_add(input: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """Return `input + other` for two tensors of one shape."""
    if input.shape != other.shape:
        raise ValueError(f"shapes must match, got {input.shape} and {other.shape}")
    if input.dtype != other.dtype or input.dtype not in DTYPES:
        got = f"{input.dtype} and {other.dtype}"
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {got}")
    if input.device != other.device:
        raise ValueError(f"devices must match, got {input.device} and {other.device}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    x, y = input.contiguous(), other.contiguous()  # copies only a view that has another layout
    out = torch.empty_like(x)
    n = out.numel()
    if n == 0:
        return out

    grid = (triton.cdiv(n, BLOCK),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        vector_add_kernel[grid](x, y, out, n, BLOCK=BLOCK, num_warps=8)
    return out


def run(n: int = 5000) -> bool:
    """Return whether `vector_add(x, y)` matches `x + y`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(n, device=device)
    y = torch.randn(n, device=device)
    # Both sides round the same sum once, so they must agree exactly.
    return torch.allclose(vector_add(x, y), x + y, rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
