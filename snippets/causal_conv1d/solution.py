# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Filter each channel along time, so that an output sees only the present and the recent past."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_L = 1024


@triton.jit
def causal_conv1d_kernel(
    x_ptr, weight_ptr, out_ptr, C, L,
    stride_xb, stride_xc, stride_xl, stride_wc, stride_wk,
    TAPS: tl.constexpr, BLOCK_L: tl.constexpr,
):  # fmt: skip
    """Write BLOCK_L positions of one channel of one sequence. The grid is 1-D.

    x is (B, C, L) and weight is (C, TAPS), both strided. out is (B, C, L) and contiguous.
    """
    pid = tl.program_id(0).to(tl.int64)
    blocks = (L - 1) // BLOCK_L + 1  # in one row
    row, start = pid // blocks, pid % blocks * BLOCK_L
    b, c = row // C, row % C
    offs_l = start + tl.arange(0, BLOCK_L)
    x_row = x_ptr + b * stride_xb + c * stride_xc

    acc = tl.zeros((BLOCK_L,), dtype=tl.float32)
    for k in tl.static_range(TAPS):
        source = offs_l - (TAPS - 1) + k  # the block, moved into the past; the last tap is now
        x = tl.load(x_row + source * stride_xl, mask=(source >= 0) & (source < L), other=0.0)
        w = tl.load(weight_ptr + c * stride_wc + k * stride_wk)  # one number for all lanes
        acc += x.to(tl.float32) * w.to(tl.float32)
    tl.store(out_ptr + row * L + offs_l, acc, mask=offs_l < L)


def causal_conv1d(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Return `input`, of shape (B, C, L), with channel c filtered by `weight[c]`."""
    if input.ndim != 3 or weight.ndim != 2 or weight.shape[0] != input.shape[1]:
        raise ValueError(f"shapes must be (B, C, L), (C, taps), got {input.shape}, {weight.shape}")
    if input.dtype not in DTYPES or weight.dtype != input.dtype:
        raise ValueError(f"need one dtype of {DTYPES}, got {input.dtype} and {weight.dtype}")
    if input.device != weight.device or not (input.is_cuda or triton.knobs.runtime.interpret):
        got = f"{input.device} and {weight.device}"
        raise ValueError(f"the devices are {got}: use one GPU, or set TRITON_INTERPRET=1")
    (B, C, L), taps = input.shape, weight.shape[1]
    if not 1 <= taps <= 64:
        raise ValueError(f"there must be from 1 to 64 taps, got {taps}: their loop is unrolled")
    out = input.new_empty((B, C, L))
    if out.numel() == 0:
        return out

    grid = (B * C * triton.cdiv(L, BLOCK_L),)
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        causal_conv1d_kernel[grid](
            input, weight, out, C, L, *input.stride(), *weight.stride(), TAPS=taps, BLOCK_L=BLOCK_L
        )
    return out


def run(B: int = 2, C: int = 3, L: int = 300, taps: int = 4) -> bool:
    """Return whether `causal_conv1d` matches torch's `conv1d`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(B, C, L, device=device)
    weight = torch.randn(C, taps, device=device)
    padded = torch.nn.functional.pad(x.double(), (taps - 1, 0))
    expected = torch.nn.functional.conv1d(padded, weight.double()[:, None], groups=C).float()
    # Each tap rounds by 6e-8 of a sum that is seldom above 10.
    return torch.allclose(causal_conv1d(x, weight), expected, rtol=1e-6, atol=1e-6 * taps)


if __name__ == "__main__":
    print(run())
