# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""The position of the largest element, with ties and NaN settled as torch.argmax does."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
WIDEST = 2048  # elements a step
MAX_M = 2**31 - 1  # the most programs that a grid's first axis holds


@triton.jit
def argmax_kernel(x_ptr, out_ptr, N, stride_m, stride_n, BLOCK_N: tl.constexpr):
    """Find one row's first NaN, or else its first maximum. x is (M, N), strided; out is (M,)."""
    # 64-bit indices and a 64-bit loop, so that nothing wraps in a tensor past 2**31 elements.
    m = tl.program_id(0).to(tl.int64)

    best = tl.full((BLOCK_N,), float("-inf"), dtype=tl.float32)  # each lane's own champion
    best_n = tl.zeros((BLOCK_N,), dtype=tl.int64)  # and its column
    for start in range(0, tl.cast(N, tl.int64), BLOCK_N):
        offs_n = start + tl.arange(0, BLOCK_N).to(tl.int64)
        x_ptrs = x_ptr + m * stride_m + offs_n * stride_n
        x = tl.load(x_ptrs, mask=offs_n < N, other=float("-inf")).to(tl.float32)
        wins = (x > best) | ((x != x) & (best == best))  # only a NaN differs from itself
        best = tl.where(wins, x, best)
        best_n = tl.where(wins, offs_n, best_n)

    first_nan = tl.min(tl.where(best != best, best_n, N), axis=0)  # N if there is none
    first_max = tl.min(tl.where(best == tl.max(best, axis=0), best_n, N), axis=0)
    tl.store(out_ptr + m, tl.where(first_nan < N, first_nan, first_max))


def argmax(input: torch.Tensor, dim: int | None = None, keepdim: bool = False) -> torch.Tensor:
    """Return what `torch.argmax` does. With no `dim`, the whole tensor is one row."""
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    rows = input.reshape(-1) if dim is None else input.movedim(dim, -1)
    N = rows.size(-1) if rows.ndim else 1
    if N == 0:
        raise ValueError(f"an empty axis has no maximum: the shape is {input.shape}, dim is {dim}")
    x = rows.reshape(-1, N)  # a view, unless the other axes cannot be merged
    M = x.shape[0]
    if M > MAX_M:
        raise ValueError(f"M = {M} is past the limit of {MAX_M}: the grid has one program a row")

    out = x.new_empty(rows.shape[:-1], dtype=torch.int64)
    BLOCK_N = min(triton.next_power_of_2(N), WIDEST)
    grid = (M,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        argmax_kernel[grid](x, out, N, *x.stride(), BLOCK_N, num_warps=8)
    if not keepdim:
        return out
    return out.reshape((1,) * input.ndim) if dim is None or input.ndim == 0 else out.unsqueeze(dim)


def run(M: int = 8, N: int = 10_000) -> bool:
    """Return whether `argmax(x, -1)` matches torch's, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randint(0, 1000, (M, N), device=device).float()  # few values, so there are ties
    x[0, N // 2] = float("nan")
    # Indices are integers, so they must agree exactly.
    return torch.allclose(argmax(x, -1), x.argmax(-1), rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
