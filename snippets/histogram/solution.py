# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Count how often each integer occurs, with atomic additions."""

import torch
import triton
import triton.language as tl

BLOCK = 2048  # elements a program
MAX_COPIES = 32  # private copies of the counts, so that fewer programs queue for one address
MAX_COUNTERS = 2**20  # in all the copies together, so that they stay in the cache


@triton.jit
def histogram_kernel(x_ptr, counts_ptr, n, bins, copies, BLOCK: tl.constexpr):
    """Count one block of x, which is contiguous and has n elements, into one row of counts.

    counts is (copies, bins), contiguous, and starts as zeros. Values not in [0, bins) are skipped.
    """
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # (BLOCK,)
    x = tl.load(x_ptr + offs, mask=offs < n, other=-1)
    counted = (x >= 0) & (x < bins)

    copy_ptr = counts_ptr + pid % copies * bins
    tl.atomic_add(copy_ptr + x, 1, mask=counted, sem="relaxed")


def histogram(input: torch.Tensor, bins: int) -> torch.Tensor:
    """Return how many elements of `input` equal 0, 1, ..., `bins - 1`. Others are not counted."""
    if bins < 0:
        raise ValueError(f"bins must not be negative, got {bins}")
    if input.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"the dtype must be int32 or int64, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    x = input.contiguous()
    n = x.numel()
    if n == 0 or bins == 0:
        return x.new_zeros(bins, dtype=torch.int64)

    programs = triton.cdiv(n, BLOCK)
    copies = max(min(programs // 64, MAX_COPIES, MAX_COUNTERS // bins), 1)
    counts = x.new_zeros((copies, bins), dtype=torch.int64)
    grid = (programs,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        histogram_kernel[grid](x, counts, n, bins, copies, BLOCK, num_warps=4)
    return counts.sum(dim=0) if copies > 1 else counts[0]


def run(n: int = 10_000, bins: int = 1000) -> bool:
    """Return whether `histogram` matches `torch.bincount`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randint(0, bins, (n,), device=device)
    # Counts are integers, so they must agree exactly.
    return torch.allclose(histogram(x, bins), torch.bincount(x, minlength=bins), rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
