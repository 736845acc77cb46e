# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Keep the elements that a mask chooses, in their order and with no gaps."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 2048  # elements a program


@triton.jit
def count_kernel(keep_ptr, counts_ptr, n, BLOCK: tl.constexpr):
    """Store in counts[pid] how many of one block of keep are true. keep is (n,) and contiguous."""
    pid = tl.program_id(0).to(tl.int64)
    offs = pid * BLOCK + tl.arange(0, BLOCK)
    flags = tl.load(keep_ptr + offs, mask=offs < n, other=0).to(tl.int32)
    tl.store(counts_ptr + pid, tl.sum(flags, axis=0))


@triton.jit
def compaction_kernel(x_ptr, keep_ptr, starts_ptr, out_ptr, n, BLOCK: tl.constexpr):
    """Copy one block's kept elements to out, from starts[pid] on. x and keep are (n,)."""
    pid = tl.program_id(0).to(tl.int64)
    offs = pid * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0)
    keep = tl.load(keep_ptr + offs, mask=offs < n, other=0).to(tl.int32)

    before = tl.cumsum(keep, axis=0) - keep  # how many of the lanes to the left are kept
    places = tl.load(starts_ptr + pid) + before
    tl.store(out_ptr + places, x, mask=keep != 0)


def compaction(input: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return `input[mask]`, for a mask of the input's shape. It waits for the GPU."""
    if input.shape != mask.shape:
        raise ValueError(f"shapes must match, got {input.shape} and {mask.shape}")
    if input.dtype not in DTYPES or mask.dtype != torch.bool:
        raise ValueError(f"dtypes must be in {DTYPES} and bool, got {input.dtype}, {mask.dtype}")
    if input.device != mask.device or not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("use one GPU as the device of both tensors, or set TRITON_INTERPRET=1")
    x, keep, n = input.contiguous(), mask.contiguous(), input.numel()
    programs = triton.cdiv(n, BLOCK)
    counts = x.new_zeros(programs, dtype=torch.int64)

    grid = (programs,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        count_kernel[grid](keep, counts, n, BLOCK)
        starts = counts.cumsum(0) - counts  # how many elements all earlier blocks keep
        out = x.new_empty(int(counts.sum()))
        compaction_kernel[grid](x, keep, starts, out, n, BLOCK)
    return out


def run(n: int = 10_000) -> bool:
    """Return whether `compaction(x, x > 0)` matches `x[x > 0]`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(n, device=device)
    out, expected = compaction(x, x > 0), x[x > 0]
    # The elements are only copied, so they must agree exactly.
    return out.shape == expected.shape and torch.allclose(out, expected, rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
