# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Sum each row of a tensor, however long its rows are."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
WIDEST = 2048  # elements a step
MAX_M = 2**31 - 1  # the most programs that a grid's first axis holds


@triton.jit
def row_sum_kernel(x_ptr, out_ptr, N, stride_m, stride_n, BLOCK_N: tl.constexpr):
    """Sum one row of x, BLOCK_N columns at a time. x is (M, N) and strided; out is (M,)."""
    # 64-bit indices and a 64-bit loop, so that nothing wraps in a tensor past 2**31 elements.
    m = tl.program_id(0).to(tl.int64)

    acc = tl.zeros((BLOCK_N,), dtype=tl.float32)  # a running sum for each lane
    for start in range(0, tl.cast(N, tl.int64), BLOCK_N):
        offs_n = start + tl.arange(0, BLOCK_N).to(tl.int64)
        x_ptrs = x_ptr + m * stride_m + offs_n * stride_n
        acc += tl.load(x_ptrs, mask=offs_n < N, other=0.0).to(tl.float32)

    tl.store(out_ptr + m, tl.sum(acc, axis=0))


def row_sum(input: torch.Tensor) -> torch.Tensor:
    """Return `input.sum(dim=-1)`."""
    if input.ndim == 0:
        raise ValueError("the shape must have an axis to sum, got ()")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if input.numel() == 0:
        return input.new_zeros(input.shape[:-1])
    x = input.reshape(-1, input.shape[-1])  # a view, unless the leading axes cannot be merged
    M, N = x.shape
    if M > MAX_M:  # more rows than one grid has programs
        return torch.cat([row_sum(part) for part in x.split(MAX_M)]).view(input.shape[:-1])

    out = input.new_empty(input.shape[:-1])
    BLOCK_N = min(triton.next_power_of_2(N), WIDEST)
    grid = (M,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        row_sum_kernel[grid](x, out, N, *x.stride(), BLOCK_N)
    return out


def run(M: int = 8, N: int = 10_000) -> bool:
    """Return whether `row_sum(x)` matches `x.sum(dim=-1)`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(M, N, device=device)
    expected = x.double().sum(dim=-1).float()
    # Sums are near sqrt(N), and each level of additions rounds by 6e-8 of that. Allow about 30.
    return torch.allclose(row_sum(x), expected, rtol=1e-6, atol=2e-6 * N**0.5)


if __name__ == "__main__":
    print(run())
