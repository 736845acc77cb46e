# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Running totals of one long vector, in one launch whose programs pass their sums along."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 4096  # elements a program
WINDOW = 128  # how many blocks a program looks back


@triton.jit
def post(slot_ptr, value):
    """Put a float32 in an int64 slot that holds 0, so that `collect` can tell that it is there."""
    bits = value.to(tl.int32, bitcast=True).to(tl.int64)
    tl.atomic_xchg(slot_ptr, (bits << 32) | 1, sem="relaxed")


@triton.jit
def collect(slot_ptrs, mask):
    """Wait until all these slots are posted, and return their values. Masked ones give 0.0."""
    while tl.min(tl.load(slot_ptrs, mask=mask, other=1, volatile=True) & 1) == 0:
        pass
    words = tl.load(slot_ptrs, mask=mask, other=1, volatile=True)
    return (words >> 32).to(tl.int32).to(tl.float32, bitcast=True)


@triton.jit
def long_scan_kernel(
    x_ptr, out_ptr, ticket_ptr, sums_ptr, carries_ptr, n, BLOCK: tl.constexpr, WINDOW: tl.constexpr
):
    """Scan one block. x and out are (n,) and contiguous.

    ticket is one int64, and sums and carries have an int64 slot for each block. All start as 0.
    """
    block = tl.atomic_add(ticket_ptr, 1, sem="relaxed")  # so every earlier block has been started
    offs = block * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offs, mask=offs < n, other=0.0).to(tl.float32)
    post(sums_ptr + block, tl.sum(x, axis=0))

    near = block - WINDOW + tl.arange(0, WINDOW)  # the blocks just before this one
    far = block - WINDOW + tl.arange(0, 1)  # the first of them, whose carry covers all the rest
    carry = tl.sum(collect(sums_ptr + near, near >= 0), axis=0)
    carry += tl.sum(collect(carries_ptr + far, far >= 0), axis=0)
    post(carries_ptr + block, carry)

    tl.store(out_ptr + offs, carry + tl.cumsum(x, axis=0), mask=offs < n)


def long_scan(input: torch.Tensor) -> torch.Tensor:
    """Return `input.cumsum(0)` for a vector."""
    if input.ndim != 1:
        raise ValueError(f"the shape must have one axis, got {input.shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    x, n = input.contiguous(), len(input)
    out = torch.empty_like(x)
    programs = triton.cdiv(n, BLOCK)
    ticket, sums, carries = (x.new_zeros(k, dtype=torch.int64) for k in (1, programs, programs))

    grid = (programs,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        long_scan_kernel[grid](x, out, ticket, sums, carries, n, BLOCK, WINDOW)
    return out


def run(n: int = 30_000) -> bool:
    """Return whether `long_scan(x)` matches `x.cumsum(0)`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randint(-9, 10, (n,), device=device).float()
    # Small integers add exactly in any order, so even one lost element shows.
    return torch.allclose(long_scan(x), x.cumsum(0), rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
