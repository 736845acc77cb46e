# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Running totals along an axis: a scan within each block, and a carry between blocks."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
WIDEST = 4096  # elements a step
MAX_M = 2**31 - 1  # the most programs that a grid's first axis holds


@triton.jit
def cumsum_kernel(x_ptr, out_ptr, N, stride_m, stride_n, BLOCK_N: tl.constexpr):
    """Scan one row, BLOCK_N columns at a time. x is (M, N) and strided; out is contiguous."""
    # 64-bit indices and a 64-bit loop, so that nothing wraps in a tensor past 2**31 elements.
    m = tl.program_id(0).to(tl.int64)

    carry = 0.0  # the sum of all earlier blocks
    for start in range(0, tl.cast(N, tl.int64), BLOCK_N):
        offs_n = start + tl.arange(0, BLOCK_N).to(tl.int64)
        mask = offs_n < N
        x = tl.load(x_ptr + m * stride_m + offs_n * stride_n, mask=mask, other=0.0).to(tl.float32)
        tl.store(out_ptr + m * N + offs_n, carry + tl.cumsum(x, axis=0), mask=mask)
        carry += tl.sum(x, axis=0)


def cumsum(input: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """Return `torch.cumsum(input, dim)`."""
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    rows = input.movedim(dim, -1)
    out = input.new_empty(rows.shape)
    if out.numel() == 0:
        return out.movedim(-1, dim)
    x = rows.reshape(-1, rows.size(-1) if rows.ndim else 1)  # a view, if the strides allow
    M, N = x.shape
    if M > MAX_M:
        raise ValueError(f"M = {M} is past the limit of {MAX_M}: the grid has one program a row")

    BLOCK_N = min(triton.next_power_of_2(N), WIDEST)
    grid = (M,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        cumsum_kernel[grid](x, out, N, *x.stride(), BLOCK_N, num_warps=8)
    return out.movedim(-1, dim)


def run(M: int = 8, N: int = 10_000) -> bool:
    """Return whether `cumsum(x)` matches `x.cumsum(-1)`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, N, device=device)
    expected = x.double().cumsum(-1).float()
    # At worst each of N additions rounds by 6e-8 of a total near sqrt(N), so the error grows
    # like N. The tolerance is several times that.
    return torch.allclose(cumsum(x), expected, rtol=1e-6, atol=2e-7 * N)


if __name__ == "__main__":
    print(run())
