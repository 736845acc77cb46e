# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Copy any view into a contiguous tensor, finding each element through the view's strides."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 1024


@triton.jit
def strided_copy_kernel(
    x_ptr, out_ptr, n, size1, size2, size3,
    stride0, stride1, stride2, stride3, BLOCK: tl.constexpr,
):  # fmt: skip
    """Write BLOCK elements of out, which is contiguous and has n elements. x is strided.

    Both have four axes, of which the last three are size1, size2 and size3 long.
    """
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # places in out
    mask = offs < n

    # Each lane takes its place apart into four indices, from the last axis to the first.
    i3 = offs % size3
    i2 = offs // size3 % size2
    i1 = offs // size3 // size2 % size1
    i0 = offs // size3 // size2 // size1

    x_offs = i0 * stride0 + i1 * stride1 + i2 * stride2 + i3 * stride3  # places in x
    x = tl.load(x_ptr + x_offs, mask=mask, other=0.0)
    tl.store(out_ptr + offs, x, mask=mask)


def strided_copy(input: torch.Tensor) -> torch.Tensor:
    """Return `input.contiguous()`, always as a copy, for a view with up to four axes."""
    if input.ndim > 4:
        raise ValueError(f"the shape must have at most four axes, got {input.shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    out = input.new_empty(input.shape)
    n = out.numel()
    if n == 0:
        return out
    x = input[(None,) * (4 - input.ndim)]  # the same memory, with axes of length 1 in front

    grid = (triton.cdiv(n, BLOCK),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        strided_copy_kernel[grid](x, out, n, *x.shape[1:], *x.stride(), BLOCK=BLOCK)
    return out


def run(B: int = 2, L: int = 13, H: int = 3, D: int = 40) -> bool:
    """Return whether `strided_copy` matches `.contiguous()`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(B, L, H, D, device=device).transpose(1, 2)  # a view of shape (B, H, L, D)
    # Values are only moved, so they must agree exactly.
    return torch.allclose(strided_copy(x), x.contiguous(), rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
