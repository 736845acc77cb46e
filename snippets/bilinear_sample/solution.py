# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""Read images at points between their pixels, by blending the four nearest."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
BLOCK_P = 512


@triton.jit
def bilinear_sample_kernel(
    image_ptr, points_ptr, out_ptr, C, H, W, P,
    stride_b, stride_c, stride_h, stride_w, BLOCK_P: tl.constexpr,
):  # fmt: skip
    """Sample one channel of one image at BLOCK_P points. The grid is 1-D.

    image is (B, C, H, W) and strided. points is (B, P, 2) and out is (B, C, P), both contiguous.
    """
    pid = tl.program_id(0).to(tl.int64)
    blocks = (P - 1) // BLOCK_P + 1  # for one plane
    plane = pid // blocks
    b, c = plane // C, plane % C
    offs_p = pid % blocks * BLOCK_P + tl.arange(0, BLOCK_P)
    image_ptr += b * stride_b + c * stride_c

    pairs = points_ptr + (b * P + offs_p) * 2
    u = tl.load(pairs, mask=offs_p < P, other=0.0).to(tl.float32)
    v = tl.load(pairs + 1, mask=offs_p < P, other=0.0).to(tl.float32)
    x, y = ((u + 1) * W - 1) * 0.5, ((v + 1) * H - 1) * 0.5  # pixels' centres are whole numbers

    acc = tl.zeros((BLOCK_P,), dtype=tl.float32)
    for r in tl.static_range(2):
        for s in tl.static_range(2):
            h, w = tl.floor(y) + r, tl.floor(x) + s  # still floats, which cannot wrap round
            inside = (h >= 0) & (h < H) & (w >= 0) & (w < W)
            offsets = h.to(tl.int64) * stride_h + w.to(tl.int64) * stride_w
            pixel = tl.load(image_ptr + offsets, mask=inside, other=0.0).to(tl.float32)
            acc += pixel * (1 - tl.abs(y - h)) * (1 - tl.abs(x - w))
    tl.store(out_ptr + plane * P + offs_p, acc, mask=offs_p < P)


def bilinear_sample(input: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """Return `torch.nn.functional.grid_sample(input, points, align_corners=False)`."""
    if input.ndim != 4 or points.ndim != 4 or points.shape[::3] != (input.shape[0], 2):
        got = f"{input.shape} and {points.shape}"
        raise ValueError(f"shapes must be (B, C, H, W) and (B, OH, OW, 2), got {got}")
    if input.dtype not in DTYPES or points.dtype not in DTYPES:
        raise ValueError(f"dtypes must be among {DTYPES}, got {input.dtype} and {points.dtype}")
    if input.device != points.device or not (input.is_cuda or triton.knobs.runtime.interpret):
        got = f"{input.device} and {points.device}"
        raise ValueError(f"the devices are {got}: use one GPU, or set TRITON_INTERPRET=1")
    (B, C, H, W), (OH, OW) = input.shape, points.shape[1:3]
    points, P = points.contiguous(), OH * OW
    out = input.new_empty((B, C, OH, OW))
    if out.numel() == 0:
        return out

    grid = (B * C * triton.cdiv(P, BLOCK_P),)
    with torch.cuda.device(out.get_device()):  # Triton launches on the current GPU
        bilinear_sample_kernel[grid](input, points, out, C, H, W, P, *input.stride(), BLOCK_P)
    return out


def run(B: int = 2, C: int = 3, H: int = 16, W: int = 16) -> bool:
    """Return whether `bilinear_sample` matches `grid_sample`, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    image = torch.randn(B, C, H, W, device=device)
    points = torch.rand(B, H, W, 2, device=device) * 2.4 - 1.2  # some fall outside
    expected = torch.nn.functional.grid_sample(image.double(), points.double(), align_corners=False)
    # A coordinate is off by about 1e-7 of the image's side, and neighbours differ by up to 8.
    atol = 1e-6 * (H + W)
    return torch.allclose(bilinear_sample(image, points), expected.float(), rtol=0, atol=atol)


if __name__ == "__main__":
    print(run())
