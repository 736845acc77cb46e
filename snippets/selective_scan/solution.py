# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Mamba's selective scan: N recurrences a channel, whose states never reach memory."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
STATE_SIZES = (4, 8, 16, 32, 64)
BLOCK_L = 128  # tokens a step


@triton.jit
def compose(decay_1, drive_1, decay_2, drive_2):
    """Return the one step, h -> decay * h + drive, that does step 1 and then step 2."""
    return decay_1 * decay_2, decay_2 * drive_1 + drive_2


@triton.jit
def selective_scan_kernel(
    x_ptr, delta_ptr, a_ptr, b_ptr, c_ptr, out_ptr, D, L, N: tl.constexpr, BLOCK_L: tl.constexpr
):
    """Scan one channel of one sequence, BLOCK_L tokens a step. The grid is (batch * D,).

    x, delta and out are (batch, D, L), a is (D, N), and b and c are (batch, N, L): all contiguous.
    """
    row = tl.program_id(0).to(tl.int64)
    sequence, channel = row // D, row % D
    offs_n, lanes = tl.arange(0, N)[:, None], tl.arange(0, BLOCK_L)[None, :]
    a = tl.load(a_ptr + channel * N + offs_n)  # (N, 1)

    carry = tl.zeros((N, 1), dtype=tl.float32)  # the state before this block
    for start in range(0, L, BLOCK_L):
        offs_l = start + lanes
        own, shared, mask = row * L + offs_l, (sequence * N + offs_n) * L + offs_l, offs_l < L
        x = tl.load(x_ptr + own, mask=mask, other=0.0).to(tl.float32)  # (1, BLOCK_L)
        delta = tl.load(delta_ptr + own, mask=mask, other=0.0).to(tl.float32)
        b = tl.load(b_ptr + shared, mask=mask, other=0.0).to(tl.float32)  # (N, BLOCK_L)
        c = tl.load(c_ptr + shared, mask=mask, other=0.0).to(tl.float32)

        steps = (tl.exp(delta * a), delta * x * b)
        decay, drive = tl.associative_scan(steps, axis=1, combine_fn=compose)
        h = decay * carry + drive  # (N, BLOCK_L): the state after each token
        tl.store(out_ptr + own, tl.sum(c * h, axis=0)[None, :], mask=mask)
        carry = tl.sum(tl.where(lanes == BLOCK_L - 1, h, 0.0), axis=1)[:, None]


def selective_scan(
    x: torch.Tensor, delta: torch.Tensor, A: torch.Tensor, B: torch.Tensor, C: torch.Tensor
) -> torch.Tensor:
    """Return y = sum(C * h) at each token, where h = exp(delta * A) * h + delta * x * B.

    `x` and `delta` are (batch, D, L), `A` is (D, N) and float32, and `B` and `C` are (batch, N, L).
    """
    x, delta, A, B, C = tensors = [each.contiguous() for each in (x, delta, A, B, C)]
    (batch, D, L), N = x.shape, A.shape[-1]
    if delta.shape != x.shape or A.shape != (D, N) or not B.shape == C.shape == (batch, N, L):
        raise ValueError(f"the shapes do not fit together: {[each.shape for each in tensors]}")
    if A.dtype != torch.float32 or any(each.dtype not in DTYPES for each in tensors):
        raise ValueError(f"the dtype of A must be float32, and the others among {DTYPES}")
    on_one_device = all(each.device == x.device for each in tensors)
    if not (on_one_device and (x.is_cuda or triton.knobs.runtime.interpret)):
        raise ValueError("the device must be one GPU, or the CPU with TRITON_INTERPRET=1")
    if N not in STATE_SIZES:
        raise ValueError(f"the state size must be one of {STATE_SIZES}, got {N}")
    if max(batch * D, L) > 2**30:
        raise ValueError(f"the shape {x.shape} is past the limit of 2**30 for batch * D and for L")

    out = torch.empty_like(x)
    grid = (batch * D,)
    with torch.cuda.device(x.get_device()):
        selective_scan_kernel[grid](x, delta, A, B, C, out, D, L, N, BLOCK_L)
    return out


def run(batch: int = 2, D: int = 3, L: int = 150, N: int = 16) -> bool:
    """Return whether `selective_scan` matches a loop over tokens, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, delta = torch.randn(batch, D, L, device=device), torch.rand(batch, D, L, device=device)
    A = -1 - torch.rand(D, N, device=device)
    B, C = (torch.randn(batch, N, L, device=device) for _ in range(2))
    h, expected = 0.0, torch.empty_like(x)
    for t in range(L):
        step = delta[:, :, t, None].double()
        h = (step * A).exp() * h + step * x[:, :, t, None] * B[:, None, :, t]  # (batch, D, N)
        expected[:, :, t] = (h * C[:, None, :, t]).sum(-1)
    # A state is near 1, and forgets within a few tokens, so it holds only a few roundings.
    return torch.allclose(selective_scan(x, delta, A, B, C), expected, rtol=1e-6, atol=2e-6 * N)


if __name__ == "__main__":
    print(run())
