# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Dropout that stores no mask: a seed and a position decide which elements are kept."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 2048  # elements a program


@triton.jit(do_not_specialize=["seed"])  # or seeds 1, 2 and 16 would each compile a kernel
def dropout_kernel(x_ptr, out_ptr, n, p, scale, seed, BLOCK: tl.constexpr):
    """Write BLOCK elements of out: 0 with probability p, and otherwise x * scale.

    Both are contiguous and have n elements. The same seed must drop the same positions.
    """
    pid = tl.program_id(0).to(tl.int64)  # 64 bits, so that offsets past 2**31 do not wrap
    offs = pid * BLOCK + tl.arange(0, BLOCK)  # (BLOCK,)
    mask = offs < n
    x = tl.load(x_ptr + offs, mask=mask, other=0.0).to(tl.float32)

    draws = tl.rand(seed, offs)  # uniform in [0, 1); an element's position is its counter
    tl.store(out_ptr + offs, x * tl.where(draws >= p, scale, 0.0), mask=mask)


def dropout(
    input: torch.Tensor, p: float = 0.5, training: bool = True, *, seed: int | None = None
) -> torch.Tensor:
    """Zero each element with probability `p`, and divide the others by `1 - p`.

    With no `seed`, one is drawn from torch's CPU generator, which `torch.manual_seed` sets.
    """
    if not 0 <= p <= 1:
        raise ValueError(f"the probability p must be between 0 and 1, got {p}")
    if seed is not None and not 0 <= seed < 2**64:
        raise ValueError(f"the seed must be in [0, 2**64), got {seed}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    if not training or input.numel() == 0:
        return input
    if seed is None:
        seed = int(torch.randint(2**32, 2**62, (), device="cpu"))
    x = input.contiguous()
    out = torch.empty_like(x)
    n = out.numel()
    scale = 1 / (1 - p) if p < 1 else 0.0

    grid = (triton.cdiv(n, BLOCK),)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        dropout_kernel[grid](x, out, n, float(p), scale, seed, BLOCK=BLOCK, num_warps=4)
    return out


def run(n: int = 20_000, p: float = 0.25) -> bool:
    """Return whether `dropout` drops a share `p`, scales the rest, and repeats with its seed."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = 1 + torch.rand(n, device=device)  # never 0, so a 0 in the output was dropped
    out = dropout(x, p, seed=7)
    dropped = out == 0
    # The count is binomial. A fair generator is within 5 standard deviations all but always.
    fair = abs(int(dropped.sum()) - n * p) <= 5 * (n * p * (1 - p)) ** 0.5
    # Each side rounds twice, by 6e-8 at most.
    scaled = torch.allclose(out, torch.where(dropped, 0.0, x / (1 - p)), rtol=3e-7, atol=0)
    return fair and scaled and torch.equal(out, dropout(x, p, seed=7))


if __name__ == "__main__":
    print(run())
