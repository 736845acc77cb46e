# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Softmax for rows of any length: one pass finds the maximum and the sum, a second writes."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
MAX_M = 2**31 - 1  # the most programs that a grid's first axis holds
WIDEST = 4096  # elements a step
LOWEST = tl.constexpr(-3.4028234663852886e38)  # of float32: finite, since -inf - -inf is NaN


@triton.jit
def online_softmax_kernel(x_ptr, out_ptr, N, stride_m, stride_n, BLOCK_N: tl.constexpr):
    """Normalise one row, BLOCK_N columns at a time. x is (M, N) and strided; out is contiguous."""
    # 64-bit indices and 64-bit loops, so that nothing wraps in a tensor past 2**31 elements.
    m = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, BLOCK_N).to(tl.int64)
    N = tl.cast(N, tl.int64)
    row_ptr = x_ptr + m * stride_m

    top = LOWEST  # the largest element so far
    total = 0.0  # the sum so far of exp(x - top)
    for start in range(0, N, BLOCK_N):
        offs_n = start + lanes
        x = tl.load(row_ptr + offs_n * stride_n, offs_n < N, other=float("-inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(x, axis=0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), axis=0)
        top = new_top

    for start in range(0, N, BLOCK_N):  # now top and total are those of the whole row
        offs_n = start + lanes
        x = tl.load(row_ptr + offs_n * stride_n, offs_n < N, other=0.0).to(tl.float32)
        tl.store(out_ptr + m * N + offs_n, tl.exp(x - top) / total, offs_n < N)


def online_softmax(input: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """Return `torch.softmax(input, dim)`. As there, a row that is all `-inf` gives NaN."""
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
        online_softmax_kernel[grid](x, out, N, *x.stride(), BLOCK_N, num_warps=8)
    return out.movedim(-1, dim)


def run(M: int = 4, N: int = 100_000) -> bool:
    """Return whether `online_softmax(x)` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = 1000 + torch.randn(M, N, device=device)  # exp(1000) overflows
    x[0, : N // 2] = float("-inf")  # whole blocks are masked before the first finite element
    expected = torch.softmax(x.double(), dim=-1).float()
    # A GPU's exp is off by about 1e-7 for each unit of its argument, which stays above -10 here.
    return torch.allclose(online_softmax(x), expected, rtol=5e-6, atol=0)


if __name__ == "__main__":
    print(run())
