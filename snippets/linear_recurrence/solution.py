# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""h[n] = a[n] * h[n - 1] + b[n] along each row, as a scan that composes the steps."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_N = 1024  # elements a step


@triton.jit
def compose(a_first, b_first, a_second, b_second):
    """Return the a and b of the one step h -> a * h + b that does the first and then the second."""
    return a_first * a_second, b_first * a_second + b_second


@triton.jit
def linear_recurrence_kernel(a_ptr, b_ptr, h_ptr, N, BLOCK_N: tl.constexpr):
    """Run one row's recurrence from a state of 0. a, b and h are contiguous (M, N)."""
    m = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, BLOCK_N)

    carry = 0.0  # the state just before the block
    for start in range(0, tl.cast(N, tl.int64), BLOCK_N):
        offs = m * N + start + lanes
        mask = start + lanes < N
        a = tl.load(a_ptr + offs, mask=mask, other=1.0).to(tl.float32)
        b = tl.load(b_ptr + offs, mask=mask, other=0.0).to(tl.float32)
        decay, gain = tl.associative_scan((a, b), 0, compose)  # all the block's steps up to a lane
        h = decay * carry + gain
        tl.store(h_ptr + offs, h, mask=mask)
        carry = tl.sum(tl.where(lanes == BLOCK_N - 1, h, 0.0), axis=0)


def linear_recurrence(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Return h, where `h[..., n] = a[..., n] * h[..., n - 1] + b[..., n]` and the start is 0."""
    if a.shape != b.shape or a.ndim == 0:
        raise ValueError(f"shapes must match and have an axis, got {a.shape} and {b.shape}")
    if a.dtype != b.dtype or a.dtype not in DTYPES:
        raise ValueError(f"dtypes must match and be one of {DTYPES}, got {a.dtype}, {b.dtype}")
    if a.device != b.device or not (a.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("use one GPU as the device of both tensors, or set TRITON_INTERPRET=1")
    a, b = a.contiguous(), b.contiguous()
    h = torch.empty_like(a)
    M, N = a.shape[:-1].numel(), a.shape[-1]

    grid = (M,)
    with torch.cuda.device(a.get_device()):  # Triton launches on the current GPU, not the tensor's
        linear_recurrence_kernel[grid](a, b, h, N, BLOCK_N)
    return h


def run(M: int = 4, N: int = 2500) -> bool:
    """Return whether `linear_recurrence` obeys its equation, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a = 0.9 + 0.1 * torch.rand(M, N, device=device)
    b = torch.randn(M, N, device=device)
    h = linear_recurrence(a, b)
    previous = torch.nn.functional.pad(h[:, :-1], (1, 0))
    # Each state is a sum of terms whose sizes add up to about 16, rounded by 6e-8 at each level.
    return torch.allclose(h, a * previous + b, rtol=1e-5, atol=2e-5)


if __name__ == "__main__":
    print(run())
