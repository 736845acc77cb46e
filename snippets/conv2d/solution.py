# SPDX-License-Identifier: MIT. Copyright (c) 2026 The Triton Katas authors.
"""A 2-D convolution as a matrix product, whose left matrix is gathered and never stored."""

import torch
import triton
import triton.language as tl

SINGLE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 16, "num_warps": 4, "num_stages": 3}
HALF = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 32, "num_warps": 8, "num_stages": 3}
CONFIGS = {torch.float32: SINGLE, torch.float16: HALF, torch.bfloat16: HALF}


@triton.jit
def conv2d_kernel(
    x_ptr, weight_ptr, out_ptr, M, N, K, C, H, W, OH, OW,
    stride_xb, stride_xc, stride_xh, stride_xw, stride_wn, stride_wc, stride_wr, stride_ws,
    S: tl.constexpr, STEP: tl.constexpr, PAD: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
):  # fmt: skip
    """Compute one tile of out, a contiguous (M, N) with a row for each (image, oh, ow).

    x is (B, C, H, W) and weight is (N, C, R, S), both strided. K is R * S * C.
    """
    offs_m = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    offs_n = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    ow, oh, image = offs_m % OW, offs_m // OW % OH, offs_m // OW // OH  # each (BLOCK_M, 1)
    top, left = oh * STEP - PAD, ow * STEP - PAD

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        offs_k = k + tl.arange(0, BLOCK_K).to(tl.int64)
        c, s, r = offs_k % C, offs_k // C % S, offs_k // C // S  # a term's place in the window

        h, w = top + r[None, :], left + s[None, :]  # (BLOCK_M, BLOCK_K)
        inside = (h >= 0) & (h < H) & (w >= 0) & (w < W)
        a_ptrs = x_ptr + image * stride_xb + c[None, :] * stride_xc + h * stride_xh + w * stride_xw
        a = tl.load(a_ptrs, mask=(offs_m < M) & (offs_k[None, :] < K) & inside, other=0.0)

        taps = c * stride_wc + r * stride_wr + s * stride_ws
        b_ptrs = weight_ptr + taps[:, None] + offs_n * stride_wn  # (BLOCK_K, BLOCK_N)
        b = tl.load(b_ptrs, mask=(offs_k[:, None] < K) & (offs_n < N), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")

    tl.store(out_ptr + offs_m * N + offs_n, acc, mask=(offs_m < M) & (offs_n < N))


def conv2d(
    input: torch.Tensor, weight: torch.Tensor, *, stride: int = 1, padding: int = 0
) -> torch.Tensor:
    """Return what `torch.nn.functional.conv2d` does with no bias, laid out channels last."""
    x = input
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1]:
        raise ValueError(f"shapes must be (B, C, H, W), (N, C, R, S): {x.shape}, {weight.shape}")
    if x.dtype not in CONFIGS or weight.dtype != x.dtype:
        raise ValueError(f"need one dtype of {[*CONFIGS]}, got {x.dtype} and {weight.dtype}")
    if x.device != weight.device or not (x.is_cuda or triton.knobs.runtime.interpret):
        got = f"{x.device} and {weight.device}"
        raise ValueError(f"the devices are {got}: use one GPU, or set TRITON_INTERPRET=1")
    (B, C, H, W), (N, _, R, S) = x.shape, weight.shape
    if stride < 1 or padding < 0 or min(H - R, W - S) + 2 * padding < 0:
        raise ValueError(f"{stride=} and {padding=} fit no {R}×{S} window in the shape {x.shape}")
    OH, OW = (H + 2 * padding - R) // stride + 1, (W + 2 * padding - S) // stride + 1
    M, K, config = B * OH * OW, R * S * C, CONFIGS[x.dtype]
    if N > 2**21 or K > 2**30:
        raise ValueError(f"N = {N} or K = {K} is past the limits of 2**21 and 2**30")
    out = x.new_empty((M, N))

    grid = (triton.cdiv(M, config["BLOCK_M"]), triton.cdiv(N, config["BLOCK_N"]))
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU, not the tensor's
        conv2d_kernel[grid](
            x, weight, out, M, N, K, C, H, W, OH, OW, *x.stride(), *weight.stride(),
            S, stride, padding, **config,
        )  # fmt: skip
    return out.view(B, OH, OW, N).permute(0, 3, 1, 2)


def run(B: int = 2, C: int = 5, H: int = 12, W: int = 9, N: int = 20) -> bool:
    """Return whether `conv2d` matches torch's on 3×3 windows, on the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(B, C, H, W, device=device)
    weight = torch.randn(N, C, 3, 3, device=device)
    expected = torch.nn.functional.conv2d(x.double(), weight.double(), padding=1).float()
    # The error of a float32 sum of K = 9 * C products grows like K; this is about ten times that.
    return torch.allclose(conv2d(x, weight, padding=1), expected, rtol=1e-6, atol=5e-7 * 9 * C)


if __name__ == "__main__":
    print(run())
