# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Max pooling: the largest value in each square window of an image."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK = 512


@triton.jit
def max_pool_kernel(
    x_ptr, out_ptr, n, C, H, W, OH, OW, stride_b, stride_c, stride_h, stride_w,
    SIZE: tl.constexpr, STEP: tl.constexpr, PAD: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Write BLOCK of the n elements of out, a contiguous (B, C, OH, OW). x is (B, C, H, W).

    Windows are SIZE by SIZE and STEP apart, and the first starts PAD before the image.
    """
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    ow, oh, plane = offs % OW, offs // OW % OH, offs // OW // OH
    planes = x_ptr + plane // C * stride_b + plane % C * stride_c  # each lane's own (H, W)
    top, left = oh * STEP - PAD, ow * STEP - PAD  # the corner of each lane's window

    best = tl.full((BLOCK,), float("-inf"), dtype=tl.float32)
    for r in tl.static_range(SIZE):
        for s in tl.static_range(SIZE):
            h, w = top + r, left + s
            inside = (offs < n) & (h >= 0) & (h < H) & (w >= 0) & (w < W)
            x = tl.load(planes + h * stride_h + w * stride_w, mask=inside, other=float("-inf"))
            best = tl.maximum(best, x.to(tl.float32), propagate_nan=tl.PropagateNan.ALL)
    tl.store(out_ptr + offs, best, mask=offs < n)


def max_pool(
    input: torch.Tensor, kernel_size: int, stride: int | None = None, padding: int = 0
) -> torch.Tensor:
    """Return what `torch.nn.functional.max_pool2d` does, for images of shape (B, C, H, W)."""
    size, step = kernel_size, kernel_size if stride is None else stride
    if not (1 <= size <= 16 and step >= 1 and 0 <= padding <= size // 2):
        wanted = "1 <= kernel_size <= 16, stride >= 1 and 0 <= padding <= kernel_size // 2"
        raise ValueError(f"need {wanted}, got {size}, {step} and {padding}")
    if input.ndim != 4 or min(input.shape[2:]) < max(size - 2 * padding, 1):
        raise ValueError(f"the shape must be (B, C, H, W) and hold a window, got {input.shape}")
    if input.dtype not in DTYPES:
        raise ValueError(f"the dtype must be one of {DTYPES}, got {input.dtype}")
    if not (input.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError(f"the device is {input.device}: use a GPU, or set TRITON_INTERPRET=1")
    B, C, H, W = input.shape
    OH, OW = (H + 2 * padding - size) // step + 1, (W + 2 * padding - size) // step + 1
    out = input.new_empty((B, C, OH, OW))
    n = out.numel()
    if n == 0:
        return out

    grid = (triton.cdiv(n, BLOCK),)
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        max_pool_kernel[grid](
            input, out, n, C, H, W, OH, OW, *input.stride(), size, step, padding, BLOCK
        )
    return out


def run(B: int = 2, C: int = 3, H: int = 24, W: int = 24) -> bool:
    """Return whether `max_pool` matches torch's `max_pool2d`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(B, C, H, W, device=device) - 1  # so that some windows are all negative
    expected = torch.nn.functional.max_pool2d(x, 3, stride=2, padding=1)
    # Values are only chosen, so they must agree exactly.
    return torch.allclose(max_pool(x, 3, stride=2, padding=1), expected, rtol=0, atol=0)


if __name__ == "__main__":
    print(run())
