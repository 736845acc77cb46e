# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Write each element's own index: out[i] = i."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # elements a program; on an H100, any size from 512 up timed the same


@triton.jit
def iota_kernel(out_ptr, n, BLOCK: tl.constexpr):
    """Write BLOCK consecutive elements of out, which has n in all."""
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # (BLOCK,)
    tl.store(out_ptr + offs, offs.to(tl.float32), mask=offs < n)


def iota(n: int, device: torch.device | str) -> torch.Tensor:
    """Return the float32 tensor `[0, 1, ..., n - 1]` on `device`. It is exact up to 2**24."""
    if n < 0:
        raise ValueError(f"n must not be negative, got {n}")
    out = torch.empty(n, dtype=torch.float32, device=device)
    if not (out.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {out.device}: use a GPU, or set TRITON_INTERPRET=1")
    if n == 0:
        return out

    grid = (triton.cdiv(n, BLOCK),)
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        iota_kernel[grid](out, n, BLOCK=BLOCK, num_warps=4)
    return out


def run(n: int = 1024) -> bool:
    """Return whether `iota(n, device)` matches `torch.arange`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    expected = torch.arange(n, device=device).float()
    # Both sides round the same integer once, so they must agree exactly.
    return torch.allclose(iota(n, device), expected, rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
