# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Group normalisation, with the mean and the variance from one pass by Welford's method."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 2048  # elements a step
MAX_N = 2**30  # elements a group, so that positions within one fit 32 bits


@triton.jit
def merge(count_a, mean_a, m2_a, count_b, mean_b, m2_b):
    """Return the count, mean and sum of squared deviations of two sets of numbers together.

    Either set may be empty, or both.
    """
    count = count_a + count_b
    share = count_b / tl.maximum(count, 1.0)
    delta = mean_b - mean_a
    return count, mean_a + delta * share, m2_a + m2_b + delta * delta * count_a * share


@triton.jit
def group_norm_kernel(x_ptr, w_ptr, b_ptr, y_ptr, G, N, S, eps, BLOCK: tl.constexpr):
    """Normalise one group. x and y are contiguous (B * G, N); w and b have an element a channel.

    A sample has G groups. A group's N elements are N // S channels of S elements each.
    """
    row = tl.program_id(0).to(tl.int64)

    count = tl.zeros((BLOCK,), dtype=tl.float32)  # each lane summarises the elements that it meets
    mean = tl.zeros((BLOCK,), dtype=tl.float32)
    m2 = tl.zeros((BLOCK,), dtype=tl.float32)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * N + cols, mask=cols < N, other=0.0).to(tl.float32)
        count, mean, m2 = merge(count, mean, m2, tl.where(cols < N, 1.0, 0.0), x, 0.0)
    _, group_mean, group_m2 = tl.reduce((count, mean, m2), 0, merge)
    rstd = tl.rsqrt(group_m2 / N + eps)

    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        mask = cols < N
        x = tl.load(x_ptr + row * N + cols, mask=mask, other=0.0).to(tl.float32)
        channels = row % G * (N // S) + cols // S
        w = tl.load(w_ptr + channels, mask=mask, other=0.0)
        b = tl.load(b_ptr + channels, mask=mask, other=0.0)
        tl.store(y_ptr + row * N + cols, (x - group_mean) * rstd * w + b, mask=mask)


def group_norm(
    input: torch.Tensor,
    num_groups: int,
    weight: torch.Tensor,
    bias: torch.Tensor,
    eps: float = 1e-5,
) -> torch.Tensor:
    """Return what `torch.nn.functional.group_norm` does, for an input of shape (B, C, ...)."""
    G = num_groups
    if input.ndim < 2 or not weight.shape == bias.shape == input.shape[1:2]:
        raise ValueError(f"weight and bias must have the shape of axis 1 of {input.shape}")
    if G < 1 or len(weight) % G or input.shape[1:].numel() // G > MAX_N:
        raise ValueError(f"{input.shape} must split into {G} equal groups of at most {MAX_N}")
    if input.dtype not in DTYPES or not weight.dtype == bias.dtype == input.dtype:
        raise ValueError(f"all dtypes must match, and be one of {DTYPES}")
    on_one = weight.device == bias.device == input.device
    if not (on_one and (input.is_cuda or triton.knobs.runtime.interpret)):
        raise ValueError("use one GPU as the device of all tensors, or set TRITON_INTERPRET=1")
    x, w, b = input.contiguous(), weight.contiguous(), bias.contiguous()
    y = torch.empty_like(x)
    N, S = x.shape[1:].numel() // G, x.shape[2:].numel()

    grid = (len(x) * G,)
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        group_norm_kernel[grid](x, w, b, y, G, N, S, float(eps), BLOCK, num_warps=8)
    return y


def run(C: int = 6, S: int = 1500) -> bool:
    """Return whether `group_norm` matches torch's with two groups, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, weight, bias = (torch.randn(shape, device=device) for shape in ((2, C, S), (C,), (C,)))
    expected = torch.nn.functional.group_norm(x.double(), 2, weight.double(), bias.double())
    # Some roundings of 6e-8 each, on terms below 20 that may cancel.
    return torch.allclose(group_norm(x, 2, weight, bias), expected.float(), rtol=1e-5, atol=1e-5)


if __name__ == "__main__":
    print(run())
