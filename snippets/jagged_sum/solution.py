# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Sum each of several sequences of different lengths, packed end to end with no padding."""

from itertools import pairwise

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_T = 32  # rows a step
BLOCK_D = 64  # columns a program


@triton.jit
def jagged_sum_kernel(
    x_ptr, offsets_ptr, out_ptr, T, D, BLOCK_T: tl.constexpr, BLOCK_D: tl.constexpr
):
    """Sum BLOCK_D columns of one sequence. x is (T, D), offsets (B + 1,) and out (B, D).

    All are contiguous. Sequence b is the rows of x from offsets[b] up to offsets[b + 1].
    """
    b = tl.program_id(0).to(tl.int64)
    offs_d = tl.program_id(1) * BLOCK_D + tl.arange(0, BLOCK_D)
    # The bounds are data, so keep them inside x. In 64 bits, row * D cannot wrap.
    first = tl.maximum(tl.load(offsets_ptr + b).to(tl.int64), 0)
    end = tl.minimum(tl.load(offsets_ptr + b + 1).to(tl.int64), T)

    acc = tl.zeros((BLOCK_T, BLOCK_D), dtype=tl.float32)
    for start in range(first, end, BLOCK_T):
        offs_t = start + tl.arange(0, BLOCK_T).to(tl.int64)
        x_ptrs = x_ptr + offs_t[:, None] * D + offs_d[None, :]
        mask = (offs_t[:, None] < end) & (offs_d[None, :] < D)
        acc += tl.load(x_ptrs, mask=mask, other=0.0).to(tl.float32)
    tl.store(out_ptr + b * D + offs_d, tl.sum(acc, axis=0), mask=offs_d < D)


def jagged_sum(input: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """Return the matrix whose row b is `input[offsets[b] : offsets[b + 1]].sum(0)`."""
    if input.ndim != 2 or offsets.ndim != 1 or len(offsets) == 0:
        raise ValueError(f"shapes must be (T, D) and (B + 1,), got {input.shape}, {offsets.shape}")
    if input.dtype not in DTYPES or offsets.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"dtypes must be float and integer, got {input.dtype}, {offsets.dtype}")
    if offsets.device != input.device or not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("use one GPU as the device of both tensors, or set TRITON_INTERPRET=1")
    x, offsets = input.contiguous(), offsets.contiguous()
    (T, D), B = x.shape, len(offsets) - 1
    out = x.new_empty((B, D))

    grid = (B, triton.cdiv(D, BLOCK_D))
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        jagged_sum_kernel[grid](x, offsets, out, T, D, BLOCK_T, BLOCK_D)
    return out


def run(T: int = 500, D: int = 100) -> bool:
    """Return whether `jagged_sum` matches a sum of each slice, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(T, D, device=device)
    cuts = [0, T // 50, T // 3, T]
    expected = torch.stack([x[first:end].double().sum(0) for first, end in pairwise(cuts)]).float()
    out = jagged_sum(x, torch.tensor(cuts, device=device))
    # Sums are below sqrt(T) or so, and each level of additions rounds by 6e-8 of that. Allow 30.
    return torch.allclose(out, expected, rtol=1e-6, atol=2e-6 * T**0.5)


if __name__ == "__main__":
    print(run())
